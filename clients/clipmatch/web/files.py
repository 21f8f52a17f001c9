"""The media files that the page may play."""

import mimetypes
from pathlib import Path

from flask import Response, send_file

from clipmatch.records import Video


def file_of(video: Video) -> Path | None:
    """The file that a video is named after, if this machine has it and it has kept its size."""
    path = Path(video.name)
    try:
        return path if path.is_absolute() and path.is_file() and path.stat().st_size == video.size_bytes else None
    except (OSError, ValueError):
        return None


def send_media(path: Path, name: str) -> Response:
    """Never as a type that a browser would run. Players tell the format from the bytes."""
    kind = mimetypes.guess_type(name)[0] or ""
    harmless = kind.startswith(("video/", "audio/", "image/")) and not kind.endswith("+xml")
    return send_file(path, kind if harmless else "application/octet-stream", download_name="media")
