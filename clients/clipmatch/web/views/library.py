"""The library: its grid, a video's shots, its words, and adding a folder."""

import math
import threading
from contextlib import suppress

from cachetools import LRUCache, cached
from flask import Blueprint, Response, request

from clipmatch._util.timecodes import clock_of
from clipmatch._util.warnings import file_warnings
from clipmatch.errors import NotFoundError, PreconditionError
from clipmatch.monitoring.records import CHANNEL
from clipmatch.records import InLibrary, TimeRange, Video
from clipmatch.web.adding import Addition
from clipmatch.web.views.drawing import draw, required_video
from clipmatch.web.vocabulary import offered_concepts
from clipmatch.web.workspace import workspace

_VIDEOS_AT_ONCE = 48
_BROWSED_SECONDS = 300
_MAX_THUMBNAILS = 4000  # of some 5 kB each
_THUMBNAIL_PLACE = 0.3  # of a video's length: past its titles

blueprint = Blueprint("library", __name__)


@blueprint.get("/views/library")
def library() -> str:
    return draw("library.html", **_grid(), addition=workspace().addition)


@blueprint.get("/grid")
def grid() -> str:
    return draw("grid.html", **_grid())


@blueprint.get("/views/video")
def shots() -> str:
    video = required_video(request.args["video"])
    start = request.args.get("from", 0.0, float)
    board = workspace().library.storyboard(InLibrary(video.name), start=start, end=start + _BROWSED_SECONDS)
    shots = [(shot, board.keyframe(shot.start, shot.end)) for shot in board.shots]
    more = shots[-1][0].end if shots and shots[-1][0].last_frame + 1 < video.frames else None
    facts = {"whole": TimeRange(0, video.duration), "clock": clock_of(video), "warnings": file_warnings(video)}
    return draw("shots.html", video=video, shots=shots, start=start, more=more, **facts)


@blueprint.get("/views/words")
def words() -> str:
    return draw("concepts.html", sources=offered_concepts(workspace().library))


@blueprint.get("/thumbnail")
def thumbnail() -> Response:
    with suppress(NotFoundError):
        video = required_video(request.args["video"])
        time = request.args.get("at", video.duration * _THUMBNAIL_PLACE, float)
        if jpeg := _keyframe(video, max(min(time, video.duration - 0.001), 0)):
            return Response(jpeg, mimetype="image/jpeg")
    return Response(status=204)


@blueprint.post("/addition")
def add() -> dict[str, str]:
    space, form = workspace(), request.form
    if space.addition and space.addition.job.is_running:
        raise PreconditionError(f"{space.addition.path} is still being added. Wait for it, or stop it.")
    labels = {CHANNEL: channel} if (channel := form.get("channel", "").strip()) else {}
    space.addition = Addition(space.library, form["path"], labels, form.get("pattern", "").strip())
    return {}


@blueprint.get("/addition")
def addition() -> str:
    return draw("add.html", addition=workspace().addition)


@blueprint.post("/addition/stop")
def stop_adding() -> dict[str, str]:
    if running := workspace().addition:
        running.job.stop()
    return {}


def _grid() -> dict[str, object]:
    snapshot = workspace().listing.latest()
    videos = snapshot.named(request.args.get("name", ""))
    if label := request.args.get("label"):
        videos = [video for video in videos if any(label == "=".join(each) for each in video.labels.items())]
    pages = max(math.ceil(len(videos) / _VIDEOS_AT_ONCE), 1)
    page = min(max(request.args.get("page", 1, int), 1), pages)
    shown = videos[(page - 1) * _VIDEOS_AT_ONCE : page * _VIDEOS_AT_ONCE]
    return {
        "snapshot": snapshot,
        "short": snapshot.short,
        "videos": videos,
        "shown": shown,
        "page": page,
        "pages": pages,
    }


@cached(LRUCache(_MAX_THUMBNAILS), lambda video, time: (video.content_hash, time), threading.Lock())
def _keyframe(video: Video, time: float) -> bytes | None:
    board = workspace().library.storyboard(InLibrary(video.name), start=time, end=time + 0.001)
    nearest = min(board.keyframes, key=lambda each: abs(each.time - time), default=None)
    keyframe = board.keyframe(time, time) or nearest
    return keyframe.jpeg if keyframe else None
