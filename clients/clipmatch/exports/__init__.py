"""Results as files for other programs and people. A format's libraries load only when it is written."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import clipmatch
from clipmatch._util.atomic_write import replacing
from clipmatch.errors import InvalidInputError
from clipmatch.records import Filter
from clipmatch.render.answers import Answer, Export

__all__ = ["FORMATS", "Answer", "check_destination", "render", "save"]

# Each module has `write(export: Export) -> str`.
FORMATS = {".csv": "table", ".html": "report", ".otio": "timeline", ".edl": "edl", ".xml": "fcp_xml"}


def save(
    path: str | os.PathLike[str],
    library: "clipmatch.Library",
    kind: type,
    answers: Sequence[Answer],
    *,
    record_start: str | None = None,
    where: Filter | None = None,
) -> None:
    """Writes results of the class `kind` in the format of the path's extension. A failure leaves any old file whole."""
    path = Path(path)
    check_destination(path)
    data = render(path.suffix.lower(), Export(library, kind, answers, record_start, where))
    with replacing(path) as file:
        file.write(data)


def render(extension: str, export: Export) -> bytes:
    text: str = import_module(f"{__name__}.{FORMATS[extension]}").write(export)
    return text.encode(errors="backslashreplace")


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InvalidInputError(f"{path}: the extension picks the format; use one of {', '.join(FORMATS)}.", "FORMAT")
    if not os.access(path.parent, os.W_OK | os.X_OK) or not path.parent.is_dir():
        raise InvalidInputError(f"Cannot write {path}: its folder is missing or read-only.", "UNWRITABLE")
    if path.is_dir():
        raise InvalidInputError(f"Cannot write {path}: it is a folder.", "UNWRITABLE")
