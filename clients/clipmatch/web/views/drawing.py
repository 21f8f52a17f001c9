"""What every view uses: templates, links and downloads."""

import io
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from flask import Response, request, send_file

from clipmatch.cutting.files import file_of
from clipmatch.errors import NotFoundError
from clipmatch.records import Video
from clipmatch.render.templating import render
from clipmatch.web.playlist import Reel, playlist
from clipmatch.web.questions import video_named
from clipmatch.web.workspace import workspace


def draw(template: str, **values: object) -> str:
    shared = {"link": link, "asked": request.args, "at_hand": file_of, "short": short, "play_alone": _play_alone}
    return render("clipmatch.web", template, **shared | values)


def short(name: str) -> str:
    return workspace().listing.known().short(name)


def link(path: str, base: Mapping[str, Any] | None = None, /, **parameters: Any) -> str:
    """A path with parameters. A list repeats its name, and None or an empty text leaves it out."""
    given = {name: value for name, value in {**(base or {}), **parameters}.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}".removesuffix("?")


def required_video(name: str) -> Video:
    if not (video := video_named(workspace().library, name)):
        raise NotFoundError(f"{name} is no longer in the library.")
    return video


def reel_of(video: Video, offset: float = 0) -> Reel:
    return Reel(short(video.name), video.kind, {"video": video.name}, video.duration, video.recorded_at, offset)


def download(data: bytes, name: str) -> Response:
    return send_file(io.BytesIO(data), "application/octet-stream", as_attachment=True, download_name=name)


def _play_alone(video: Video, part: Any) -> dict[str, Any]:
    return playlist(part, [reel_of(video)])
