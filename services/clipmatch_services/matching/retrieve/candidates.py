"""From similar keyframes to the candidates worth aligning: the paper's gap rule, and its pruning by MM."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching import graph
from clipmatch_services.matching.config import RetrieveSettings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.fingerprint import Keyframe, View
from clipmatch_services.matching.reference import Content, Reference
from clipmatch_services.matching.retrieve.neighbours import neighbour_lists, similarity_of
from clipmatch_services.matching.spans import Span

# Airings in one video are edited alike, so a likeness that is weaker by this much is not worth another transform.
FAR_WEAKER = (1 - RetrieveSettings.high_similarity) / 2


class Edge(NamedTuple):
    """A keyframe of the query, and a similar one in the reference."""

    query_time: float
    time: float
    shot: int
    similarity: float
    query_view: View
    region: Box  # of the reference's view

    @property
    def is_inset(self) -> bool:
        """Whether either view is a small part of its frame."""
        return min(self.query_view.region.area, self.region.area) < 1 / 3


@dataclass(frozen=True)
class Candidate:
    content: Content
    edges: list[Edge]  # by time in the reference
    required: int = 1  # the size of matching that MM asks of it

    @property
    def span(self) -> Span:
        return Span(self.edges[0].time, self.edges[-1].time)

    @property
    def query_span(self) -> Span:
        return Span(min(edge.query_time for edge in self.edges), max(edge.query_time for edge in self.edges))

    @cached_property
    def edge_table(self) -> NDArray[np.float64]:
        """Three rows: the edges' times in the query, their times in the reference, and their similarities."""
        return np.array([(edge.query_time, edge.time, edge.similarity) for edge in self.edges]).T

    @cached_property
    def best_edges(self) -> list[Edge]:
        """The strongest edge of each query keyframe, strongest first."""
        best = {edge.query_time: edge for edge in sorted(self.edges, key=lambda edge: edge.similarity)}
        return sorted(best.values(), key=lambda edge: -edge.similarity)

    @property
    def strength(self) -> float:
        """By how much its keyframes are more alike than an edge needs them to be."""
        return sum((edge.similarity - RetrieveSettings.edge_threshold) ** 2 + 1e-3 for edge in self.best_edges)

    def passes_mm(self) -> bool:
        """Counting the edges first spares most candidates the graph."""
        if len(self.edges) < self.required or self.required <= 1:
            return len(self.edges) >= self.required
        rows, columns = (np.unique(times, return_inverse=True)[1] for times in self.edge_table[:2])
        adjacency = np.zeros((rows.max() + 1, columns.max() + 1), bool)
        adjacency[rows, columns] = True
        return graph.maximum_matching_size(adjacency) >= self.required

    def overlaps(self, other: "Candidate") -> bool:
        sides = (self.span, other.span), (self.query_span, other.query_span)
        return self.content.id == other.content.id and all(own.overlap(theirs) >= 0 for own, theirs in sides)

    def without(self, places: Sequence[Span], explained: Sequence[Span]) -> Self:
        """Less the edges into these places, and the far weaker edges of the parts of the query that they explain."""
        best = {edge.query_time: edge.similarity for edge in self.best_edges}
        floors = {time: best[time] - FAR_WEAKER for time in best if any(span.holds(time) for span in explained)}
        edges = (edge for edge in self.edges if edge.similarity > floors.get(edge.query_time, 0))
        return replace(self, edges=[edge for edge in edges if not any(place.holds(edge.time) for place in places)])


def retrieve(
    keyframes: Sequence[Keyframe], reference: Reference, settings: RetrieveSettings, counts: StageCounts
) -> list[Candidate]:
    """The candidates that MM keeps, the most promising first."""
    informative = [keyframe for keyframe in keyframes if keyframe.views]
    survivors = []
    for whole in similar_keyframes(informative, reference, settings):
        split = [part for one in split_at_gaps(whole, settings) for part in _in_parts(one, settings)]
        kept = [candidate for candidate in split if candidate.passes_mm()]
        counts.count("gap_rule", len(whole.edges), len(split))
        counts.count("mm", len(split), len(kept))
        survivors += kept
    return sorted(survivors, key=lambda candidate: -candidate.strength)


def similar_keyframes(
    keyframes: Sequence[Keyframe], reference: Reference, settings: RetrieveSettings
) -> list[Candidate]:
    """Every edge above the threshold, as one candidate for each content."""
    views = [(keyframe.time, view) for keyframe in keyframes for view in keyframe.views]
    if not views:
        return []
    lists = neighbour_lists(np.concatenate([keyframe.vectors for keyframe in keyframes]), reference, settings)
    contents: dict[str, Content] = {}
    edges: defaultdict[str, dict[tuple[float, float], Edge]] = defaultdict(dict)
    for row, found in sorted(((row, one) for row, each in lists for one in each), key=lambda pair: pair[1].cosine):
        query_time, view = views[row]
        edge = Edge(query_time, found.time, found.shot, similarity_of(found.cosine), view, found.region)
        contents[found.content.id] = found.content
        edges[found.content.id][found.time, query_time] = edge
    return [
        Candidate(content, [edges[key][pair] for pair in sorted(edges[key])], _required(keyframes, content, settings))
        for key, content in contents.items()
    ]


def split_at_gaps(whole: Candidate, settings: RetrieveSettings) -> Iterator[Candidate]:
    """The gap rule, with bridges over what an edit or a missed keyframe leaves out."""
    shots = [edge.shot for edge in whole.edges]
    bridged: list[list[Edge]] = []
    for group in graph.gap_rule(shots, settings.shot_gap, [edge.time for edge in whole.edges], settings.gap_seconds):
        if bridged and _belong_together(bridged[-1], whole.edges[group], settings):
            bridged[-1] += whole.edges[group]
        else:
            bridged.append(whole.edges[group])
    return (replace(whole, edges=edges) for edges in bridged)


def _belong_together(before: list[Edge], after: list[Edge], settings: RetrieveSettings) -> bool:
    """Whether two groups are near, and share a time offset or show different parts of the query."""
    if after[0].time - before[-1].time > settings.bridge_seconds:
        return False
    earlier, later = (edge.time - edge.query_time for edge in (before[-1], after[0]))
    seen, new = ({edge.query_time for edge in edges} for edges in (before, after))
    return abs(earlier - later) < MAX_KEYFRAME_GAP_SECONDS or len(seen & new) <= min(len(seen), len(new)) / 2


def _required(keyframes: Sequence[Keyframe], content: Content, settings: RetrieveSettings) -> int:
    """The paper's ceil(n / 2), where n counts the informative keyframes of the shorter side."""
    summary = content.videos[0].summary
    surely_in_ref = max(summary.shots, ceil(summary.duration / MAX_KEYFRAME_GAP_SECONDS))
    return max(1, ceil(settings.matched_share * min(len(keyframes), surely_in_ref, settings.counted_keyframes)))


def _in_parts(candidate: Candidate, settings: RetrieveSettings) -> Iterator[Candidate]:
    start, duration = candidate.span.start, candidate.span.duration + 1e-3
    parts = ceil(duration / settings.max_candidate_seconds)
    groups: defaultdict[int, list[Edge]] = defaultdict(list)
    for edge in candidate.edges:
        groups[int((edge.time - start) / duration * parts)].append(edge)
    return (replace(candidate, edges=edges) for edges in groups.values())
