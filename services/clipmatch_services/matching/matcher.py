"""Find, match, prove: the way from a query's footage to its occurrences or its sources."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from clipmatch_services.matching import candidates, occurrences
from clipmatch_services.matching.candidates import Candidate
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Framing
from clipmatch_services.matching.gathering import Outline, gather
from clipmatch_services.matching.inspection import inspect
from clipmatch_services.matching.library import Content, Library
from clipmatch_services.matching.occurrences import Occurrence
from clipmatch_services.matching.proof import Prover
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.sightings import Overlay
from clipmatch_services.matching.sources import Source, choose_sources
from clipmatch_services.matching.spans import Span, gaps, hull, union
from clipmatch_services.matching.stretch import Proof, Stretch, consolidated

STAGES = ("gap_rule", "mm", "proof", "om", "dp")


@dataclass
class Tally:
    """How many candidates entered and left each stage."""

    entered: Counter[str] = field(default_factory=Counter)
    left: Counter[str] = field(default_factory=Counter)
    voting_keyframes: int = 0

    def count(self, stage: str, entered: int, left: int) -> None:
        self.entered[stage] += entered
        self.left[stage] += left


class Matcher:
    """Matches one query, which comes as windows that overlap, so that its length does not matter."""

    def __init__(self, library: Library, rules: Rules, own_name: str = "") -> None:
        """`own_name` is the library video that the query is taken from, if it is."""
        self._library, self._rules, self._own_name = library, rules, own_name
        self._framings: defaultdict[Framing, float] = defaultdict(float)  # by the weight of what each has proven
        self.tally = Tally()

    def search(self, windows: Iterable[Footage]) -> list[Occurrence]:
        """Every occurrence, best first."""
        stretches: list[Stretch] = []
        spans, cuts, blank = [], set(), set()
        for window in windows:
            stretches += self.stretches(window)
            spans.append(window.span)
            cuts.update(window.cuts.tolist())
            blank.update(window.blank_shots())
        if not stretches:
            return []
        outline = Outline(Span(spans[0].start, spans[-1].end), sorted(cuts), union(blank))
        groups = list(gather(consolidated(stretches), outline, self._rules))
        found = [occurrences.score(group, outline, self._rules) for group in groups]
        self.tally.count("om", len(groups), len(found))
        self.tally.count("dp", len(found), len(found))
        return sorted(found, key=lambda occurrence: -occurrence.score)

    def trace(self, windows: Iterable[Footage]) -> Iterator[Source]:
        """The source of each stretch, in order, each as soon as no later window can change it."""
        pending: list[Stretch] = []
        reported = 0.0
        for window in windows:
            for source in choose_sources(pending):
                if reported <= source.stretch.query.middle and source.stretch.query.end <= window.span.start:
                    reported = source.stretch.query.end
                    yield source
            pending = consolidated([*(s for s in pending if s.query.end > reported), *self.stretches(window)])
        yield from (source for source in choose_sources(pending) if reported <= source.stretch.query.middle)

    def stretches(self, window: Footage) -> Iterator[Stretch]:
        """All that can be proven of one window."""
        survivors = self._survivors(window)
        places = [(candidate.content, candidate.span.widened(self._rules.margin_seconds)) for candidate, _ in survivors]
        failures: Counter[float] = Counter()
        for (candidate, required), read in zip(survivors, self._library.read(places), strict=True):
            faint = candidate.best_edges[0].similarity < self._rules.faint_similarity
            times = [edge.query_time for edge in candidate.best_edges]
            hopeless = faint and median(failures[time] for time in times) >= self._rules.faint_failures
            found = self._prove(window, candidate, video, required) if not hopeless and (video := read()) else []
            proven = [stretch for stretch in found if stretch.proof != Proof.NONE]
            self.tally.count("proof", 1, bool(proven))
            for stretch in proven:
                self._framings[stretch.framing] += stretch.weight
            if faint and not proven:
                failures.update(times)
            yield from filter(None, map(self._without_itself, found))

    def _prove(self, window: Footage, candidate: Candidate, video: Footage, required: int) -> list[Stretch]:
        rules, query = self._rules, window.part(candidate.query_span.widened(self._rules.margin_seconds))
        likely = max(self._framings, key=self._framings.__getitem__, default=None)
        found = Prover(query, video, rules).prove(candidate, likely, required)
        if not any(stretch.proof != Proof.NONE or stretch.agreement_needed <= 1 for stretch in found):
            return found
        # The rest of the query may lie nearby, in shots whose keyframes were not found.
        moving = [stretch for stretch in found if stretch.proof == Proof.MOTION]
        unexplained = sum(gap.duration for gap in gaps(window.span, [one.query for one in moving]))
        reach = min(rules.bridge_seconds, 3 * unexplained) if moving else 0
        place = hull([video.span, *(stretch.video.widened(reach) for stretch in moving)])
        [read] = self._library.read([(candidate.content, place)], pictures=True)
        if not (pictured := read()):
            return []
        if reach:
            main = max(moving, key=lambda stretch: stretch.weight)
            overlay = Overlay(window, pictured, candidate.content, main.framing, rules)
            if (pictured.span, window.span) != (video.span, query.span):
                rates = np.array([1.0 if abs(main.speed - 1) < 0.01 else 1 / main.speed])
                found = consolidated(found + [sighting.stretch for sighting in overlay.sightings(rates)])
            moving = sorted((one for one in found if one.proof == Proof.MOTION), key=lambda stretch: -stretch.weight)
            unfound = gaps(window.span, [stretch.query for stretch in moving])
            found = consolidated(found + list(overlay.adjoining(moving, unfound) if moving else []))
        return list(inspect(found, window, pictured))

    def _without_itself(self, stretch: Stretch) -> Stretch | None:
        if not self._own_name or stretch.query.overlap(stretch.video) <= 0:
            return stretch
        others = [video for video in stretch.content.videos if video.entry.name != self._own_name]
        return replace(stretch, content=Content(stretch.content.id, others)) if others else None

    def _survivors(self, window: Footage) -> list[tuple[Candidate, int]]:
        """The candidates that MM keeps, the most promising first, each with the matching size that it had to reach."""
        voting = [keyframe for keyframe in window.keyframes if len(keyframe.vectors)]
        self.tally.voting_keyframes += len(voting)
        survivors = []
        for whole in candidates.similar_keyframes(voting, self._library, self._rules):
            split = [part for one in candidates.split_at_gaps(whole, self._rules) for part in candidates.in_parts(one)]
            required = candidates.required_matches(len(voting), whole, self._rules)
            kept = [(one, required) for one in split if one.pairs_at_least(required)]
            self.tally.count("gap_rule", len(whole.edges), len(split))
            self.tally.count("mm", len(split), len(kept))
            survivors += kept
        return sorted(survivors, key=lambda survivor: -survivor[0].strength)
