"""Divides a line at every cut of either side, and says which of the pieces show the same footage."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.align.signals import Signals
from clipmatch_services.matching.align.temporal import TimeMap
from clipmatch_services.matching.transform import Floats

_MIN_LIKENESS = 0.2  # captions and crops take a true copy down to about twice this
_SLIPS = np.array([0, -1, 1, -3, 3])  # ticks

Ticks = NDArray[np.intp]


@dataclass(frozen=True)
class SubSegment:
    """Ticks of the query with no cut between them on either side."""

    ticks: range
    inner: Ticks  # those whose motion is measured within the piece
    appearance: float
    plain: bool
    correlation: float = 0.0
    activity: float = 0.0  # of the quieter side
    one_sided: bool = False  # one side moves and the other does not
    slip: int = 0  # it agrees clearly better this many ticks further on in the video


class FrameMap:
    """Each tick of the query, and the video's tick that a line gives it."""

    def __init__(self, line: TimeMap, query: Signals, ref: Signals) -> None:
        self.line, self.query, self.ref = line, query, ref
        self.paired = line.ref_ticks(np.arange(len(query))).clip(0, len(ref) - 1)
        self._appearance = np.einsum("tc,tc->t", query.look, ref.look[self.paired])

    def pieces(self, query_cuts: Ticks, ref_cuts: Ticks) -> list[SubSegment]:
        """Each side's cuts are laid on the other, so the two need not agree about them."""
        inside = self.line.inside(len(self.query), len(self.ref))
        if not len(inside):
            return []
        laid = np.searchsorted(self.paired, np.concatenate([ref_cuts, self.ref.jumps]))
        edges = np.concatenate([query_cuts, self.query.jumps, laid, [0, len(self.query)]])
        spans = pairwise(np.unique(edges.clip(inside[0], inside[-1] + 1)).tolist())
        return [half for span in spans for half in self._at_a_missed_cut(self._piece(range(*span)))]

    def _piece(self, ticks: range) -> SubSegment:
        query, ref = self.query, self.ref
        inner = np.arange(ticks.start + query.reach, ticks.stop - query.reach)
        appearance, middle = float(self._appearance[ticks.start : ticks.stop].mean()), ticks[len(ticks) // 2]
        plain = appearance < 0.8 and query.is_plain(middle) and ref.is_plain(int(self.paired[middle]))
        if len(inner) < 2 or (appearance < _MIN_LIKENESS and not plain):
            return SubSegment(ticks, inner[:0], appearance, plain)
        paired, own = self.paired[inner], query.motion[inner]
        correlation = ratio(*cell_sums(own, ref.motion[paired]))
        activity = float(np.minimum(query.activity[inner], ref.activity[paired]).mean())
        some = slice(None, None, 1 + len(inner) // 8)
        least, most = sorted(map(_usual_change, (query.change[inner[some]], ref.change[paired[some]])))
        slip = 0
        if 0.4 < correlation < 0.95 and activity > 0.7 and len(inner) >= 4 * query.reach:
            fits = [float(np.vdot(own, ref.motion[(paired + by).clip(0, len(ref) - 1)])) for by in _SLIPS]
            slip = int(_SLIPS[np.argmax(fits)]) if max(fits) - fits[0] > 0.12 * len(inner) else 0
        return SubSegment(ticks, inner, appearance, plain, correlation, activity, most > 5 * least + 0.5, slip)

    def _at_a_missed_cut(self, piece: SubSegment) -> list[SubSegment]:
        """Divides a piece that agrees plainly up to a point and not beyond: in fast motion, cuts go unseen."""
        reach = self.query.reach
        if not 0.3 < piece.correlation < 0.9 or piece.activity < 0.8 or len(piece.inner) < 7 * reach:
            return [piece]
        own, theirs = self.query.motion[piece.inner], self.ref.motion[self.paired[piece.inner]]
        totals = np.cumsum(np.einsum("tc,tc->t", own, theirs))
        counts = np.arange(2 * reach + 1, len(totals) - 2 * reach)
        before, after = totals[counts - 1] / counts, (totals[-1] - totals[counts - 1]) / (len(totals) - counts)
        best = int((np.abs(before - after) * np.sqrt(counts * (len(totals) - counts))).argmax())
        if max(before[best], after[best]) < 0.88 or abs(before[best] - after[best]) < 0.35:
            return [piece]
        # Motion is spoilt for `reach` ticks on the good side of the cut.
        cut = int(piece.inner[counts[best]]) + (reach if before[best] > after[best] else -reach)
        return [self._piece(range(piece.ticks.start, cut)), self._piece(range(cut, piece.ticks.stop))]


def agreeing(pieces: list[SubSegment]) -> Iterator[list[SubSegment]]:
    """Rows of pieces that show the same footage, each judged by the standard that the best of them set."""

    def moves_alike(piece: SubSegment) -> bool:
        return piece.correlation >= 0.25 + 0.3 / (1 + len(piece.inner) / 8) and piece.appearance >= _MIN_LIKENESS

    sure = [piece for piece in pieces if moves_alike(piece)]
    weights = [len(piece.inner) * piece.correlation**8 for piece in sure]
    appearance = float(np.average([piece.appearance for piece in sure], weights=weights)) if sure else 0.9
    correlation = float(np.average([piece.correlation for piece in sure], weights=weights)) if sure else 0.0

    def agrees(piece: SubSegment) -> bool:
        if piece.slip:
            return False
        if moves_alike(piece) and (piece.appearance >= 0.6 * appearance or piece.correlation >= 0.8 * correlation):
            return True
        # What moves clearly on both sides has to move alike; what does not is judged by its look.
        expected = 0.5 * correlation * max(0.0, 2 * piece.activity - 1) * min(1.0, len(piece.inner) / 8)
        contradicts = piece.one_sided or (expected > 0.1 and piece.correlation < expected)
        return not contradicts and (piece.plain or piece.appearance >= max(0.35, 0.7 * appearance))

    def holds_up(piece: SubSegment) -> bool:
        """Slowly changing footage agrees a little at any offset, but less well than the true pieces do."""
        if piece.plain or piece.appearance >= 0.95 * appearance:
            return True
        if piece.activity < 0.3 and piece.appearance >= 0.8 * appearance:
            return True
        return piece.correlation >= max(0.4, 0.75 * correlation * min(1.0, piece.activity + 0.15))

    for agreed, group in groupby(pieces, agrees):
        row = list(group)
        if agreed and (firm := [index for index, piece in enumerate(row) if holds_up(piece)]):
            yield row[firm[0] : firm[-1] + 1]


def cell_sums(query: Floats, ref: Floats) -> tuple[Floats, Floats]:
    """For each cell, how far the two moved together and how far they could have.

    A cell under a caption or a logo does not move on one side, so it counts neither for nor against.
    """
    energies = np.einsum("tc,tc->c", query, query) * np.einsum("tc,tc->c", ref, ref)
    return np.einsum("tc,tc->c", query, ref), np.sqrt(energies)


def ratio(together: Floats, possible: Floats) -> float:
    return float(together.sum() / (possible.sum() + 1e-6))


def _usual_change(changes: Floats) -> float:
    """Of the median cell at the median moment, which neither a ticker nor a dissolve at one end decides."""
    cells = np.sort(np.abs(changes.reshape(len(changes), -1)), axis=1)
    return float(np.sort(cells[:, cells.shape[1] // 2])[len(cells) // 2])
