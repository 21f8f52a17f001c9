"""A part of a sound track, unpacked for matching. It may be the query's or a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1 import media_pb2
from clipmatch_services.common import tracks
from clipmatch_services.common.sound import Features, decibels, features, informative_rows
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_RATE
from clipmatch_services.matching.spans import Span


@dataclass(frozen=True)
class SoundWindow:
    span: Span
    sound_start: float
    sound: tracks.SoundTrack
    first_frame: int = 0
    frame_times: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, chunks: Sequence[media_pb2.Chunk], within: Span) -> Self | None:
        """The part of consecutive chunks that lies within a span, unless that is nothing."""
        if not chunks:
            return None
        start = chunks[0].start
        track = np.zeros((round((chunks[-1].end - start) * SOUND_RATE), tracks.SOUND_BANDS), np.int16)
        for chunk in chunks:
            rows = track[round((chunk.start - start) * SOUND_RATE) :]
            stored = tracks.unpack_sound(chunk.sound_track)[: len(rows)]
            rows[: len(stored)] = stored
        window = cls.within(Span(max(start, within.start), min(chunks[-1].end, within.end)), start, track)
        times = np.concatenate([chunk.frame_times for chunk in chunks])
        return replace(window, first_frame=chunks[0].first_frame, frame_times=times) if window else None

    @classmethod
    def within(cls, span: Span, start: float, track: tracks.SoundTrack) -> Self | None:
        """A span of a track that begins at `start`."""
        first, stop = (max(round((time - start) * SOUND_RATE), 0) for time in span)
        return cls(span, start + first / SOUND_RATE, rows) if len(rows := track[first:stop]) else None

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """The middle of each row."""
        return self.sound_start + (np.arange(len(self.sound)) + 0.5) / SOUND_RATE

    @cached_property
    def levels(self) -> Features:
        return decibels(self.sound)

    @cached_property
    def informative(self) -> NDArray[np.bool_]:
        return informative_rows(self.levels)

    @cached_property
    def features(self) -> Features:
        """For each row, the slow feature of every band and then the fast one."""
        scales = SOUND.rhythm_rows, SOUND.detail_rows
        return np.hstack([features(self.levels, self.informative, blurs) for blurs in scales])

    @property
    def is_matchable(self) -> bool:
        return bool(self.informative.sum() >= SOUND.min_seconds * SOUND_RATE)

    @property
    def cuts(self) -> NDArray[np.float64]:
        """Sound has no shots."""
        return np.zeros(0)

    def blank_shots(self) -> list[Span]:
        """The stretches of silence, tone or hum."""
        return [self.span_of(rows) for rows in runs(~self.informative)]

    def lowered(self, bands: float) -> Self:
        return replace(self, sound=np.rint(lowered(self.sound.astype(np.float32), bands)).astype(np.int16))

    def span_of(self, rows: slice) -> Span:
        start, end = (self.sound_start + row / SOUND_RATE for row in (rows.start, rows.stop))
        return Span(start if rows.start else self.span.start, end if rows.stop < len(self.sound) else self.span.end)

    def frames_in(self, span: Span) -> range:
        """The numbers, in the whole video, of the frames on show. A sound file has only a frame 0."""
        first, last = np.searchsorted(self.frame_times, np.add(span, (0.5 / SOUND_RATE, -0.5 / SOUND_RATE))).clip(1)
        return range(self.first_frame + int(first) - 1, self.first_frame + int(last))


def lowered(values: Features, bands: float) -> Features:
    """Values for each band, as they would be at a pitch that is so many bands lower."""
    if not bands:
        return values
    each = np.arange(tracks.SOUND_BANDS)
    weights = (1 - np.abs(each[:, None] - (each + bands).clip(0, each[-1]))).clip(0)
    return np.asarray(values @ weights, np.float32)


def runs(rows: NDArray[np.bool_]) -> list[slice]:
    edges = np.flatnonzero(np.diff(rows, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
