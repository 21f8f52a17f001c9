"""Weighs a line: where along it the two sides show the same footage, and how surely."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.alignment import Line
from clipmatch_services.matching.framing import Floats
from clipmatch_services.matching.signals import Signals

_RIVAL_SECONDS = (-1.0, -0.5, 0.5, 1.0)
_LEAST_LIKENESS = 0.2  # captions and crops take a true copy down to about twice this
_FREEDOM_ROWS = 64
_CELLS_A_PLACE = 12  # neighbouring cells move together
_BAND_SHARE = 0.25  # of the picture's height: what a ticker may fill


@dataclass(frozen=True)
class Piece:
    """Ticks of the query with no cut between them on either side."""

    ticks: range
    inner: NDArray[np.intp]  # those whose motion is measured within the piece
    correlation: float
    likeness: float
    activity: float  # of the quieter side
    one_sided: bool
    plain: bool


@dataclass(frozen=True)
class Run:
    """Pieces in a row that agree, and the evidence of all of them."""

    pieces: list[Piece]
    correlation: float
    lead: float  # over the best other offset nearby
    spread: float  # the correlation without the band of the picture that helps it most
    likeness: float
    seconds: float
    activity: float
    retimed: bool
    freedom: float  # about how many independent numbers the correlation rests on

    @property
    def significance(self) -> float:
        """How many standard deviations the correlation lies above chance."""
        return _fisher(self.correlation) * self.freedom**0.5

    @property
    def ticks(self) -> range:
        return range(self.pieces[0].ticks.start, self.pieces[-1].ticks.stop)

    def similarity(self, ticks: range) -> float:
        """The correlation of the motion there; to the extent that there is none, the likeness of the pictures."""
        total = 0.0
        for piece in self.pieces:
            if (shared := min(ticks.stop, piece.ticks.stop) - max(ticks.start, piece.ticks.start)) > 0:
                look = max(piece.likeness, piece.correlation, piece.plain)
                total += shared * (piece.activity * piece.correlation + (1 - piece.activity) * look)
        return min(1.0, max(0.01, total / len(ticks)))


def weigh(
    line: Line, query: Signals, video: Signals, query_cuts: NDArray[np.intp], video_cuts: NDArray[np.intp]
) -> list[Run]:
    """The runs along a line. Each side's cuts are laid on the other, so they need not agree."""
    inside = line.inside(len(query), len(video))
    if not len(inside):
        return []
    paired = line.video_ticks(np.arange(len(query))).clip(0, len(video) - 1)
    laid = np.searchsorted(paired, np.concatenate([video_cuts, video.jumps]))
    edges = np.concatenate([query_cuts, query.jumps, laid, [0, len(query)]]).clip(inside[0], inside[-1] + 1)
    likeness = np.einsum("tc,tc->t", query.look, video.look[paired])
    pieces = [_piece(range(a, b), paired, likeness, query, video) for a, b in pairwise(np.unique(edges).tolist())]
    return [_run(agreeing, line, paired, query, video) for agreeing in _agreeing(pieces)]


def _piece(ticks: range, paired: NDArray[np.intp], likeness: Floats, query: Signals, video: Signals) -> Piece:
    inner = np.arange(ticks.start + query.reach, ticks.stop - query.reach)
    alike, middle = float(likeness[ticks.start : ticks.stop].mean()), ticks[len(ticks) // 2]
    plain = alike < 0.8 and query.is_plain(middle) and video.is_plain(int(paired[middle]))
    if len(inner) < 2 or (alike < _LEAST_LIKENESS and not plain):
        return Piece(ticks, inner[:0], 0.0, alike, 0.0, False, plain)
    together, possible = _cell_sums(query.motion[inner], video.motion[paired[inner]])
    activity = float(np.minimum(query.activity[inner], video.activity[paired[inner]]).mean())
    sides = query.change[inner], video.change[paired[inner]]
    changes = [float(np.sort(np.abs(side).sum(axis=0), axis=None)[side[0].size // 2]) / len(inner) for side in sides]
    one_sided = max(changes) > 5 * min(changes) + 0.5
    return Piece(ticks, inner, _ratio(together, possible), alike, activity, one_sided, plain)


def _agreeing(pieces: list[Piece]) -> Iterator[list[Piece]]:
    def moves_alike(piece: Piece) -> bool:
        return piece.correlation >= 0.25 + 0.3 / (1 + len(piece.inner) / 8) and piece.likeness >= _LEAST_LIKENESS

    sure = [piece for piece in pieces if moves_alike(piece)]
    weights = [len(piece.inner) * piece.correlation**8 for piece in sure]
    likeness = float(np.average([piece.likeness for piece in sure], weights=weights)) if sure else 0.9
    correlation = float(np.average([piece.correlation for piece in sure], weights=weights)) if sure else 0.0

    def agrees(piece: Piece) -> bool:
        if moves_alike(piece) and (piece.likeness >= 0.6 * likeness or piece.correlation >= 0.8 * correlation):
            return True
        # What moves clearly on both sides has to move alike; what does not is judged by its look.
        expected = 0.5 * correlation * max(0.0, 2 * piece.activity - 1) * min(1.0, len(piece.inner) / 8)
        contradicts = piece.one_sided or (expected > 0.1 and piece.correlation < expected)
        return not contradicts and (piece.plain or piece.likeness >= max(0.35, 0.7 * likeness))

    def holds_up(piece: Piece) -> bool:
        """Slowly changing footage agrees a little at any offset, but less well than the true pieces do."""
        if piece.plain or piece.likeness >= 0.95 * likeness:
            return True
        if piece.activity < 0.3:
            return piece.likeness >= 0.8 * likeness
        return piece.correlation >= 0.75 * correlation

    for agreed, group in groupby(pieces, agrees):
        row = list(group)
        if agreed and (firm := [index for index, piece in enumerate(row) if holds_up(piece)]):
            yield row[firm[0] : firm[-1] + 1]


def _run(pieces: list[Piece], line: Line, paired: NDArray[np.intp], query: Signals, video: Signals) -> Run:
    likeness = float(np.average([piece.likeness for piece in pieces], weights=[len(piece.ticks) for piece in pieces]))
    inner = np.concatenate([piece.inner for piece in pieces])
    own, columns = query.motion[inner], paired[inner]
    together, possible = _cell_sums(own, video.motion[columns])
    correlation = _ratio(together, possible)
    rivals = []
    for seconds in _RIVAL_SECONDS:
        shifted = columns + round(seconds / video.step)
        kept = (shifted >= 0) & (shifted < len(video))
        rivals.append(_ratio(*_cell_sums(own[kept], video.motion[shifted[kept]])))
    rows = query.cells.shape[1]
    band = np.ones(max(1, round(_BAND_SHARE * rows)))
    outside = [sums.sum() - np.convolve(sums.reshape(rows, -1).sum(axis=1), band) for sums in (together, possible)]
    spread = float((outside[0] / (outside[1] + 0.1 * possible.sum() + 1e-6)).min())
    return Run(
        pieces=pieces,
        correlation=correlation,
        lead=_fisher(correlation) - _fisher(max(rivals)),
        spread=spread,
        likeness=likeness,
        seconds=sum(len(piece.ticks) for piece in pieces) * query.step,
        activity=sum(piece.activity * len(piece.inner) for piece in pieces) / max(1, len(inner)),
        retimed=abs(line.slope * video.step / query.step - 1) > 0.01,
        freedom=_freedom(own, video.motion[columns]),
    )


def _freedom(query: Floats, video: Floats) -> float:
    """Independent moments times independent places: smooth, steady or local motion agrees by chance more easily."""
    stride = -(-len(query) // _FREEDOM_ROWS) or 1
    query, video = query[::stride], video[::stride]
    energy = float(np.vdot(query, query) * np.vdot(video, video))
    if energy < 1e-6:
        return 0.0
    moments = energy / max(float(np.vdot(query @ query.T.copy(), video @ video.T.copy())), energy / len(query))
    cells = np.einsum("tc,tc->c", query, query) * np.einsum("tc,tc->c", video, video)
    places = float(np.sqrt(cells).sum() ** 2 / cells.sum()) / _CELLS_A_PLACE
    return moments * places


def _cell_sums(query: Floats, video: Floats) -> tuple[Floats, Floats]:
    """For each cell, how far the two moved together and how far they could have.

    A cell under a caption or a logo does not move on one side, so it counts neither for nor against.
    """
    energies = np.einsum("tc,tc->c", query, query) * np.einsum("tc,tc->c", video, video)
    return np.einsum("tc,tc->c", query, video), np.sqrt(energies)


def _fisher(correlation: float) -> float:
    """A scale on which 0.99 is as far above 0.97 as 0.6 is above 0.3."""
    return math.atanh(0.98 * correlation)


def _ratio(together: Floats, possible: Floats) -> float:
    return float(together.sum() / (possible.sum() + 1e-6))
