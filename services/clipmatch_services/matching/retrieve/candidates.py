"""From similar keyframes to the candidates worth proving: the paper's gap rule, and its pruning by MM."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import Keyframe, View
from clipmatch_services.matching.graph import maximum_matching_size
from clipmatch_services.matching.reference import Content, Neighbour, Reference
from clipmatch_services.matching.spans import Span

_CHANCE_SIMILARITY = 0.45
_WIDENING = 8
_LONGEST_SECONDS = 60.0  # a longer candidate, such as airings back to back, is proved in parts
_SAME_OFFSET_SECONDS = 2.0


class Edge(NamedTuple):
    """A keyframe of the query, and a similar one in the library."""

    query_time: float
    time: float
    shot: int
    similarity: float
    query_view: View
    region: Box  # of the view in the library


@dataclass(frozen=True)
class Candidate:
    content: Content
    edges: list[Edge]  # by time in the video

    @property
    def span(self) -> Span:
        return Span(self.edges[0].time, self.edges[-1].time)

    @property
    def query_span(self) -> Span:
        return Span(min(edge.query_time for edge in self.edges), max(edge.query_time for edge in self.edges))

    @cached_property
    def best_edges(self) -> list[Edge]:
        """The strongest edge of each query keyframe, strongest first."""
        best = {edge.query_time: edge for edge in sorted(self.edges, key=lambda edge: edge.similarity)}
        return sorted(best.values(), key=lambda edge: -edge.similarity)

    @property
    def strength(self) -> float:
        """By how much its keyframes are more alike than chance makes them."""
        return sum((edge.similarity - _CHANCE_SIMILARITY) ** 2 for edge in self.best_edges)

    def pairs_at_least(self, required: int) -> bool:
        """MM's test. Counting the edges first spares most candidates the graph."""
        return len(self.edges) >= required and (required <= 1 or self.matching_size() >= required)

    def matching_size(self) -> int:
        rows = np.unique([edge.query_time for edge in self.edges], return_inverse=True)[1]
        columns = np.unique([edge.time for edge in self.edges], return_inverse=True)[1]
        graph = np.zeros((rows.max() + 1, columns.max() + 1), bool)
        graph[rows, columns] = True
        return maximum_matching_size(graph)


def similar_keyframes(keyframes: Sequence[Keyframe], library: Reference, settings: Settings) -> list[Candidate]:
    """Every edge above the threshold, as one candidate for each content."""
    views = [(keyframe.time, view) for keyframe in keyframes for view in keyframe.views]
    if not views:
        return []
    scale = 0.5 / (1 - settings.cosine_at_half)
    floor = 1 - (1 - settings.edge_threshold) / scale
    contents: dict[str, Content] = {}
    edges: defaultdict[str, dict[tuple[float, float], Edge]] = defaultdict(dict)
    for vector, hit in sorted(_widened(keyframes, library, floor, settings), key=lambda pair: pair[1].cosine):
        query_time, view = views[vector]
        similarity = min(1.0, 1 - (1 - hit.cosine) * scale)
        contents[hit.content.id] = hit.content
        edges[hit.content.id][hit.time, query_time] = Edge(query_time, hit.time, hit.shot, similarity, view, hit.region)
    return [Candidate(contents[key], [found[pair] for pair in sorted(found)]) for key, found in edges.items()]


def _widened(
    keyframes: Sequence[Keyframe], library: Reference, floor: float, settings: Settings
) -> Iterator[tuple[int, Neighbour]]:
    """Asks again for longer lists until the similarity falls off: a spot may have aired thousands of times."""
    vectors = np.concatenate([keyframe.vectors for keyframe in keyframes])
    pending, count = list(range(len(vectors))), settings.neighbours
    while pending:
        lists: defaultdict[int, list[Neighbour]] = defaultdict(list)
        for hit in library.nearest(vectors[pending], count, floor):
            lists[pending[hit.vector]].append(hit)
        pending = []
        for vector, hits in lists.items():
            weakest = min(hit.cosine for hit in hits)
            if count <= len(hits) and count < settings.most_neighbours and weakest > floor + settings.clear_margin:
                pending.append(vector)
            else:
                yield from ((vector, hit) for hit in hits)
        count = min(count * _WIDENING, settings.most_neighbours)


def split_at_gaps(whole: Candidate, settings: Settings) -> Iterator[Candidate]:
    """The gap rule, with bridges over what an edit or a missed keyframe leaves out."""
    groups = [[whole.edges[0]]]
    for edge in whole.edges[1:]:
        last = groups[-1][-1]
        if edge.shot - last.shot > settings.shot_gap or edge.time - last.time > settings.gap_seconds:
            groups.append([])
        groups[-1].append(edge)
    bridged = groups[:1]
    for group in groups[1:]:
        if _belong_together(bridged[-1], group, settings):
            bridged[-1] = bridged[-1] + group
        else:
            bridged.append(group)
    return (Candidate(whole.content, edges) for edges in bridged)


def _belong_together(before: list[Edge], after: list[Edge], settings: Settings) -> bool:
    """Whether two groups are near, and share a time offset or show different parts of the query."""
    if after[0].time - before[-1].time > settings.bridge_seconds:
        return False
    offsets = [edge.time - edge.query_time for edge in (before[-1], after[0])]
    seen, new = ({edge.query_time for edge in edges} for edges in (before, after))
    return abs(offsets[0] - offsets[1]) <= _SAME_OFFSET_SECONDS or len(seen & new) <= min(len(seen), len(new)) / 2


def required_matches(query_keyframes: int, candidate: Candidate, settings: Settings) -> int:
    """The paper's ceil(n / 2), where n counts only keyframes that can vote, on the shorter side."""
    summary = candidate.content.videos[0].summary
    surely_in_video = max(summary.shots, ceil(summary.duration / 3))
    return max(1, ceil(settings.matched_share * min(query_keyframes, surely_in_video, settings.counted_keyframes)))


def in_parts(candidate: Candidate) -> Iterator[Candidate]:
    parts = ceil((candidate.span.duration + 1e-3) / _LONGEST_SECONDS)
    groups: defaultdict[int, list[Edge]] = defaultdict(list)
    start, duration = candidate.span.start, candidate.span.duration + 1e-3
    for edge in candidate.edges:
        groups[int((edge.time - start) / duration * parts)].append(edge)
    return (Candidate(candidate.content, edges) for edges in groups.values())
