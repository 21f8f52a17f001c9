"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from clipmatch.errors import InvalidInputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft that takes the path's place, with its permissions, unless the block fails."""
    target = path.resolve()
    draft = target.with_name(f".clipmatch-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}.", "UNWRITABLE") from None
    finally:
        with suppress(OSError):
            draft.unlink()
