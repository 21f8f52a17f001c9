"""Chooses the packets to decode for an excerpt. The others are only counted, where each is surely one shown frame.

The unit is a group of pictures: the packets from one keyframe to the next. A group with anything odd about it is
always decoded, so damage and strange timestamps are met by the same code as in any other file.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import sub
from typing import Any

import av
from av.stream import Discard

from clipmatch._util.timestamps import MAX_DROPOUT_SECONDS, Clock
from clipmatch.errors import PreconditionError
from clipmatch.media.source import Source
from clipmatch.v1.skim_pb2 import Excerpt
from clipmatch_services.segmentation.decode.idr_points import is_disposable
from clipmatch_services.segmentation.decode.parallel import Decoded, Fault, Frame, Read, Skip

# These containers stamp every packet with the time of its showing, and these codecs put one frame in each packet.
_FORMATS = ("flv", "ivf", "matroska", "mov", "mpegts", "mxf", "nut")
_CODECS = ("av1", "dnxhd", "h264", "hevc", "mjpeg", "mpeg2video", "prores", "vp9")
_PROGRESSIVE = 1  # FFmpeg's field order; 0 is unknown, and the rest are interlaced
_MAX_INTERLACED_RATE = 31  # packets that come faster are fields, two to a frame
_MAX_STEP_SECONDS = 0.5  # a longer one is a dropout, a splice or a wild timestamp
_MIN_GROUP_FRAMES = 8  # where every frame is a keyframe, several make a group
_MAX_GROUP_BYTES, _MAX_GROUP_PACKETS = 256 * 2**20, 20_000
_SAMPLE_COST = 5  # in frames: a keyframe is dear to decode, and the network has to see it
_MAX_COST_SHARE = 0.6  # of the frames; these need no fingerprint, but some ranges have yet to be decoded
_SURVEY_SECONDS = 120.0  # are planned before anything is decoded, so that a skim that would not pay wastes nothing
_TIME_SLACK_SECONDS = 1.0
_MIN_DENSE_STRETCHES, _MAX_DENSE_SPACING_SECONDS = 3, 300.0  # so that any half of a file holds two
# Most packets are sound, which these formats can leave unread. Matroska's damage shows only among all its packets.
_SOUND_IS_OPTIONAL, _SOUND_LEAD_SECONDS = ("mov", "mpegts"), 60.0


def not_skimmable(cause: str) -> PreconditionError:
    return PreconditionError(f"{cause}; add it whole", "NOT_SKIMMABLE")


@dataclass
class _Group:
    reads: list[Read] = field(default_factory=list)  # of all streams
    frames: list[av.Packet[Any]] = field(default_factory=list)  # in the order of decoding
    is_whole: bool = True


class Skipper:
    """One serves all the sources of a file. It reads ahead of the decoder, and so keeps a clock of its own."""

    def __init__(self, excerpt: Excerpt, first: Source) -> None:
        if not _is_countable(first):
            raise not_skimmable("its frames cannot be counted without decoding them")
        if first.claimed_duration < excerpt.min_duration:
            raise not_skimmable("it is too short to gain from a skim")
        self.sample_gap = excerpt.sample_gap
        self._max_cost = excerpt.max_cost
        self._dense_gap = excerpt.dense_gap
        self._dense_spacing = min(first.claimed_duration / (_MIN_DENSE_STRETCHES + 1), _MAX_DENSE_SPACING_SECONDS)
        self._next_dense, self._dense_end = self._dense_spacing if excerpt.dense_gap else math.inf, 0.0
        self._last_dense = first.claimed_duration - self._dense_spacing / 2
        self._ranges = [(each.start, each.end or math.inf) for each in excerpt.ranges]
        self._stop = max(end for _, end in self._ranges) if excerpt.HasField("summary") and self._ranges else math.inf
        self.has_left_sound = False
        self._clock = Clock(first.is_spliceable)
        self._last_sample = -math.inf
        self._frames = self._cost = 0
        self._survey_frames = _SURVEY_SECONDS * float(first.frame_rate)

    def reads(self, source: Source, reads: Iterable[Read]) -> Iterator[Read]:
        """The reads to decode. Each `Skip` is followed by the packets of its samples, if it has any."""
        held: list[Read] = []
        for planned in self._plans(source, reads):
            held += planned
            if self.sample_gap:
                self._check_cost(max(self._frames, self._survey_frames))
            if not self.sample_gap or self._frames >= self._survey_frames:
                self._end_survey()
                yield from held
                held = []
        if self.sample_gap and held:
            self._check_cost(self._frames)
            self._end_survey()
        yield from held

    @property
    def is_finished(self) -> bool:
        return self._clock.end > self._stop + _TIME_SLACK_SECONDS

    def check_skipped(self, start: float, end: float) -> None:
        """Takes the true times of skipped frames. Wild timestamps may have set the two clocks apart."""
        if self._is_wanted(start + _TIME_SLACK_SECONDS, end - _TIME_SLACK_SECONDS):
            raise not_skimmable("its timestamps are irregular")

    def _check_cost(self, frames: float) -> None:
        if self._cost > _MAX_COST_SHARE * frames:
            raise not_skimmable("its keyframes are too far apart for a skim to gain")

    def _end_survey(self) -> None:
        """Only now is the caller's own limit applied, since later the work that has been done would be lost."""
        max_cost, self._max_cost = self._max_cost, 0
        if 0 < max_cost * self._frames < self._cost:
            raise PreconditionError("sampling it would cost more than was allowed", "SKIM_COSTLY")

    def _is_wanted(self, start: float, end: float) -> bool:
        return start < end and any(first < end and start < last for first, last in self._ranges)

    def _plans(self, source: Source, reads: Iterable[Read]) -> Iterator[list[Read]]:
        assert source.video
        tick, period = float(source.video.time_base or 0), float(1 / source.frame_rate)
        min_step = _min_step(source) if _is_countable(source) else math.inf
        last, was_odd, is_skipping = None, False, False
        for group in _groups(reads, source.video.index):
            stamps = sorted(stamp for packet in group.frames if (stamp := packet.pts) is not None)
            is_odd = not _is_regular(group, stamps, last, min_step / tick, tick)
            is_first = not self._clock.started
            start = self._advance(_odd_stamps(group, is_first) if is_odd else [stamps[0], stamps[-1]], tick, period)
            self._frames += len(group.frames)
            # The frames after an odd group may lean on it, or show that its last timestamp was wild.
            # A range that starts just after this group may start with frames that are predicted from it.
            if is_odd or was_odd or self._is_wanted(start, self._clock.end + _MAX_STEP_SECONDS):
                self._cost += len(group.frames)
                wanted = group.frames if self.sample_gap and group.is_whole else group.reads
                yield _resumed(group, stamps, wanted, tick) if is_skipping else list(wanted)
                is_skipping = False
            else:
                samples = self._samples(group, stamps, start, tick) if self.sample_gap or is_first else []
                packets = _needed_for(samples, group.frames, source.video.codec_context)
                self._cost += len(packets) + _SAMPLE_COST * len(samples)
                yield [Skip(stamps, _duration(group, stamps[-1]), samples), *packets]
                is_skipping = True
            last, was_odd = stamps[-1] if stamps else last, is_odd
            if self.is_finished:
                return
            self._choose_streams(source, start)

    def _choose_streams(self, source: Source, since: float) -> None:
        if not (source.audio and source.format in _SOUND_IS_OPTIONAL):
            return
        if source.audio.discard == Discard.all and self._is_wanted(since, self._clock.end):
            raise not_skimmable("its keyframes are too far apart")
        is_near = self._is_wanted(since, self._clock.end + _SOUND_LEAD_SECONDS)
        source.audio.discard = Discard.default if is_near else Discard.all
        self.has_left_sound |= not is_near

    def _advance(self, stamps: list[int], tick: float, period: float) -> float:
        """Moves the clock over some frames, and returns the time of the first."""
        times = [self._clock.place(stamp * tick, period) for stamp in stamps]
        return times[0] if times else self._clock.end

    def _samples(self, group: _Group, stamps: list[int], start: float, tick: float) -> list[int]:
        """As few as keep the gap up to the next keyframe, and as early as can be, since that decodes least."""
        key, end = group.frames[0].pts, self._clock.end
        assert key is not None
        if not self.sample_gap:
            return [key]  # it shows how the picture is turned
        gap = self._gap_between(start, end)
        if end - self._last_sample <= gap:
            return []
        key_time = start + (key - stamps[0]) * tick
        more = math.ceil((end - key_time) / gap - 1e-6) - 1
        due = (stamps[0] + (end - count * gap - start) / tick for count in range(1, more + 1))
        samples = sorted({key, *(stamps[min(bisect_left(stamps, each), len(stamps) - 1)] for each in due)})
        self._last_sample = start + (samples[-1] - stamps[0]) * tick
        return samples

    def _gap_between(self, start: float, end: float) -> float:
        if self._next_dense < min(end, self._last_dense):
            self._next_dense += self._dense_spacing
            self._dense_end = start + self.sample_gap - self._dense_gap
        return self._dense_gap if start < self._dense_end else self.sample_gap


def with_samples(items: Iterable[Decoded]) -> Iterator[Decoded]:
    """Moves the frames of its samples into each `Skip`, and checks that the decoder gave what the packets promised."""
    skip: Skip | None = None
    early: list[Decoded] = []  # what comes before the frame that ends a skip
    for item in items:
        if isinstance(item, Skip):
            yield from _completed(skip)
            skip = item
        elif not skip:
            yield item
        elif skip.resumes_at is not None and isinstance(item, Frame):
            if item.pts != skip.resumes_at:
                raise not_skimmable("it cannot be decoded from its keyframes")
            yield from (skip, *early, item)
            skip, early = None, []
        elif skip.resumes_at is not None:
            early.append(item)
        elif isinstance(item, Fault) or (isinstance(item, Frame) and item.is_corrupt):
            raise not_skimmable("a keyframe is damaged")
        elif isinstance(item, Frame) and item.pts in skip.samples:
            skip.frames.append(item)
    yield from _completed(skip)


def _completed(skip: Skip | None) -> Iterator[Skip]:
    if skip and (skip.resumes_at is not None or len(skip.frames) != len(skip.samples)):
        raise not_skimmable("it cannot be decoded from its keyframes")
    if skip:
        yield skip


def _is_countable(source: Source) -> bool:
    codec = source.video.codec_context.codec.canonical_name if source.video else ""
    return source.format in _FORMATS and codec in _CODECS


def _min_step(source: Source) -> float:
    """H.264 may put each field in a packet of its own, and a broadcast may begin to do so at any time."""
    assert source.video
    if source.video.codec_context.name != "h264":
        return 1e-3
    if source.video.codec_context.field_order > _PROGRESSIVE:
        return 1 / _MAX_INTERLACED_RATE
    return 0.6 / source.frame_rate if source.is_spliceable else 1e-3


def _groups(reads: Iterable[Read], video_index: int) -> Iterator[_Group]:
    group, size = _Group(), 0
    for read in reads:
        if not isinstance(read, av.Packet):
            group.is_whole = False
        elif read.stream_index == video_index:
            is_full = size > _MAX_GROUP_BYTES or len(group.reads) > _MAX_GROUP_PACKETS
            if read.is_keyframe and group.frames:
                if is_full or len(group.frames) >= _MIN_GROUP_FRAMES or not group.frames[0].is_keyframe:
                    yield group
                    group, size = _Group(), 0
            elif is_full:
                raise not_skimmable("its keyframes are too far apart")
            group.frames.append(read)
            size += read.size
        elif len(group.reads) > 2 * _MAX_GROUP_PACKETS:
            raise not_skimmable("it has long stretches without a picture")
        group.reads.append(read)
    if group.reads:
        yield group


def _is_regular(group: _Group, stamps: list[int], last: int | None, min_step: float, tick: float) -> bool:
    """Whether each of its packets is a frame that will be shown. `last` is the stamp before it."""
    frames, max_step = group.frames, _MAX_STEP_SECONDS / tick
    if not (group.is_whole and frames and frames[0].is_keyframe and len(stamps) == len(frames)):
        return False
    if any(packet.is_corrupt or packet.is_discard for packet in frames):
        return False
    if frames[0].has_sidedata("new_extradata") and last is not None:
        return False
    steps = list(map(sub, stamps[1:], stamps))
    if steps and not (min_step <= min(steps) and max(steps) <= max_step):
        return False
    if (stamps[-1] - stamps[0]) * tick >= MAX_DROPOUT_SECONDS:
        return False
    if last is not None and min_step <= stamps[0] - last <= max_step:
        return True
    # At the start and at a splice, frames that are shown before the keyframe lack what they are predicted from.
    return frames[0].pts == stamps[0] and (last is None or abs(stamps[0] - last) > max_step)


def _odd_stamps(group: _Group, is_first: bool) -> list[int]:
    """In the order of decoding, since it may hold a splice. Nothing is shown before a file's first keyframe."""
    if is_first and not (group.frames and group.frames[0].is_keyframe):
        return []
    return [packet.pts for packet in group.frames if packet.pts is not None and not packet.is_discard]


def _duration(group: _Group, stamp: int) -> int:
    return next(packet.duration or 0 for packet in reversed(group.frames) if packet.pts == stamp)


def _needed_for(samples: list[int], frames: list[av.Packet[Any]], codec: av.VideoCodecContext) -> list[av.Packet[Any]]:
    """The packets from the keyframe to the last sample, less those that no sample can be predicted from."""
    if not samples:
        return []
    stop = 1 if len(samples) == 1 else 1 + max(at for at, packet in enumerate(frames) if packet.pts in samples)
    later = (packet for packet in frames[:stop] if (packet.pts or 0) >= samples[0])
    return [packet for packet in later if packet.pts in samples or not is_disposable(packet, codec)]


def _resumed(group: _Group, stamps: list[int], reads: Iterable[Read], tick: float) -> list[Read]:
    """In an open group, the frames that are shown before the keyframe need the group before, so they are skipped."""
    key = group.frames[0].pts
    if key is None:
        raise not_skimmable("a keyframe has no timestamp")
    leading = stamps[: bisect_left(stamps, key)]
    if leading and (key - leading[0]) * tick > _TIME_SLACK_SECONDS:
        raise not_skimmable("its timestamps are irregular")
    skipped = {id(packet) for packet in group.frames if packet.pts in leading}
    return [Skip(leading, 0, [], resumes_at=key), *(read for read in reads if id(read) not in skipped)]
