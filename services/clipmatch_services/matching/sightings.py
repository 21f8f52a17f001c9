"""Follows the lines along which a query and a video agree under one framing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching import verdict
from clipmatch_services.matching.alignment import Line, Proposals, sharpen
from clipmatch_services.matching.evidence import Run, weigh
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Framing
from clipmatch_services.matching.library import Content
from clipmatch_services.matching.pieces import Pairing
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.signals import Signals, on_one_grid
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.stretch import SLACK, Proof, ShotPair, Stretch

PLAINLY_THE_SAME = 0.85  # a correlation that no other framing or offset would improve on

_MOST_MISSES = 2  # proposals in a row that come to nothing
_MOST_LINES = 8  # from one proposal
_SHORTEST_SECONDS = 0.2


@dataclass(frozen=True)
class Sighting:
    framing: Framing
    line: Line
    run: Run
    stretch: Stretch


class Overlay:
    """A query laid over a video."""

    def __init__(self, query: Footage, video: Footage, content: Content, framing: Framing, rules: Rules) -> None:
        self._query, self._video, self._content, self._framing, self._rules = query, video, content, framing, rules
        clear = framing.clear(query.clear, video.clear)
        own, theirs = on_one_grid(framing, query.track, video.track, clear)
        self._signals = Signals(own, query.step), Signals(theirs, video.step)
        self._slowed = [replace(side, pace=0.5) for side in self._signals]
        self._cuts = [np.array([side.tick_at(cut) for cut in side.cuts], np.intp) for side in (query, video)]

    def sightings(self, rates: NDArray[np.float64]) -> Iterator[Sighting]:
        """Takes the best line, rules it out, and repeats."""
        proposals, misses = Proposals(*self._signals, rates), 0
        explained = np.zeros(len(self._query.track), bool)
        while misses < _MOST_MISSES and (proposal := proposals.best()):
            rough, ticks = proposal
            found = self.follow(rough, ticks)
            yield from found
            proven = [sighting for sighting in found if sighting.stretch.moves_alike]
            if not proven and explained[ticks].mean() > 0.7:
                proposals.exclude(ticks, rough, math.inf)  # its best other place is no match, so it has none
                continue
            proposals.exclude(ticks, rough, 1 / self._video.step)
            misses = 0 if proven else misses + 1
            for run, line in ((sighting.run, sighting.line) for sighting in proven):
                if run.correlation >= PLAINLY_THE_SAME or run.lead >= 3 * self._rules.least_lead:
                    explained[run.ticks] = True
                    # Another airing cannot begin before this one is over.
                    proposals.exclude(run.ticks, line, 0.8 * len(run.ticks) * line.slope)

    def adjoining(self, known: Sequence[Stretch], gaps: Sequence[Span]) -> Iterator[Stretch]:
        """Shots in the query's gaps that the video shows right before or after known footage.

        Their place is their proof, so this finds shots too brief or too still to be found alone.
        """
        query, video = self._signals
        slope = query.step / video.step / known[0].speed
        breaks = np.union1d(self._cuts[0], query.jumps)
        shots: list[range] = []
        for start, stop in ([self._query.tick_at(time) for time in gap] for gap in gaps):
            edges = [start, *breaks[(breaks > start) & (breaks < stop)].tolist(), stop]
            shots += (range(*pair) for pair in pairwise(edges) if pair[1] > pair[0])
        starts, ends = ({self._video.tick_at(one.video[edge]) for one in known} for edge in (0, 1))
        openings = [(tick, True) for tick in ends - starts] + [(tick, False) for tick in starts - ends]
        while openings and shots:
            tick, after = openings.pop()
            lines = [Line(tick - slope * (shot.start if after else shot.stop), slope) for shot in shots]
            likeness, shot, line = max(zip(map(self._likeness, lines, shots), shots, lines, strict=True), key=_first)
            if likeness < 0.9 * max(stretch.similarity for stretch in known):
                continue
            pairing = Pairing(line, query, video)
            for run in weigh(pairing.pieces(*self._cuts), pairing):
                if (shot[0] if after else shot[-1]) in run.ticks and verdict.fits_its_place(run):
                    yield self._stretch(line, run, Proof.PLACE)
                    shots = [other for other in shots if other[len(other) // 2] not in run.ticks]
                    openings.append((round(line.at(run.ticks.stop if after else run.ticks.start)), after))

    def _likeness(self, line: Line, ticks: range) -> float:
        query, video = self._signals
        paired = line.video_ticks(np.asarray(ticks)).clip(0, len(video) - 1)
        return float(np.vdot(query.look[ticks], video.look[paired])) / len(ticks)

    def follow(self, rough: Line, ticks: range) -> list[Sighting]:
        """The runs on the best line near a rough one, and on lines beside it where an edit trimmed a few frames."""
        sightings: list[Sighting] = []
        leads = [(rough, ticks)]
        tried: list[Line] = []
        signals = self._signals_at(rough.slope * self._video.step / self._query.step)
        while leads and len(tried) < _MOST_LINES:
            line = sharpen(*leads.pop(), *signals)
            if line in tried:
                continue
            tried.append(line)
            pairing = Pairing(line, *signals)
            pieces = pairing.pieces(*self._cuts)
            runs = weigh(pieces, pairing)
            leads += (
                (line._replace(offset=line.offset + p.slip), p.ticks) for p in pieces if p.slip and p.correlation > 0.5
            )
            longest = max((run.ticks for run in runs), key=len, default=ticks)
            if (
                len(tried) == 1
                and any(run.correlation > 0.35 for run in runs)
                and not 0.8 < len(longest) / len(ticks) < 1.2
            ):
                leads.append((line, longest))
            for run in runs:
                if run.seconds >= _SHORTEST_SECONDS or len(run.ticks) == len(self._query.track):
                    proof = Proof.MOTION if verdict.moves_alike(run, self._rules) else Proof.NONE
                    sightings.append(Sighting(self._framing, line, run, self._stretch(line, run, proof)))
        return sightings

    def _signals_at(self, rate: float) -> tuple[Signals, Signals]:
        if 0.7 < rate < 1.4:
            return self._signals
        return (self._slowed[0], self._signals[1]) if rate < 1 else (self._signals[0], self._slowed[1])

    def _stretch(self, line: Line, run: Run, proof: Proof) -> Stretch:
        query, video = self._query, self._video
        own, theirs = self._cuts
        cuts = np.concatenate([own, np.rint((theirs - line.offset) / line.slope).astype(np.intp)])
        edges, least = [run.ticks.start], SLACK / query.step
        for cut in np.sort(cuts).tolist():
            if cut - edges[-1] >= least and run.ticks.stop - cut >= least:
                edges.append(cut)
        pairs = [
            ShotPair(
                Span(query.time_at(start), query.time_at(end)),
                Span(video.time_at(line.at(start)), video.time_at(max(line.at(end), line.at(start) + 1))),
                run.similarity(range(start, end)),
            )
            for start, end in pairwise([*edges, run.ticks.stop])
        ]
        return Stretch(
            content=self._content,
            pairs=pairs,
            frames=video.frames_in(Span(pairs[0].video.start, pairs[-1].video.end)),
            shot=video.shot_at(pairs[0].video.middle) if len(pairs) == 1 else None,
            speed=query.step / (line.slope * video.step),
            framing=self._framing,
            proof=proof,
            still=proof != Proof.MOTION and verdict.is_still(run),
            agreement_needed=verdict.agreement_needed(run, self._rules),
            nearby_cuts=frozenset(video.cuts.tolist()),
        )


def _first(choice: tuple[float, range, Line]) -> float:
    return choice[0]
