"""The results of a question. Every request carries the whole question, so a reply that was forgotten is asked again."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from flask import Blueprint, Response, abort, request

from clipmatch import exports
from clipmatch.cutting.files import file_of
from clipmatch.cutting.results import ranges_of, recordings_of, safe_stem
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.looks import DESCRIPTORS, Mark
from clipmatch.monitoring.records import CHANNEL
from clipmatch.records import InLibrary
from clipmatch.render.airings import airing_log
from clipmatch.render.answers import Export
from clipmatch.render.sections import section_of
from clipmatch.web import search_box
from clipmatch.web.playlist import Reel, playlist
from clipmatch.web.questions import MODES, Clip, Question, Reply, video_named
from clipmatch.web.quotes import Quotes
from clipmatch.web.views.drawing import download, draw, link, reel_of, required_video, short
from clipmatch.web.workspace import workspace

_ROWS_AT_ONCE = 24
_SECTIONS_AT_ONCE = 4
_NAMES_AT_ONCE = 12
_MODE = f"<any({', '.join([*MODES, 'find'])}):mode>"

blueprint = Blueprint("results", __name__)


@blueprint.post("/drops/<drop>")
def upload(drop: str) -> dict[str, str]:
    workspace().drops.add(drop, request.args["name"], request.stream)
    return {}


@blueprint.get("/progress")
def progress() -> str:
    return workspace().asker.progress(request.args["tab"])


@blueprint.get(f"/views/{_MODE}")
def view(mode: str) -> str:
    if not request.args.keys() & ({"text"} if mode == "find" else {"drop", "video"}):
        return draw("invitation.html", mode=mode)
    space, reply = workspace(), _reply(mode)
    snapshot = space.listing.latest()
    values: dict[str, Any] = {"formats": exports.FORMATS, "descriptors": DESCRIPTORS, "answers": reply.answers}
    if mode == "find":
        values |= {"named": snapshot.named(request.args["text"]), "max_named": _NAMES_AT_ONCE}
    if mode == "airings":
        channels = {video.labels.get(CHANNEL, "") for video in snapshot.videos if video.recorded_at}
        values |= {"log": airing_log(space.library, reply.answers, reply.where), "channels": sorted(channels - {""})}
    if mode == "similar":
        values |= _marks()
    return draw("reply.html", **values, **_sections(mode, reply, 0))


@blueprint.get(f"/sections/{_MODE}/<int:first>")
def more_sections(mode: str, first: int) -> str:
    return draw("more_sections.html", **_sections(mode, _reply(mode), first))


@blueprint.get(f"/rows/{_MODE}/<int:number>/<int:first>")
def more_rows(mode: str, number: int, first: int) -> str:
    reply = _reply(mode)
    if number >= len(reply.answers):
        raise NotFoundError("The results have changed. Ask again.")
    return draw("more_rows.html", mode=mode, reply=reply, part=_part(mode, reply, number, first))


@blueprint.get("/marks")
def marks() -> str:
    return draw("marks.html", **_marks())


@blueprint.get(f"/exports/{_MODE}.<extension>")
def export(mode: str, extension: str) -> Response:
    if f".{extension}" not in exports.FORMATS:
        abort(404)
    reply = _reply(mode)
    data = exports.render(f".{extension}", Export(workspace().library, reply.kind, reply.answers, where=reply.where))
    others = f"_and_{len(reply.answers) - 1}_more" if len(reply.answers) > 1 else ""
    return download(data, f"{safe_stem(reply.answers[0].name)}{others}_{mode}.{extension}")


def _reply(mode: str) -> Reply:
    """`visit` names an entry of the browser's history, so Back shows what was there, and a link asks anew."""
    space, given = workspace(), request.args
    visit, tab = given.get("visit", ""), given.get("tab", "")
    if mode == "find":
        text = given["text"]
        return space.asker.reply((visit, text), tab, lambda _: search_box.reply_to(space.library, text))
    like, unlike = (tuple(map(_mark, given.getlist(side))) for side in ("like", "unlike"))
    since, until = _day(given.get("since")), _day(given.get("until"), later=1)
    if since and until and until <= since:
        raise InvalidInputError("The period ends before it starts.")
    question = Question(
        mode, _clips(), tuple(given.getlist("by")), like, unlike, given.get("channel", ""), since, until
    )
    return space.asker.reply((visit, question), tab, partial(space.asker.ask, question))


def _clips() -> tuple[Clip, ...]:
    given = request.args
    if "drop" in given:
        return tuple(workspace().drops.clips(given["drop"], given.get("item", type=int)))
    video = required_video(given["video"])
    start, end = given.get("start", 0.0, float), given.get("end", type=float)
    return (Clip(video.name, InLibrary(video.name), start, end, (("video", video.name),), video.content_hash),)


def _mark(text: str) -> Mark:
    mark = Mark.parse(text)
    return Mark(mark.video, mark.start, mark.end or None)  # an image may have no length


def _day(text: str | None, later: int = 0) -> datetime | None:
    """Local midnight."""
    try:
        return (datetime.fromisoformat(text) + timedelta(days=later)).astimezone() if text else None
    except (ValueError, OverflowError):
        raise InvalidInputError(f"Write the day {text!r} as 2026-03-01.") from None


def _marks() -> dict[str, Any]:
    marks = [(side, text, _mark(text)) for side in ("like", "unlike") for text in request.args.getlist(side)]
    return {"marks": [(side, text, mark, video_named(workspace().library, mark.video)) for side, text, mark in marks]}


def _sections(mode: str, reply: Reply, first: int) -> dict[str, Any]:
    numbers = range(len(reply.answers))
    parts = [_part(mode, reply, number, 0) for number in numbers[first : first + _SECTIONS_AT_ONCE]]
    rest = first + _SECTIONS_AT_ONCE
    return {
        "mode": mode,
        "reply": reply,
        "parts": parts,
        "more": f"sections/{mode}/{rest}" if rest in numbers else None,
    }


def _part(mode: str, reply: Reply, number: int, first: int) -> dict[str, Any]:
    """Some rows of one answer, each with what the page adds to it."""
    space, answer, stop = workspace(), reply.answers[number], first + _ROWS_AT_ONCE
    clip = reply.clips[number] if reply.clips else None
    section = section_of(space.library, answer, space.asker.storyboard(clip) if clip else None, part=slice(first, stop))
    query = None
    if clip and answer.media and (isinstance(clip.query, str) or file_of(required_video(clip.name))):
        query = Reel(short(clip.name), answer.media.kind, dict(clip.address), answer.media.duration)
    quotes = Quotes(space.library, answer.name)
    extras = [{"quotes": [] if clip else quotes.of(row.result), **_footage(row.result, query)} for row in section.rows]
    more = f"rows/{mode}/{number}/{stop}" if stop < len(answer.results) else None
    return {"clip": clip, "section": section, "rows": list(zip(section.rows, extras, strict=True)), "more": more}


def _footage(result: Any, query: Reel | None) -> dict[str, Any]:
    """How to play a result and save it as a clip, if its files are at hand."""
    library = workspace().library
    with suppress(NotFoundError):
        recordings = recordings_of(library, result)
        if all(file_of(video) for video, _ in recordings):
            parts = [(video.name, start, end) for video, start, end in ranges_of(library, result)]
            columns = dict(zip(("video", "start", "end"), zip(*parts, strict=True), strict=False))
            return {
                "playlist": playlist(result, [reel_of(*each) for each in recordings], query),
                "clip": link("clip", columns) if parts and result.video_info.kind != "image" else None,
            }
    return {}
