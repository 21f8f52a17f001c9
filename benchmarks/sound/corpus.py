"""The library on which the sound models are fitted, and the truth about each place in it."""

from enum import IntEnum, auto

import numpy as np
from scipy.signal import fftconvolve

from benchmarks.sound.broadcasts import Airing, broadcast
from benchmarks.sound.edits import Piece, held_part, track_of
from clipmatch_services.matching.retrieve.sound import TimeMap
from clipmatch_services.matching.spans import Span
from clipmatch_services.segmentation.decode.audio import SAMPLE_RATE, Samples

TOLERANCE = 0.15  # seconds, for a line to be the true one
MIN_IDENTICAL_CORRELATION = 0.9
_ON_AIR = " on air"


class Relation(IntEnum):
    """Of a place in the library to what a query plays."""

    COPY = auto()  # it is the query's own passage
    AIRING = auto()  # it is that passage in a broadcast
    IDENTICAL = auto()  # another passage with the same waveform, as sequenced music has, so neither right nor wrong
    REPEAT = auto()  # any other passage of the same source
    STRANGER = auto()


class Corpus:
    """It holds the first part of each source, and a broadcast that airs a passage of that."""

    def __init__(self, sources: dict[str, Samples], speech: Samples) -> None:
        self.sources, self.tracks, self._airings, rng = sources, {}, {}, np.random.default_rng(0)
        for name, samples in sources.items():
            aired, self._airings[name + _ON_AIR] = broadcast(held_part(samples), speech, rng)
            self.tracks |= {name: track_of(held_part(samples)), name + _ON_AIR: track_of(aired)}

    @staticmethod
    def source_of(name: str) -> str:
        return name.removesuffix(_ON_AIR)

    def is_on_its_place(self, piece: Piece, line: TimeMap, name: str) -> bool:
        is_near = abs(line.ref_span(piece.query).middle - piece.ref.middle) < TOLERANCE
        return piece.is_held and piece.source == self.source_of(name) and is_near

    def relation(self, piece: Piece, span: Span, line: TimeMap, name: str) -> Relation:
        """Of the place on which a line lays a span of the query, in which `piece` plays."""
        if piece.source != self.source_of(name):
            return Relation.STRANGER
        begun = [each for each in self._airings.get(name, ()) if each.start <= line.ref_span(span).middle]
        line = line._replace(time=line.time - max(begun, default=Airing(0, 0)).shift)
        if self.is_on_its_place(piece, line, name):
            return Relation.AIRING if begun else Relation.COPY
        played = TimeMap(piece.query.start, piece.ref.start, piece.ref.duration / piece.query.duration).ref_span(span)
        alike = _waveform_correlation(self.sources[piece.source], played, line.ref_span(span).start)
        return Relation.IDENTICAL if alike >= MIN_IDENTICAL_CORRELATION else Relation.REPEAT


def _waveform_correlation(samples: Samples, span: Span, other_start: float) -> float:
    """At the best offset within the tolerance. Differences of samples are compared, or the bass alone would decide."""

    def part(start: float, seconds: float) -> np.ndarray:
        return np.diff(samples[max(round(start * SAMPLE_RATE), 0) :][: round(seconds * SAMPLE_RATE)])

    first, second = part(span.start, span.duration), part(other_start - TOLERANCE / 2, span.duration + TOLERANCE)
    if not 0 < len(first) <= len(second):
        return 0
    energies = (first @ first) * (second @ second) * len(first) / len(second)
    return float(fftconvolve(second, first[::-1], "valid").max() / np.sqrt(energies + 1e-12))
