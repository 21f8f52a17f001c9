"""The templates. Everything that they print is escaped."""

import base64
from functools import cache
from pathlib import PurePath

import jinja2

from clipmatch.records import Source
from clipmatch.storyboard import Keyframe
from clipmatch.wording import clock


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(__package__, folder) for folder in ("templates", "static")]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clock": lambda seconds: clock(seconds).removeprefix("0:").removeprefix("0"),
        "short_clock": lambda seconds: clock(seconds)[:-4].removeprefix("0:").removeprefix("0"),
        "file_name": lambda name: PurePath(name).name or name,
        "percent_of": lambda part, whole: f"{100 * part / whole if whole else 0:.3f}%",
        "data_url": _data_url,
    }
    environment.tests["source"] = lambda result: type(result) is Source
    return environment


def _data_url(keyframe: Keyframe) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(keyframe.jpeg).decode()
