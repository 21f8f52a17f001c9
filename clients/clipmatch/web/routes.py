"""The page's frame, and the blueprints that fill it."""

from flask import Blueprint, Response
from flask.typing import ResponseReturnValue

from clipmatch.errors import ClipmatchError
from clipmatch.folders import MEDIA_SUFFIXES
from clipmatch.web.views import duplicates, library, playback, results
from clipmatch.web.views.drawing import draw

page = Blueprint("page", __name__)
for _part in (library, results, playback, duplicates):
    page.register_blueprint(_part.blueprint)


@page.get("/")
def home() -> str:
    return draw("page.html", suffixes=sorted(MEDIA_SUFFIXES))


@page.get("/rows.css")
def row_styles() -> Response:
    return Response(draw("rows.css"), mimetype="text/css")


@page.errorhandler(ClipmatchError)
def complaint(error: ClipmatchError) -> ResponseReturnValue:
    status = {"INVALID_ARGUMENT": 400, "NOT_FOUND": 404}.get(error.code, 500)
    return {"message": str(error), "position": getattr(error, "position", None)}, status
