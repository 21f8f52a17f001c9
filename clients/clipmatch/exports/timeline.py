"""A cut list as an OpenTimelineIO timeline, which the other timeline formats are written from."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from clipmatch._util.formatting import printable
from clipmatch._util.timecodes import Clock
from clipmatch.exports.events import CutList, Event, cut_list
from clipmatch.render.answers import Export


def write(export: Export) -> str:
    return through("otio_json", timeline_of(cut_list(export)))


def through(adapter: str, timeline: Any, **options: object) -> str:
    return str(otio.adapters.write_to_string(timeline, adapter, **options))


def timeline_of(cuts: CutList) -> Any:
    """One video track, with a clip for each event in order, and a marker for each note."""
    clock = cuts.clock
    timeline = otio.schema.Timeline(printable(cuts.title), global_start_time=time_of(clock.origin, clock))
    timeline.metadata["clipmatch"] = {"start_timecode": clock.label(0)}
    track = otio.schema.Track("V1")
    timeline.tracks.append(track)
    reached = 0
    for number, event in enumerate(cuts.events, 1):
        if event.record.start > reached:
            track.append(otio.schema.Gap(duration=time_of(event.record.start - reached, clock)))
        track.append(_clip(event, number, clock))
        reached = event.record.stop
        if event.note:
            span = TimeRange(time_of(event.record.start, clock), time_of(len(event.record), clock))
            timeline.tracks.markers.append(otio.schema.Marker(event.note, span))
    if cuts.frames > reached or not cuts.events:
        track.append(otio.schema.Gap(duration=time_of(cuts.frames - reached, clock)))
    return timeline


def time_of(frames: int, clock: Clock) -> Any:
    return RationalTime(frames, float(clock.rate))


def _clip(event: Event, number: int, timeline: Clock) -> Any:
    clock, path = event.clock, Path(event.video)
    frames = max(clock.frame_at(event.media.duration), event.source.stop)
    available = TimeRange(time_of(clock.origin, clock), time_of(frames, clock))
    reference = otio.schema.ExternalReference(path.as_uri() if path.is_absolute() else quote(event.video), available)
    reference.name = printable(path.name)
    # The length counts the timeline's frames, so that sources at other rates cannot shift later cuts.
    used = TimeRange(time_of(clock.origin + event.source.start, clock), time_of(len(event.record), timeline))
    clip = otio.schema.Clip(reference.name, reference, used)
    # The number also keeps the FCP adapter from merging two uses of the same frames.
    clip.metadata["clipmatch"] = {"event": number, "video": event.video, "reel": event.media.reel}
    if event.speed == 0:
        clip.effects.append(otio.schema.FreezeFrame())
    elif event.speed != 1:
        clip.effects.append(otio.schema.LinearTimeWarp(time_scalar=float(event.speed)))
    return clip
