"""Weighs a row of agreeing pieces: how surely the two sides show the same footage there."""

import math
from dataclasses import dataclass

import numpy as np

from clipmatch_services.matching.align.subsegments import FrameMap, SubSegment, agreeing, cell_sums, ratio
from clipmatch_services.matching.transform import Floats

_RIVAL_SECONDS = (-1.0, -0.5, 0.5, 1.0)
_FREEDOM_ROWS = 64
_CELLS_A_PLACE = 12  # neighbouring cells move together
_BAND_SHARE = 0.25  # of the picture's height: what a ticker may fill


@dataclass(frozen=True)
class AlignedRun:
    """Pieces in a row that agree, and the evidence of all of them."""

    pieces: list[SubSegment]
    correlation: float
    lead: float  # over the best other offset nearby
    spread: float  # the correlation without the band of the picture that helps it most
    appearance: float
    seconds: float
    activity: float
    retimed: bool
    freedom: float  # about how many independent numbers the correlation rests on

    @property
    def significance(self) -> float:
        """How many standard deviations the correlation lies above chance."""
        return _fisher(self.correlation) * math.sqrt(self.freedom)

    @property
    def ticks(self) -> range:
        return range(self.pieces[0].ticks.start, self.pieces[-1].ticks.stop)

    def similarity(self, ticks: range) -> float:
        """The correlation of the motion there; to the extent that there is none, the likeness of the pictures."""
        total = 0.0
        for piece in self.pieces:
            if (shared := min(ticks.stop, piece.ticks.stop) - max(ticks.start, piece.ticks.start)) > 0:
                look = max(piece.appearance, piece.correlation, piece.plain)
                total += shared * (piece.activity * piece.correlation + (1 - piece.activity) * look)
        return min(1.0, max(0.01, total / len(ticks)))


def weigh(pieces: list[SubSegment], frame_map: FrameMap) -> list[AlignedRun]:
    return [_run(row, frame_map) for row in agreeing(pieces)]


def _run(pieces: list[SubSegment], frame_map: FrameMap) -> AlignedRun:
    query, ref = frame_map.query, frame_map.ref
    appearance = float(
        np.average([piece.appearance for piece in pieces], weights=[len(piece.ticks) for piece in pieces])
    )
    inner = np.concatenate([piece.inner for piece in pieces])
    columns = frame_map.paired[inner]
    own, theirs = query.motion[inner], ref.motion[columns]
    together, possible = cell_sums(own, theirs)
    correlation = ratio(together, possible)
    rivals = []
    for seconds in _RIVAL_SECONDS:
        shifted = columns + round(seconds / ref.step)
        kept = (shifted >= 0) & (shifted < len(ref))
        rivals.append(ratio(*cell_sums(own[kept], ref.motion[shifted[kept]])))
    rows = query.cells.shape[1]
    band = np.ones(max(1, round(_BAND_SHARE * rows)))
    outside = [sums.sum() - np.convolve(sums.reshape(rows, -1).sum(axis=1), band) for sums in (together, possible)]
    spread = float((outside[0] / (outside[1] + 0.1 * possible.sum() + 1e-6)).min())
    return AlignedRun(
        pieces=pieces,
        correlation=correlation,
        lead=_fisher(correlation) - _fisher(max(rivals)),
        spread=spread,
        appearance=appearance,
        seconds=sum(len(piece.ticks) for piece in pieces) * query.step,
        activity=sum(piece.activity * len(piece.inner) for piece in pieces) / max(1, len(inner)),
        retimed=abs(frame_map.line.slope * ref.step / query.step - 1) > 0.01,
        freedom=_freedom(own, theirs),
    )


def _freedom(query: Floats, ref: Floats) -> float:
    """Independent moments times independent places: smooth, steady or local motion agrees by chance more easily."""
    stride = -(-len(query) // _FREEDOM_ROWS) or 1
    query, ref = query[::stride], ref[::stride]
    energy = float(np.vdot(query, query) * np.vdot(ref, ref))
    if energy < 1e-6:
        return 0.0
    moments = energy / max(float(np.vdot(query @ query.T.copy(), ref @ ref.T.copy())), energy / len(query))
    cells = np.einsum("tc,tc->c", query, query) * np.einsum("tc,tc->c", ref, ref)
    places = float(np.sqrt(cells).sum() ** 2 / cells.sum()) / _CELLS_A_PLACE
    return moments * places


def _fisher(correlation: float) -> float:
    """A scale on which 0.99 is as far above 0.97 as 0.6 is above 0.3."""
    return math.atanh(0.98 * correlation)
