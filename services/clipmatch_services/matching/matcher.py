"""Find, match, prove: the way from a query's footage to its occurrences or its sources."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from clipmatch_services.matching import candidates, occurrences
from clipmatch_services.matching.attempts import Attempts
from clipmatch_services.matching.candidates import Candidate
from clipmatch_services.matching.completion import completed, surroundings
from clipmatch_services.matching.consolidation import consolidated
from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Framing
from clipmatch_services.matching.gathering import gather
from clipmatch_services.matching.inspection import inspect
from clipmatch_services.matching.leftovers import leftovers
from clipmatch_services.matching.library import Content, Library
from clipmatch_services.matching.occurrences import Occurrence
from clipmatch_services.matching.outline import Outline
from clipmatch_services.matching.proof import Prover
from clipmatch_services.matching.rules import Rules
from clipmatch_services.matching.sources import Source, choose_sources
from clipmatch_services.matching.spans import hull
from clipmatch_services.matching.stretch import Stretch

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
        outline = Outline()
        for window in windows:
            stretches += self.stretches(window)
            outline.add(window)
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

    def stretches(self, window: Footage) -> list[Stretch]:
        """All that can be proven of one window."""
        survivors = self._survivors(window)
        found = list(self._prove_all(window, survivors))
        if self._rules.tries_leftovers:
            kept = [candidate for candidate, _ in survivors]
            found += list(leftovers(window, found, kept, self._likely() or Framing(), self._library, self._rules))
        return list(filter(None, map(self._without_itself, found)))

    def _prove_all(self, window: Footage, survivors: list[tuple[Candidate, int]]) -> Iterator[Stretch]:
        places = [(candidate.content, candidate.span.widened(self._rules.margin_seconds)) for candidate, _ in survivors]
        attempts = Attempts(self._rules)
        for (candidate, required), read in zip(survivors, self._library.read(places), strict=True):
            if not attempts.is_worth_trying(candidate):
                continue
            found = self._prove(window, candidate, video, required) if (video := read()) else []
            proven = [stretch for stretch in found if stretch.is_proven]
            attempts.record(candidate, proven)
            self.tally.count("proof", 1, bool(proven))
            for stretch in proven:
                self._framings[stretch.framing] += stretch.weight
            yield from found

    def _likely(self) -> Framing | None:
        return max(self._framings, key=self._framings.__getitem__, default=None)

    def _prove(self, window: Footage, candidate: Candidate, video: Footage, required: int) -> list[Stretch]:
        """By motion; and only if that comes to something, with the surroundings, the pictures and the sound."""
        rules, query = self._rules, window.part(candidate.query_span.widened(self._rules.margin_seconds))
        found = Prover(query, video, rules).prove(candidate, self._likely(), required)
        if not any(stretch.is_provable for stretch in found):
            return found
        around = surroundings(found, window, rules)
        [read] = self._library.read([(candidate.content, hull([video.span, *around]))], pictures=True)
        if not (pictured := read()):
            return []
        if around:
            found = completed(found, window, pictured, rules, (window.span, pictured.span) != (query.span, video.span))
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
