"""Footage for the player, and clips to save. Both are cut from the files, so the browser need not know their format."""

import io
import mimetypes
import tempfile
from dataclasses import replace
from pathlib import Path

from flask import Blueprint, Response, abort, request, send_file

from clipmatch import cutting
from clipmatch.cutting.files import Piece, piece_of, required_file_of
from clipmatch.cutting.results import clip_name
from clipmatch.web.views.drawing import required_video
from clipmatch.web.workspace import workspace

_MAX_PREVIEW_SECONDS = 30
_LEAD_SECONDS = 1  # a preview's timestamps are this far ahead of its times, as sound begins a little early

blueprint = Blueprint("playback", __name__)


@blueprint.get("/preview")
def preview() -> Response:
    """A few seconds as a fragment of MP4, with the time of each frame."""
    cutting.check_installed()
    from clipmatch.cutting import writer

    start, end = _number("start"), _number("end")
    if not end - start <= _MAX_PREVIEW_SECONDS:
        abort(400)
    if "drop" in request.args:
        path = _dropped()[0]
        piece = Piece(path, start, end, _number("duration"), seek_index=workspace().seek_index(path))
    else:
        video = required_video(request.args["video"])
        piece = replace(
            piece_of(video, start, end), seek_index=workspace().seek_index((video.content_hash, video.program))
        )
    data = io.BytesIO()
    written = writer.write([piece], data, writer.PREVIEW, at=start + _LEAD_SECONDS)
    codecs = ["avc1.42e01f"] * bool(written.frames) + ["mp4a.40.2"] * written.has_sound
    headers = {"Frame-Times": ",".join(map(str, written.frame_times)), "Lead-Seconds": str(_LEAD_SECONDS)}
    return Response(data.getvalue(), headers=headers, content_type=f'video/mp4; codecs="{",".join(codecs)}"')


@blueprint.get("/image")
def image() -> Response:
    """An image's own file, and never as a type that a browser would run."""
    path, name = _dropped() if "drop" in request.args else (required_file_of(required_video(request.args["video"])), "")
    kind = mimetypes.guess_type(name or path.name)[0] or ""
    is_harmless = kind.startswith("image/") and not kind.endswith("+xml")
    return send_file(
        path if isinstance(path, Path) else path.open(),
        kind if is_harmless else "application/octet-stream",
        download_name="image",
    )


@blueprint.get("/clip")
def clip() -> Response:
    """The parameters repeat for an airing that spans recordings."""
    given = request.args
    parts = list(zip(given.getlist("video"), given.getlist("start", float), given.getlist("end", float), strict=False))
    if not parts:
        abort(400)
    with tempfile.TemporaryDirectory(dir=workspace().folder) as folder:
        path = Path(folder, "clip.mp4")
        written = cutting.save_pieces([piece_of(required_video(name), start, end) for name, start, end in parts], path)
        name = clip_name(parts[0][0], written.start, written.end)
        return send_file(path.open("rb"), "video/mp4", as_attachment=True, download_name=name)


def _dropped() -> tuple[Path, str]:
    [dropped] = workspace().drops.clips(request.args["drop"], request.args.get("item", 0, int))
    return Path(str(dropped.query)), dropped.name


def _number(name: str) -> float:
    number = request.args.get(name, type=float)
    return abort(400) if number is None else number
