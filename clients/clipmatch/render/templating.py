"""The templates. Everything that they print is escaped."""

import base64
from functools import cache
from pathlib import PurePath

import jinja2

from clipmatch._util.formatting import clock
from clipmatch.records import Source
from clipmatch.storyboard import Keyframe


def render(package: str, template: str, /, **values: object) -> str:
    """Renders a template of `package`, which may use those of this package too."""
    return _environment(package).get_template(template).render(values)


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, __package__)]),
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
