"""Final Cut Pro 7 XML.

Some programs read a clip's in and out points at the clip's rate, and others at the sequence's. So every clip is given
the sequence's rate, and only its file keeps its own. OpenTimelineIO's adapter cannot write that, nor speeds or links.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from clipmatch._util.formatting import printable
from clipmatch._util.timecodes import Clock
from clipmatch.exports.events import CutList, Event, cut_list
from clipmatch.records import Media
from clipmatch.render.answers import Export

Node = dict[str, Any]  # a key is a tag, or an attribute if it starts with @; a list repeats its tag

_RATES = [Fraction(rate) for rate in (24, 25, 30, 48, 50, 60)] + [Fraction(r * 1000, 1001) for r in (24, 30, 48, 60)]
_HD_PIXELS = {(960, 720): "HD-(960x720)", (1280, 1080): "HD-(1280x1080)", (1440, 1080): "HD-(1440x1080)"}
_SD_PIXELS = {480: "NTSC-601", 486: "NTSC-601", 576: "PAL-601"}
_MIN_WIDESCREEN = 1.6  # width over height


def write(export: Export) -> str:
    root = _element("xmeml", {"@version": 4, "sequence": _Sequence(cut_list(export)).node()})
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{ElementTree.tostring(root, "unicode")}\n'


class _Sequence:
    def __init__(self, cuts: CutList) -> None:
        self._cuts, self._clock = cuts, _standard(cuts.clock)
        self._file_ids = {video: f"file-{n}" for n, video in enumerate(dict.fromkeys(e.video for e in cuts.events), 1)}

    def node(self) -> Node:
        cuts = self._cuts
        sound_tracks = range(1, 1 + max((event.sound_tracks for event in cuts.events), default=0))
        picture = {"rate": _rate(self._clock), **_picture(cuts.model)}
        media: Node = {"video": {"format": {"samplecharacteristics": picture}, "track": self._track(0)}}
        if sound_tracks:
            media["audio"] = {"track": [self._track(track) for track in sound_tracks]}
        return {
            "@id": "sequence-1",
            "name": printable(cuts.title),
            "duration": self._frame(cuts.frames),
            "rate": _rate(self._clock),
            "timecode": _timecode(self._clock),
            "media": media,
            "marker": [
                {"name": e.note, "comment": "", "in": self._frame(e.record.start), "out": self._frame(e.record.stop)}
                for e in cuts.events
                if e.note
            ],
        }

    def _frame(self, frame: int) -> int:
        return round(frame * self._clock.rate / self._cuts.clock.rate)

    def _track(self, track: int) -> Node:
        events = enumerate(self._cuts.events, 1)
        clips = [self._clip(number, event, track) for number, event in events if track in event.tracks]
        return {"clipitem": clips, "enabled": True, "locked": False}

    def _clip(self, number: int, event: Event, track: int) -> Node:
        start, end = self._frame(event.record.start), self._frame(event.record.stop)
        # Under a time remap, a clip's points count frames at the new speed.
        scale = self._clock.rate / event.clock.rate / (event.speed or 1)
        first = math.ceil(event.source.start * scale)  # rounding down could show the frame before the cut
        file: Node = {"@id": self._file_ids[event.video]}
        clip: Node = {
            "@id": f"clip-{number}-{track}",
            "name": printable(Path(event.video).name),
            "enabled": True,
            "duration": max(round(event.media_frames * scale), first + end - start),
            "rate": _rate(self._clock),
            "start": start,
            "end": end,
            "in": first,
            "out": first + end - start,
            # OpenShot passes over a clip whose file is given only by its id, and takes the sound with the picture.
            "file": file | _file(event) if track == event.tracks[0] else file,
        }
        if track:
            clip["sourcetrack"] = {"mediatype": "audio", "trackindex": track}
        if event.speed not in (0, 1):
            clip["filter"] = _time_remap(event.speed)
        if len(event.tracks) > 1:
            clip["link"] = [{"linkclipref": f"clip-{number}-{each}"} for each in event.tracks]
        return clip


def _file(event: Event) -> Node:
    media, clock = event.media, _standard(event.clock)
    streams: Node = {}
    if media.kind != "sound":
        streams["video"] = {"samplecharacteristics": {"rate": _rate(clock), **_picture(media)}}
    if event.sound_tracks:
        streams["audio"] = {"channelcount": media.sound_channels or event.sound_tracks}
    return {
        "name": printable(Path(event.video).name),
        "pathurl": event.url,
        "rate": _rate(clock),
        "duration": round(event.media_frames * clock.rate / event.clock.rate),
        "timecode": _timecode(clock) | ({"reel": {"name": printable(media.reel)}} if media.reel else {}),
        "media": streams,
    }


def _standard(clock: Clock) -> Clock:
    """Editing programs take no other rates, so 15 frames a second are counted as 30, and 29.83 as 29.97."""
    if clock.rate in _RATES:
        return clock
    nearest = min(_RATES, key=lambda rate: abs(rate - clock.rate))
    rate = next((each for each in _RATES if each % clock.rate == 0), nearest)
    return Clock(rate, origin=round(clock.origin * round(rate) / clock.base))


def _rate(clock: Clock) -> Node:
    return {"timebase": clock.base, "ntsc": clock.rate != clock.base}


def _timecode(clock: Clock) -> Node:
    display = "DF" if clock.drop_frame else "NDF"
    return {"rate": _rate(clock), "string": clock.label(0), "frame": clock.origin, "displayformat": display}


def _picture(media: Media | None) -> Node:
    """The stored size and the pixels' shape. Where the format has no name for that, the program reads the file's."""
    if not media or media.kind == "sound":
        return {}
    size = {"width": round(media.width / (media.pixel_aspect or 1)), "height": media.height}
    if media.pixel_aspect == 1:
        return size | {"anamorphic": False, "pixelaspectratio": "square"}
    if media.pixel_aspect and (pixels := _HD_PIXELS.get((size["width"], media.height))):
        return size | {"anamorphic": False, "pixelaspectratio": pixels}
    if media.pixel_aspect and (pixels := _SD_PIXELS.get(media.height)):
        return size | {"anamorphic": media.width > _MIN_WIDESCREEN * media.height, "pixelaspectratio": pixels}
    return size


def _time_remap(speed: Fraction) -> Node:
    values = {"variablespeed": 0, "speed": round(100 * float(speed), 3), "reverse": False, "frameblending": False}
    effect = {
        "name": "Time Remap",
        "effectid": "timeremap",
        "effectcategory": "motion",
        "effecttype": "motion",
        "mediatype": "video",
        "parameter": [{"parameterid": name, "name": name, "value": value} for name, value in values.items()],
    }
    return {"effect": effect}


def _element(tag: str, content: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, dict):
        element.attrib = {key[1:]: str(value) for key, value in content.items() if key.startswith("@")}
        element.extend(_children(content))
    else:
        element.text = str(content).upper() if isinstance(content, bool) else str(content)
    return element


def _children(node: Node) -> Iterator[ElementTree.Element]:
    for tag, content in node.items():
        if not tag.startswith("@"):
            yield from (_element(tag, each) for each in (content if isinstance(content, list) else [content]))
