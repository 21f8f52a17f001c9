"""A part of a fingerprint, unpacked for matching. It may be the query's or a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1 import media_pb2
from clipmatch_services.common import tracks, vectors
from clipmatch_services.common.pictures import Box
from clipmatch_services.common.projection import DIMENSIONS
from clipmatch_services.matching.config import FINGERPRINT
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.transform import CORNERS, SpatialTransform, orientation, project


class View(NamedTuple):
    """A part of a keyframe that has a descriptor."""

    region: Box
    quarter_turns: int = 0  # by which the region is turned once it is cut out
    warp: SpatialTransform | None = None  # applied to the whole picture before the region is cut out

    @property
    def rectification(self) -> SpatialTransform:
        """From the keyframe to the picture as this view sees it."""
        return self.warp or _TURNS[self.quarter_turns % 4]

    @property
    def rectified_region(self) -> Box:
        return self.region.turned(self.quarter_turns)

    def rectified_aspect(self, aspect: float) -> float:
        """The shape of the rectified picture, given that of the keyframe."""
        corners = project(np.linalg.inv(self.rectification.matrix), CORNERS) * (aspect, 1)
        width, height = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
        return round(float(width / height), 3)


_TURNS = [SpatialTransform.of(orientation(turns, mirrored=False)) for turns in range(4)]


@dataclass(frozen=True)
class Keyframe:
    time: float
    shot: int
    jpeg: bytes
    vectors: NDArray[np.float16]  # a row for each view; none for a blank picture
    views: tuple[View, ...]


@dataclass(frozen=True)
class FingerprintWindow:
    """Matching sees the frames at even ticks, so that variable and low frame rates need no care of their own."""

    span: Span
    first_frame: int
    frame_times: NDArray[np.float64]
    frames: tracks.MotionTrack
    clear: NDArray[np.float32]  # for each cell, 1 where it shows the footage and 0 under a logo, banner or border
    cuts: NDArray[np.float64]
    keyframes: list[Keyframe]
    sound_start: float
    sound: tracks.SoundTrack
    aspect: float  # of the picture: width over height
    is_deblocked: bool = True  # else the track has blotches that are not in the footage

    @classmethod
    def of(cls, chunks: Sequence[media_pb2.Chunk], header: media_pb2.Header, within: Span) -> Self | None:
        """The part of consecutive chunks that lies within a span, unless it shows no frame."""
        times = np.array([time for chunk in chunks for time in chunk.frame_times])
        if not len(times):
            return None
        frames = np.concatenate([tracks.unpack_motion(chunk.motion_track) for chunk in chunks])
        whole = cls(
            span=Span(float(times[0]), max(chunks[-1].end, float(times[-1]) + 1e-3)),
            first_frame=chunks[0].first_frame,
            frame_times=times,
            frames=frames,
            clear=_clear_cells(frames),
            cuts=np.array([shot.end for chunk in chunks for shot in chunk.shots]),
            keyframes=[_keyframe(keyframe) for chunk in chunks for keyframe in chunk.keyframes],
            sound_start=chunks[0].start,
            sound=np.concatenate([_sound(chunk) for chunk in chunks]),
            aspect=header.width / header.height if header.height else 1.0,
            is_deblocked=header.deblocked,
        )
        if whole.span.overlap(within) <= 0:
            return None
        part = whole.part(within)
        if part.keyframes or not whole.keyframes:
            return part
        # A brief range may fall between two keyframes: the nearer stands in for it.
        nearest = min(whole.keyframes, key=lambda keyframe: abs(keyframe.time - part.span.middle))
        return replace(part, keyframes=[replace(nearest, time=part.span.start)])

    def part(self, within: Span) -> Self:
        """The frames on show within a span that touches this footage."""
        first = max(0, int(np.searchsorted(self.frame_times, within.start + 1e-4)) - 1)
        stop = max(first + 1, int(np.searchsorted(self.frame_times, within.end - 1e-4)))
        start, end = self.frame_edges[[first, stop]].tolist()
        return replace(
            self,
            span=Span(start, end),
            first_frame=self.first_frame + first,
            frame_times=self.frame_times[first:stop],
            frames=self.frames[first:stop],
            cuts=self.cuts[(self.cuts > start) & (self.cuts < end - 1e-4)],
            keyframes=[keyframe for keyframe in self.keyframes if start <= keyframe.time < end],
        )

    def with_one_view(self, spans: Sequence[Span]) -> Self:
        """In these spans, each keyframe keeps only its view of the whole picture, which is far cheaper to look up."""
        keyframes = [
            replace(key, vectors=key.vectors[:1], views=key.views[:1]) if any(s.holds(key.time) for s in spans) else key
            for key in self.keyframes
        ]
        return replace(self, keyframes=keyframes)

    def backwards(self) -> Self:
        """The same span played backwards. Its frame numbers and its sound mean nothing."""
        turn = self.span.start + self.span.end
        return replace(
            self,
            frame_times=turn - self.frame_edges[:0:-1],
            frames=self.frames[::-1],
            cuts=turn - self.cuts[::-1],
            keyframes=[replace(keyframe, time=turn - keyframe.time - 1e-3) for keyframe in self.keyframes[::-1]],
        )

    @cached_property
    def frame_edges(self) -> NDArray[np.float64]:
        return np.append(self.frame_times, self.span.end)

    @cached_property
    def tick_times(self) -> NDArray[np.float64]:
        return self.span.start + np.arange(len(self.track)) * self.step

    @cached_property
    def cut_ticks(self) -> NDArray[np.intp]:
        return np.array([self.tick_at(cut) for cut in self.cuts], np.intp)

    def shot_at(self, time: float) -> int | None:
        """The number of the shot, if one of its keyframes is here."""
        shot = np.searchsorted(self.cuts, time, "right")
        return next((key.shot for key in self.keyframes if np.searchsorted(self.cuts, key.time, "right") == shot), None)

    def shot_around(self, time: float) -> Span:
        """As much of the shot as is here."""
        before, after = self.cuts[self.cuts <= time], self.cuts[self.cuts > time]
        return Span(float(before.max(initial=self.span.start)), float(after.min(initial=self.span.end)))

    def frozen_around(self, time: float) -> Span:
        """For how long the picture that is on show at this time stays."""
        changed = np.flatnonzero(
            np.abs(self.track - self.thumbnails([time])).mean(axis=(1, 2)) > 3 * FINGERPRINT.noise_floor
        )
        tick, cuts = self.tick_at(time), self.cut_ticks
        changed = np.concatenate([changed, cuts[cuts > tick], cuts[cuts <= tick] - 1])
        first, stop = (
            max(changed[changed < tick], default=-1) + 1,
            min(changed[changed > tick], default=len(self.track)),
        )
        return Span(self.time_at(first), self.time_at(stop))

    def shots(self) -> list[Span]:
        return list(map(Span._make, pairwise([self.span.start, *self.cuts.tolist(), self.span.end])))

    def without_transitions(self, shot: Span) -> Span:
        """A shot less the dissolves or fades at its ends, in which it changes far faster than it does by itself."""
        first, stop = map(self.tick_at, shot)
        steps = np.abs(np.diff(self.track[first:stop], axis=0)).mean(axis=(1, 2))
        if not len(steps):
            return shot
        calm = np.flatnonzero(steps <= 4 * (np.quantile(steps, 1 / 4) + FINGERPRINT.noise_floor))
        return Span(self.time_at(first + calm[0]), self.time_at(first + calm[-1] + 2))

    def blank_shots(self) -> list[Span]:
        """The shots that have keyframes, but no informative one."""
        views = {shot: [len(key.vectors) for key in self.keyframes if shot.holds(key.time)] for shot in self.shots()}
        return [shot for shot, counts in views.items() if counts and not any(counts)]

    @cached_property
    def step(self) -> float:
        """Seconds from tick to tick: the usual frame's length, or a whole fraction or multiple of it."""
        if len(lengths := np.diff(self.frame_times)) == 0:
            return 1 / tracks.SOUND_RATE
        middle = np.sort(lengths)[len(lengths) // 2]
        usual = max(float(lengths[np.abs(lengths - middle) <= middle / 10].mean()), 1e-3)
        return usual * ceil(1 / (usual * FINGERPRINT.max_tick_rate)) / ceil(usual * FINGERPRINT.min_tick_rate)

    @cached_property
    def track(self) -> NDArray[np.float32]:
        """The thumbnail on show at each tick, in grey levels."""
        return self.frames[self._shown].astype(np.float32) * np.float32(1 / tracks.STEPS_PER_GREY)

    @cached_property
    def held_ticks(self) -> NDArray[np.intp] | None:
        """At a low frame rate, for each tick the one in the middle of its frame. A longer frame is a freeze."""
        first, stop = np.searchsorted(self._shown, [self._shown, self._shown + 1])
        is_held = (stop - first > 1) & ((stop - first) * self.step <= FINGERPRINT.min_seconds)
        return np.where(is_held, (first + stop - 1) // 2, np.arange(len(first))) if is_held.mean() > 0.5 else None

    @cached_property
    def _shown(self) -> NDArray[np.intp]:
        """The frame on show at each tick."""
        ticks = np.arange(max(1, round(self.span.duration / self.step)))
        return np.searchsorted(self.frame_times, self.span.start + (ticks + 0.5) * self.step) - 1

    def thumbnails(self, times: Sequence[float]) -> NDArray[np.float32]:
        return self.track[[min(self.tick_at(time), len(self.track) - 1) for time in times]]

    def tick_at(self, time: float) -> int:
        return min(max(0, round((time - self.span.start) / self.step)), len(self.track))

    def time_at(self, tick: float) -> float:
        """The exact start of the frame that begins at a tick, if one does."""
        time = self.span.start + tick * self.step
        nearest = float(self.frame_edges[np.abs(self.frame_edges - time).argmin()])
        return nearest if abs(nearest - time) < 2 * self.step or not self.span.start < time < self.span.end else time

    def frames_in(self, span: Span) -> range:
        """The numbers, in the whole video, of the frames on show."""
        first, last = np.searchsorted(self.frame_times, (span.start + 1e-6, span.end - 1e-4)).clip(1).tolist()
        return range(self.first_frame + first - 1, self.first_frame + last)


def _clear_cells(frames: tracks.MotionTrack) -> NDArray[np.float32]:
    """What stays the same while the rest of the picture changes from shot to shot lies over the footage."""
    change = frames[:: 1 + len(frames) // 100].std(axis=0, dtype=np.float32) / tracks.STEPS_PER_GREY
    usual = np.median(change[change >= np.quantile(change, 7 / 8) / 7])  # of the cells that are no borders
    if usual <= FINGERPRINT.shot_change:
        return np.ones(change.shape, np.float32)
    return np.asarray((change / (usual * FINGERPRINT.overlay_change) - 1).clip(0, 1))


def _keyframe(message: media_pb2.Keyframe) -> Keyframe:
    descriptors = vectors.view(b"".join(view.vector for view in message.views), DIMENSIONS)
    views = tuple(View(Box.of(view.region), view.quarter_turns) for view in message.views)
    return Keyframe(message.time, message.shot, message.jpeg, descriptors, views)


def _sound(chunk: media_pb2.Chunk) -> tracks.SoundTrack:
    """A chunk's sound, filled up with silence so that the next one's starts on time."""
    rows = round((chunk.end - chunk.start) * tracks.SOUND_RATE)
    sound = tracks.unpack_sound(chunk.sound_track)[:rows]
    return np.concatenate([sound, np.zeros((rows - len(sound), tracks.SOUND_BANDS), np.int16)])
