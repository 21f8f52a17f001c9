"""The templates. Everything that they print is escaped."""

import base64
from functools import cache

import jinja2

from clipmatch._util.formatting import clock, local_time, probability
from clipmatch.records import Source
from clipmatch.render.names import counted, counted_by_kind
from clipmatch.render.sections import remarks_on, warnings_of
from clipmatch.storyboard import Keyframe


def render(package: str, template: str, /, **values: object) -> str:
    """Renders a template of `package`, which may use those of this package too.

    The templates of rows name videos through the value `short`, a `ShortNames`.
    """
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
        "time_of_day": lambda seconds: clock(seconds)[:-4].zfill(8).removesuffix(":00"),
        "local_time": local_time,
        "counted": counted,
        "counted_by_kind": counted_by_kind,
        "percent_of": lambda part, whole: f"{100 * part / whole if whole else 0:.3f}%",
        "probability": probability,
        "remarks": remarks_on,
        "warnings": warnings_of,
        "data_url": _data_url,
    }
    environment.tests["source"] = lambda result: type(result) is Source
    return environment


def _data_url(keyframe: Keyframe) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(keyframe.jpeg).decode()
