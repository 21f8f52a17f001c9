"""The concepts that clipmatch finds by itself, as the terms under which they are stored."""

from functools import cache
from importlib.resources import files

from clipmatch.v1 import media_pb2

MOTIONS: dict[int, str] = {
    media_pb2.CAMERA_MOTION_STATIC: "shot:static",
    media_pb2.CAMERA_MOTION_PAN: "shot:pan",
    media_pb2.CAMERA_MOTION_TILT: "shot:tilt",
    media_pb2.CAMERA_MOTION_ZOOM: "shot:zoom",
    media_pb2.CAMERA_MOTION_MIXED: "shot:mixed",
}
TRANSITIONS: dict[int, str] = {
    media_pb2.TRANSITION_CUT: "shot:cut",
    media_pb2.TRANSITION_DISSOLVE: "shot:dissolve",
    media_pb2.TRANSITION_FADE: "shot:fade",
    media_pb2.TRANSITION_WIPE: "shot:wipe",
}
DARK, MONOCHROME, SILENT = "shot:dark", "shot:monochrome", "shot:silent"


@cache
def object_classes() -> dict[str, list[int]]:
    """The classifier's outputs that each term covers."""
    classes: dict[str, list[int]] = {}
    for number, name in enumerate(_lines("object_classes.txt")):
        classes.setdefault(f"object:{name}", []).append(number)
    for line in _lines("object_groups.txt"):
        names, _, spans = line.partition(": ")
        bounds = [list(map(int, span.split("-"))) for span in spans.split()]
        numbers = [number for span in bounds for number in range(span[0], span[-1] + 1)]
        classes |= {f"object:{name}": numbers for name in names.split(", ")}
    return classes


@cache
def built_in_terms() -> frozenset[str]:
    return frozenset({*object_classes(), *MOTIONS.values(), *TRANSITIONS.values(), DARK, MONOCHROME, SILENT})


def _lines(name: str) -> list[str]:
    text = files("clipmatch_services.common").joinpath(name).read_text("utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]
