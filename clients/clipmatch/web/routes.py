"""The page's requests. Most answers are pieces of HTML, drawn by the templates of the report."""

import glob
import io
import shutil
import tempfile
from itertools import islice
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, request, send_file
from flask.typing import ResponseReturnValue

from clipmatch import exports
from clipmatch._util.timecodes import clock_of
from clipmatch.errors import ClipmatchError, ExhaustedError, InvalidInputError, NotFoundError
from clipmatch.library import Library
from clipmatch.looks import DESCRIPTORS, Mark
from clipmatch.records import Filter, InLibrary
from clipmatch.render.answers import Export
from clipmatch.render.sections import section_of
from clipmatch.render.templating import render
from clipmatch.rpc.scope import Scope
from clipmatch.web import questions
from clipmatch.web.files import file_of, send_media
from clipmatch.web.questions import Clip, Feedback, Reply
from clipmatch.web.shelf import Shelf

_MOST_VIDEOS = 200
_MOST_CONCEPTS = 60
_ROWS_AT_ONCE = 24
_BROWSED_SECONDS = 300


def routes(library: Library, folder: Path) -> Blueprint:
    page = Blueprint("page", __name__)
    views = _Views(library, folder)
    page.get("/")(views.home)
    page.get("/rows.css")(views.row_styles)
    page.get("/videos")(views.videos)
    page.get("/shots")(views.shots)
    page.get("/concepts")(views.concepts)
    page.get("/media")(views.media)
    page.post("/uploads")(views.upload)
    page.post("/replies")(views.ask)
    page.get("/replies/<key>")(views.rows)
    page.get("/replies/<key>/results<extension>")(views.export)
    page.errorhandler(ClipmatchError)(_complaint)
    return page


class _Views:
    def __init__(self, library: Library, folder: Path) -> None:
        self._library = library
        self._folder = folder
        self._uploads: Shelf[Clip] = Shelf(
            8, "The clip is no longer held; drop it again.", lambda clip: Path(str(clip.query)).unlink()
        )
        self._replies: Shelf[Reply] = Shelf(16, "These results are no longer held; ask again.")
        self._asking: dict[str, Scope] = {}  # by browser tab

    def home(self) -> str:
        return render(__package__, "page.html", descriptors=DESCRIPTORS)

    def row_styles(self) -> Response:
        return Response(render(__package__, "rows.css"), mimetype="text/css")

    def videos(self) -> str:
        text = request.args.get("name", "").strip()
        letters = (
            f"[{each.lower()}{each.upper()}]" if each.isascii() and each.isalpha() else glob.escape(each)
            for each in text
        )
        where = Filter(f"*{''.join(letters)}*") if text else None
        videos = list(islice(self._library.videos(where), _MOST_VIDEOS + 1))
        return render(
            __package__,
            "videos.html",
            videos=videos[:_MOST_VIDEOS],
            more=len(videos) > _MOST_VIDEOS,
            filtered=bool(text),
        )

    def shots(self) -> str:
        video = self._library.get(request.args["video"])
        start = request.args.get("start", 0.0, float)
        board = self._library.storyboard(InLibrary(video.name), start=start, end=start + _BROWSED_SECONDS)
        shots = [(shot, board.keyframe(shot.start, shot.end)) for shot in board.shots]
        more = shots[-1][0].end if shots and shots[-1][0].last_frame + 1 < video.frames else None
        values = {"video": video, "shots": shots, "start": start, "more": more, "clock": clock_of(video)}
        return render(__package__, "shots.html", **values, at_hand=file_of)

    def concepts(self) -> str:
        return render(__package__, "concepts.html", concepts=self._library.concepts(limit=_MOST_CONCEPTS))

    def media(self) -> Response:
        if "upload" in request.args:
            clip = self._uploads[request.args["upload"]]
            return send_media(Path(str(clip.query)), clip.name)
        video = self._library.get(request.args["video"])
        if not (path := file_of(video)):
            raise NotFoundError("The video's file is not on this machine, or has changed.")
        return send_media(path, video.name)

    def upload(self) -> dict[str, str]:
        name = request.args["name"]
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            try:
                shutil.copyfileobj(request.stream, file)
                file.flush()
            except BaseException as error:
                Path(file.name).unlink()
                if isinstance(error, OSError):
                    raise ExhaustedError(f"{name}: {error.strerror} in {self._folder.parent}.") from None
                raise
        return {"upload": self._uploads.put(Clip(name, file.name))}

    def ask(self) -> str:
        question = request.get_json()
        tab, scope = request.args.get("tab", ""), Scope()
        if abandoned := self._asking.get(tab):
            abandoned.cancel()
        self._asking[tab] = scope
        key = self._replies.put(scope.run(lambda: self._reply(question)))
        return self._drawn("reply.html", key, 0)

    def rows(self, key: str) -> str:
        return self._drawn("more_rows.html", key, max(request.args.get("first", 0, int), 0))

    def export(self, key: str, extension: str) -> Response:
        reply = self._replies[key]
        if extension not in exports.FORMATS:
            abort(404)
        data = exports.render(extension, Export(self._library, reply.kind, [reply.answer]))
        return send_file(io.BytesIO(data), "application/octet-stream", True, f"results{extension}")

    def _reply(self, question: dict[str, Any]) -> Reply:
        if question["mode"] == "find":
            return questions.find(self._library, question["expression"])
        given = question["clip"]
        if "upload" in given:
            clip = self._uploads[given["upload"]]
        else:
            clip = Clip(given["video"], InLibrary(given["video"]), given.get("start", 0), given.get("end"))
        like, unlike = ([Mark(**mark) for mark in question.get(side, ())] for side in ("like", "unlike"))
        feedback = Feedback(question.get("by", []), like, unlike)
        try:
            return questions.ask(self._library, question["mode"], clip, feedback, self._earlier(question))
        except InvalidInputError as error:
            cause = str(error).removeprefix(f"{clip.query}: ")
            raise InvalidInputError(f"{clip.name}: {cause}", error.reason) from None

    def _earlier(self, question: dict[str, Any]) -> Reply | None:
        try:
            return self._replies[question.get("earlier", "")]
        except NotFoundError:
            return None

    def _drawn(self, template: str, key: str, first: int) -> str:
        reply = self._replies[key]
        stop = first + _ROWS_AT_ONCE
        section = section_of(self._library, reply.answer, reply.board, part=slice(first, stop))
        more = stop if stop < len(reply.answer.results) else None
        values = {"reply": reply, "section": section, "key": key, "more": more, "kind": reply.kind.__name__}
        return render(__package__, template, **values, at_hand=file_of, formats=exports.FORMATS)


def _complaint(error: ClipmatchError) -> ResponseReturnValue:
    status = {"INVALID_ARGUMENT": 400, "NOT_FOUND": 404}.get(error.code, 500)
    return {"message": str(error), "position": getattr(error, "position", None)}, status
