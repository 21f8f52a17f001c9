"""The concepts of a fingerprint: its objects, the facts of its shots, its silences and its subtitles."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import pyarrow as pa

from clipmatch.v1.media_pb2 import Chunk
from clipmatch_services.common.vocabulary import MOTIONS, SILENT, TRANSITIONS
from clipmatch_services.index.concepts.postings import CONCEPTS, WHOLE, Line, Postings, subtitle
from clipmatch_services.index.storage.spool import RowSpool

MIN_SILENCE_SECONDS = 1.0  # seconds; a pause between words is shorter


class _Shot(NamedTuple):
    start: float
    end: float
    facts: list[str]


class _Detection(NamedTuple):
    time: float
    terms: tuple[str, ...]


class ConceptSpool(RowSpool):
    """A row holds a term's ranges in the whole content, so none is made until the last chunk has come."""

    def __init__(self) -> None:
        super().__init__(CONCEPTS)
        self._duration = 0.0
        self._shots: list[_Shot] = []
        self._detections: defaultdict[int, list[_Detection]] = defaultdict(list)  # by shot
        self._silences: list[list[float]] = []
        self._cues: defaultdict[int, list[Line]] = defaultdict(list)  # by track

    def add(self, chunks: Sequence[Chunk]) -> None:
        for chunk in chunks:
            self._duration = chunk.end
            for shot in chunk.shots:
                facts = filter(None, (MOTIONS.get(shot.motion), TRANSITIONS.get(shot.transition)))
                self._shots.append(_Shot(shot.start, shot.end, list(facts)))
            for keyframe in chunk.keyframes:
                self._detections[keyframe.shot].append(_Detection(keyframe.time, tuple(keyframe.concepts)))
            for cue in chunk.cues:
                self._cues[cue.track].append(subtitle(cue.start, cue.end, cue.text))
            for silence in chunk.silences:
                if self._silences and self._silences[-1][1] == silence.start:
                    self._silences[-1][1] = silence.end
                else:
                    self._silences.append([silence.start, silence.end])

    def batches(self) -> Iterator[pa.RecordBatch]:
        postings = Postings(self._duration)
        postings.add(WHOLE, 0, self._duration)
        for number, shot in enumerate(self._shots):
            for fact in shot.facts:
                postings.add(fact, shot.start, shot.end)
            for term, start, end in _seen(shot, self._detections[number]):
                postings.add(term, start, end)
        for start, end in self._silences:
            if end - start >= min(MIN_SILENCE_SECONDS, self._duration):
                postings.add(SILENT, start, end)
        for cues in self._cues.values():
            postings.add_speech(cues)
        yield postings.rows()


def _seen(shot: _Shot, detections: Sequence[_Detection]) -> Iterator[tuple[str, float, float]]:
    """A keyframe stands for the part of its shot that is nearer to it than to another."""
    edges = [shot.start, *((a.time + b.time) / 2 for a, b in pairwise(detections)), shot.end]
    for term in {term for detection in detections for term in detection.terms}:
        first = 0
        for is_seen, run in groupby(term in detection.terms for detection in detections):
            stop = first + len(list(run))
            if is_seen:
                yield term, edges[first], edges[stop]
            first = stop
