"""Results as a cut list, in whole frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import quote

from clipmatch._client import convert, uploads
from clipmatch._util.formatting import remarks
from clipmatch._util.timecodes import Clock, clock_of
from clipmatch.buckets import is_url
from clipmatch.records import Hit, InLibrary, Media, Shot, Source
from clipmatch.render.answers import Answer, Export

_SLACK_FRAMES = 1.5  # each end of a stretch is rounded to a frame, which is no change of speed


@dataclass(frozen=True)
class Event:
    video: str
    media: Media
    clock: Clock  # the video's
    source: range  # frames of the video
    record: range  # frames of the timeline
    speed: Fraction  # seconds of the video in a second of the timeline; 0 for an image
    note: str
    has_picture: bool

    @property
    def url(self) -> str:
        path = Path(self.video)
        return path.as_uri() if path.is_absolute() else quote(self.video, safe="/:" if is_url(self.video) else "/")

    @property
    def media_frames(self) -> int:
        return max(self.clock.frame_at(self.media.duration), self.source.stop)

    @property
    def sound_tracks(self) -> int:
        """0, 1 or 2. Sound whose channels are unknown is taken for stereo."""
        return min(self.media.sound_channels or 2, 2) if self.media.has_sound else 0

    @property
    def tracks(self) -> range:
        """Track 0 is the picture, and the others are the sound."""
        return range(0 if self.has_picture else 1, self.sound_tracks + 1)


@dataclass(frozen=True)
class CutList:
    title: str
    clock: Clock
    model: Media | None  # the video whose picture size the timeline takes
    frames: int
    events: list[Event]


def cut_list(export: Export) -> CutList:
    """Sources and shots lie where the query has them. Other results, and further queries, follow one another."""
    placed = export.kind in (Source, Shot)
    answers = export.answers
    medias = [each.media for each in answers] if placed else [r.video_info for a in answers for r in a.results]
    known = list(filter(None, medias))
    model = min(known, key=lambda media: media.kind == "sound", default=None)  # the first that has a picture
    clock = clock_of(model, export.record_start if placed else export.record_start or "00:00:00:00")
    events: list[Event] = []
    reached = 0
    for answer in answers:
        if placed and answer.media:
            events += _placed(export, answer, answer.media, clock, reached)
            reached += clock.frame_at(answer.media.duration)
            continue
        for result in answer.results:
            record = range(reached, reached + max(clock.frame_at(result.end - result.start), 1))
            events.append(_event(result.video, result.video_info, result, record, clock, retimed=False))
            reached = record.stop
    title = ", ".join(dict.fromkeys(Path(answer.name).stem for answer in answers[:3]))
    return CutList(title or "clipmatch", clock, model, max([reached, *(each.record.stop for each in events)]), events)


def source_frames(result: Any, clock: Clock) -> range:
    """Timecode follows the clock, so frame numbers serve only where frames have come at the nominal rate."""
    if isinstance(result, Source | Shot):
        counted = range(result.first_frame, result.last_frame + 1)
        if max(abs(counted.start - result.start * clock.rate), abs(counted.stop - result.end * clock.rate)) < 1:
            return counted
    first = clock.frame_at(result.start)
    return range(first, max(clock.frame_at(result.end), first + 1))


def _placed(export: Export, answer: Answer, media: Media, clock: Clock, offset: int) -> Iterator[Event]:
    own_name = _whole_name(export, answer) if export.kind is Shot else ""
    reached = offset
    for result in answer.results:
        is_shot = isinstance(result, Shot)
        times = (result.start, result.end) if is_shot else (result.query_start, result.query_end)
        record = range(*(offset + clock.frame_at(time) for time in times))
        video, facts = (own_name, media) if is_shot else (result.video, result.video_info)
        if record.stop > max(record.start, reached):
            yield _starting_by(_event(video, facts, result, record, clock, retimed=not is_shot), reached)
            reached = record.stop


def _event(video: str, media: Media, result: Any, record: range, timeline: Clock, retimed: bool) -> Event:
    clock = clock_of(media, rate=timeline.rate)
    source, speed = source_frames(result, clock), Fraction(1)
    at_full_speed = len(record) * clock.rate / timeline.rate
    if media.kind == "image":
        source, speed = range(1), Fraction(0)
    elif retimed and _plays_frame_for_frame(result, len(source), len(record), timeline.rate / clock.rate):
        source, speed = range(source.start, source.start + len(record)), timeline.rate / clock.rate
    elif retimed and abs(len(source) - at_full_speed) > _SLACK_FRAMES * max(clock.rate, timeline.rate) / timeline.rate:
        speed = len(source) / at_full_speed
    else:
        source = range(source.start, source.start + max(round(at_full_speed), 1))
    note = remarks(result, partial_is_news=False) if isinstance(result, Hit) else ""
    # The sources of an edit's sound say nothing of its pictures.
    has_picture = media.kind != "sound" and not (isinstance(result, Source) and result.differences.by_sound)
    return Event(video, media, clock, source, record, speed, note, has_picture)


def _plays_frame_for_frame(result: Hit, source_frames: int, record_frames: int, rate_ratio: Fraction) -> bool:
    """Whether each frame of the source is one frame of a timeline at another rate, as with film on PAL television."""
    if abs(source_frames - record_frames) > _SLACK_FRAMES:
        return False
    errors = abs(source_frames - record_frames), abs(source_frames - record_frames / rate_ratio)
    if abs(errors[0] - errors[1]) >= 0.5:
        return errors[0] < errors[1]
    # A brief shot has as many frames either way. The speed is that of the video beside the edit.
    return abs(result.differences.speed * rate_ratio - 1) < abs(result.differences.speed - 1)


def _starting_by(event: Event, frame: int) -> Event:
    """Two stretches that meet within a frame may both round onto it. The earlier keeps it."""
    lost = max(frame - event.record.start, 0)
    skipped = lost * len(event.source) // len(event.record)
    return replace(event, source=event.source[skipped:], record=event.record[lost:])


def _whole_name(export: Export, answer: Answer) -> str:
    if isinstance(answer.query, InLibrary):
        return export.library.get(answer.query.name).name
    return convert.text(uploads.name_of(answer.query) if isinstance(answer.query, str) else answer.name)
