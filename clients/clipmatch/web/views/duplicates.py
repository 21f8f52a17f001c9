"""The review of duplicates."""

import tempfile
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, request

from clipmatch.cutting.files import file_of
from clipmatch.duplicates.ignore_list import judged_pairs
from clipmatch.duplicates.records import Duplicate
from clipmatch.duplicates.wording import describe, facts
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.web.playlist import playlist
from clipmatch.web.review import DISCARD, JUDGED, Group
from clipmatch.web.views.drawing import download, draw, link, reel_of
from clipmatch.web.workspace import workspace

_PICTURED_PLACES = (0.2, 0.5, 0.8)  # of what a video shares with the others

blueprint = Blueprint("duplicates", __name__)


@blueprint.get("/views/duplicates")
def view() -> str:
    review = workspace().review
    number = min(max(request.args.get("group", 1, int), 1), len(review.groups))
    values: dict[str, Any] = {"review": review, "number": number, "files": (JUDGED, DISCARD)}
    if review.groups:
        group = review.groups[number - 1]
        values |= {
            "group": group,
            "copies": [(video, facts(video), _pictured_times(group, name)) for name, video in group.videos.items()],
            "pairs": [(pair, describe(pair), _playlist(group, pair)) for pair in group.pairs],
        }
    return draw("duplicates.html", **values)


@blueprint.post("/review")
def compare() -> dict[str, str]:
    earlier = []
    if upload := request.files.get("judged"):
        with tempfile.TemporaryDirectory(dir=workspace().folder) as folder:
            upload.save(path := Path(folder, "judged"))
            try:
                earlier = judged_pairs(path)
            except InvalidInputError as error:
                raise InvalidInputError(str(error).replace(str(path), upload.filename or "")) from None
    workspace().review.compare(earlier)
    return {"go": "duplicates"}


@blueprint.post("/review/stop")
def stop() -> dict[str, str]:
    if job := workspace().review.job:
        job.stop()
    return {}


@blueprint.post("/review/<int:number>")
def decide(number: int) -> dict[str, str]:
    """Goes on to the next group that is undecided."""
    review, action = workspace().review, request.form.get("action")
    if not 1 <= number <= len(review.groups):
        raise NotFoundError("The groups have changed. Reload the page.")
    if action == "undo":
        review.undo(review.groups[number - 1])
        return {}
    review.decide(review.groups[number - 1], [] if action == "keep" else request.form.getlist("discard"))
    onwards = [*range(number + 1, len(review.groups) + 1), *range(1, number)]
    following = next((each for each in onwards if review.decision(review.groups[each - 1]) is None), number)
    return {"go": link("duplicates", group=following)}


@blueprint.get("/review/files/<name>")
def save(name: str) -> Response:
    return download(workspace().review.save(name), name) if name in (JUDGED, DISCARD) else abort(404)


def _pictured_times(group: Group, name: str) -> list[float]:
    pair = next(pair for pair in group.pairs if name in (pair.query, pair.video))
    start, end = (pair.query_start, pair.query_end) if name == pair.query else (pair.start, pair.end)
    places = _PICTURED_PLACES if group.videos[name].kind == "video" else _PICTURED_PLACES[:1]
    return [round(start + place * (end - start), 3) for place in places]


def _playlist(group: Group, pair: Duplicate) -> dict[str, Any] | None:
    first, second = group.videos[pair.query], group.videos[pair.video]
    return playlist(pair, [reel_of(second)], reel_of(first)) if file_of(first) and file_of(second) else None
