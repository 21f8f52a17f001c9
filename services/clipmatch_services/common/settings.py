"""The files that a server reads as it starts."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clipmatch.errors import InvalidInputError
from clipmatch.rpc.dialling import read_setting

MIN_TOKEN_LENGTH = 16


@contextmanager
def text_of(path: Path) -> Iterator[str]:
    """A ValueError in the block becomes a refusal that names the file."""
    data = read_setting(path)
    try:
        yield data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path}: save it as UTF-8.", "BAD_SETTING") from None
    except (ValueError, InvalidInputError) as error:
        raise InvalidInputError(f"{path}: {str(error).rstrip('.')}.", "BAD_SETTING") from None


def tables(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"not TOML: {error}") from None


def checked_token(token: str, place: str = "") -> str:
    if not re.fullmatch(f"[!-~]{{{MIN_TOKEN_LENGTH},}}", token):
        cause = f"a token needs {MIN_TOKEN_LENGTH} or more ASCII characters; try `openssl rand -hex 32`"
        raise ValueError(f"{place}: {cause}" if place else cause)
    return token
