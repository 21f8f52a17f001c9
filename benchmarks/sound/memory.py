"""A library of sound tracks in memory, searched as the index searches its own."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from benchmarks.sound.distractors import distractor
from clipmatch.v1 import video_pb2
from clipmatch_services.common import sound
from clipmatch_services.common.tracks import SOUND_RATE, SoundTrack
from clipmatch_services.index.sounds.postings import Postings, SoundQuery
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.retrieve.sound import SoundCandidate, SoundReading, TimeMap
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.spans import Span

DISTRACTOR_SECONDS = 200


class MemorySounds:
    """Distractors are named by their numbers, and made again when they are read."""

    def __init__(self, tracks: dict[str, SoundTrack], distractor_hours: float = 0) -> None:
        self._tracks, real = tracks, np.concatenate(list(tracks.values()))
        self._distractor = lru_cache(16)(partial(distractor, real, seconds=DISTRACTOR_SECONDS))
        self._names = [*tracks, *map(str, range(round(distractor_hours * 3600 / DISTRACTOR_SECONDS)))]
        codes = [sound.encode(self._track(name)) for name in self._names]
        self._firsts = np.cumsum([0, *map(len, codes)])
        self._postings = Postings(np.concatenate(codes))

    def similar_sounds(
        self, window: SoundWindow, hurry: bool = False, second_look: bool = False
    ) -> tuple[list[SoundCandidate], int]:
        query, found = SoundQuery(sound.rhythm(window.sound), self._firsts[-1], second_look), []
        for places in self._postings.find(query):
            for row, position, speed, significance in zip(*(column.tolist() for column in places), strict=True):
                owner = np.searchsorted(self._firsts, position, "right") - 1
                time = ((position - self._firsts[owner]) * sound.CODE_ROWS + 0.5) / SOUND_RATE
                line = TimeMap(window.times[row], time, speed)
                found.append(SoundCandidate(self._content(self._names[owner]), line, significance))
        return sorted(found, key=lambda each: -each.significance), 0

    def read_sounds(self, places: Sequence[tuple[Content, Span]]) -> Iterator[SoundReading]:
        return (partial(self._read, content.id, span) for content, span in places)

    def _read(self, name: str, span: Span) -> SoundWindow:
        first = round(span.start * SOUND_RATE)
        return window_of(self._track(name)[first : round(span.end * SOUND_RATE)], first / SOUND_RATE)

    def _track(self, name: str) -> SoundTrack:
        return self._tracks[name] if name in self._tracks else self._distractor(int(name))

    def _content(self, name: str) -> Content:
        seconds = len(self._tracks[name]) / SOUND_RATE if name in self._tracks else DISTRACTOR_SECONDS
        return Content(name, [video_pb2.Video(entry={"name": name}, summary={"duration": seconds})])


def window_of(track: SoundTrack, start: float = 0) -> SoundWindow:
    return SoundWindow(Span(start, start + len(track) / SOUND_RATE), start, track)
