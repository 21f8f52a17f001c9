"""OpenTimelineIO: a video track, an audio track if any source has sound, and a marker for each note."""

from pathlib import Path
from typing import Any

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from clipmatch._util.formatting import printable
from clipmatch._util.timecodes import Clock
from clipmatch.exports.events import CutList, Event, cut_list
from clipmatch.render.answers import Export


def write(export: Export) -> str:
    cuts = cut_list(export)
    clock = cuts.clock
    timeline = otio.schema.Timeline(printable(cuts.title), global_start_time=_time(clock.origin, clock))
    timeline.metadata["clipmatch"] = {"start_timecode": clock.label(0)}
    timeline.tracks.append(_track("V1", otio.schema.TrackKind.Video, cuts))
    if any(event.sound_tracks for event in cuts.events):
        timeline.tracks.append(_track("A1", otio.schema.TrackKind.Audio, cuts))
    for event in cuts.events:
        if event.note:
            span = TimeRange(_time(event.record.start, clock), _time(len(event.record), clock))
            timeline.tracks.markers.append(otio.schema.Marker(event.note, span))
    return str(otio.core.serialize_json_to_string(timeline))


def _track(name: str, kind: str, cuts: CutList) -> Any:
    track, reached = otio.schema.Track(name, kind=kind), 0
    for number, event in enumerate(cuts.events, 1):
        if not (event.sound_tracks if kind == otio.schema.TrackKind.Audio else event.has_picture):
            continue
        if event.record.start > reached:
            track.append(otio.schema.Gap(duration=_time(event.record.start - reached, cuts.clock)))
        track.append(_clip(event, number, cuts.clock))
        reached = event.record.stop
    if cuts.frames > reached or not cuts.events:
        track.append(otio.schema.Gap(duration=_time(cuts.frames - reached, cuts.clock)))
    return track


def _time(frames: int, clock: Clock) -> Any:
    return RationalTime(frames, float(clock.rate))


def _clip(event: Event, number: int, timeline: Clock) -> Any:
    clock = event.clock
    available = TimeRange(_time(clock.origin, clock), _time(event.media_frames, clock))
    reference = otio.schema.ExternalReference(event.url, available)
    reference.name = printable(Path(event.video).name)
    # The length counts the timeline's frames, so that sources at other rates cannot shift later cuts.
    used = TimeRange(_time(clock.origin + event.source.start, clock), _time(len(event.record), timeline))
    clip = otio.schema.Clip(reference.name, reference, used)
    clip.metadata["clipmatch"] = {"event": number, "video": event.video, "reel": event.media.reel}
    if event.speed == 0:
        clip.effects.append(otio.schema.FreezeFrame())
    elif event.speed != 1:
        clip.effects.append(otio.schema.LinearTimeWarp(time_scalar=float(event.speed)))
    return clip
