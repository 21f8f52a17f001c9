"""Final Cut Pro 7 XML. The adapter passes on what it finds in the `fcp_xml` metadata."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from opentimelineio.opentime import TimeRange

from clipmatch._util.formatting import printable
from clipmatch._util.timecodes import Clock
from clipmatch.exports.events import CutList, Event, cut_list
from clipmatch.exports.timeline import through, time_of, timeline_of
from clipmatch.render.answers import Export

_WHOLE_RATES = [Fraction(rate) for rate in (24, 25, 30, 48, 50, 60)]
_RATES = _WHOLE_RATES + [Fraction(rate * 1000, 1001) for rate in (24, 30, 48, 60)]


def write(export: Export) -> str:
    cuts = _at_standard_rates(cut_list(export))
    timeline = timeline_of(cuts)
    picture = _picture(*cuts.size)
    timeline.metadata["fcp_xml"] = {"timecode": _display(cuts.clock), "media": {"video": {"format": picture}}}
    for clip, event in zip(timeline.find_clips(), cuts.events, strict=True):
        media = event.media
        reel = {"reel": {"name": printable(media.reel)}} if media.reel else {}
        streams = {"video": _picture(media.width, media.height)}
        if media.has_sound:
            streams["audio"] = {}
        clip.media_reference.metadata["fcp_xml"] = {"timecode": _display(event.clock) | reel, "media": streams}
        if event.speed not in (0, 1):
            _retime(clip, event)
    return through("fcp_xml", timeline)


def _at_standard_rates(cuts: CutList) -> CutList:
    """The adapter takes no others, so 15 frames a second are counted as 30."""

    def event_of(event: Event) -> Event:
        source, record = _recounted(event.source, event.clock), _recounted(event.record, cuts.clock)
        return replace(event, clock=_standard(event.clock), source=source, record=record)

    frames = _recounted(range(cuts.frames), cuts.clock).stop
    return replace(cuts, clock=_standard(cuts.clock), frames=frames, events=list(map(event_of, cuts.events)))


def _standard(clock: Clock) -> Clock:
    if clock.rate in _RATES:
        return clock
    rate = next((each for each in _RATES if each % clock.rate == 0), _WHOLE_RATES[-1])
    return Clock(rate, origin=round(clock.origin * round(rate) / clock.base))


def _recounted(frames: range, clock: Clock) -> range:
    scale = _standard(clock).rate / clock.rate
    return range(round(frames.start * scale), round(frames.stop * scale))


def _display(clock: Clock) -> dict[str, Any]:
    return {"displayformat": "DF" if clock.drop_frame else "NDF"}


def _picture(width: int, height: int) -> dict[str, Any]:
    return {"samplecharacteristics": {"width": width, "height": height, "pixelaspectratio": "square"}}


def _retime(clip: Any, event: Event) -> None:
    """The adapter drops speeds. Under a time remap, a clip's in point counts frames at the new speed."""
    first = event.clock.origin + round(event.source.start / event.speed)
    clip.source_range = TimeRange(time_of(first, event.clock), clip.source_range.duration)
    values = {"variablespeed": 0, "speed": round(100 * float(event.speed), 3), "frameblending": "FALSE"}
    effect = {
        "name": "Time Remap",
        "effectid": "timeremap",
        "effectcategory": "motion",
        "effecttype": "motion",
        "mediatype": "video",
        "parameter": [{"parameterid": name, "name": name, "value": value} for name, value in values.items()],
    }
    clip.metadata["fcp_xml"] = {"filter": {"effect": effect}}
