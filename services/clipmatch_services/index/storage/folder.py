"""What a table in a folder needs and Lance does not give: flushing to disk, a lock, and repair of a torn commit."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_SPARE = "last_commit"


def flush(files: Iterable[Path]) -> None:
    """Makes files, and their entries in their folders, survive a power cut."""
    paths = list(files)
    for path in [*paths, *{path.parent for path in paths}]:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path) -> None:
    missing = [path for path in (folder, *folder.parents) if not path.is_dir()]
    folder.mkdir(parents=True, exist_ok=True)
    flush(missing)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Holds a lock that dies with its process. Yields False if it is taken and `wait` is off."""
    make_folder(path.parent)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        except BlockingIOError:
            held = False
        yield held


def stamp(table: Path, version: int) -> int:
    """Tells a version from the one of the same number in a library that has since taken this one's place."""
    try:
        return _manifest(table, version).stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def seal_commit(table: Path, version: int) -> None:
    """Flushes a new version's manifest, and keeps a spare copy of it."""
    manifest = _manifest(table, version)
    flush([manifest])
    draft = table / f"{_SPARE}.new"
    draft.write_bytes(manifest.name.encode() + b"\n" + manifest.read_bytes())
    draft.replace(table / _SPARE)


def mend_commit(table: Path) -> None:
    """Restores an unreadable newest manifest from its spare or, if it was never sealed, drops it."""
    newest, *older = sorted((table / "_versions").glob("*.manifest"))  # names count down
    name, _, content = (table / _SPARE).read_bytes().partition(b"\n") if (table / _SPARE).exists() else (b"", b"", b"")
    if name == newest.name.encode():
        newest.write_bytes(content)
        flush([newest])
    elif older or not any(table.glob("data/*")):
        newest.unlink()


def _manifest(table: Path, version: int) -> Path:
    return table / "_versions" / f"{2**64 - 1 - version:020}.manifest"
