"""Concept queries over one collection or several. An expression holds within a video, so each is asked by itself."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from clipmatch.v1 import concepts_pb2 as pb
from clipmatch.v1.concepts_pb2_grpc import ConceptIndexServiceStub
from clipmatch.v1.descriptions_pb2 import Line
from clipmatch_services.common.shards import Shards, addressed

_RANGE_BYTES = 16  # two 64-bit floats
_PAGE_BYTES = 1 << 20
_PAGE_CONCEPTS = 256


class _Run(NamedTuple):
    """Some ranges of one video, packed."""

    video: str
    collection: str
    times: bytes
    lines: list[tuple[int, Line]]  # each with the position of its range in the run


def find_ranges(shards: Shards, request: pb.FindRangesRequest) -> Iterator[pb.FindRangesResponse]:
    index = ConceptIndexServiceStub(shards.channel)
    if not shards.are_several:
        for page in index.FindRanges(request):
            page.collections.extend(shards.names * len(page.videos))
            yield page
        return
    answers = shards.each(lambda shard: list(index.FindRanges(addressed(request, shard))))
    firsts = [pages[0] for pages in answers.values()]
    total = sum(first.total for first in firsts)
    yield pb.FindRangesResponse(total=total, unknown=_unknown_to_all(firsts), incomplete=shards.incomplete())
    runs = heapq.merge(*map(_runs, answers, answers.values()), key=lambda run: (run.video, run.collection))
    yield from _pages(runs, request.limit or total)


def list_concepts(shards: Shards, request: pb.ListConceptsRequest) -> Iterator[pb.ListConceptsResponse]:
    index = ConceptIndexServiceStub(shards.channel)
    if not shards.are_several:
        yield from index.ListConcepts(request)
        return
    limit, request.limit = request.limit or None, 0  # what is common in all may be the commonest in none
    answers = shards.each(lambda shard: list(index.ListConcepts(addressed(request, shard))))
    shards.require_all()
    videos, ranges = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for concept in (concept for pages in answers.values() for page in pages for concept in page.concepts):
        videos[concept.source, concept.name] += concept.videos
        ranges[concept.source, concept.name] += concept.ranges
    concepts = [
        pb.Concept(source=key[0], name=key[1], videos=videos[key], ranges=ranges[key])
        for key in sorted(videos, key=lambda key: (-videos[key], -ranges[key], key))[:limit]
    ]
    for first in range(0, len(concepts), _PAGE_CONCEPTS):
        yield pb.ListConceptsResponse(concepts=concepts[first : first + _PAGE_CONCEPTS])


def _unknown_to_all(firsts: Sequence[pb.FindRangesResponse]) -> Iterator[pb.UnknownConcept]:
    for term in firsts[0].unknown:
        alike = [each for first in firsts for each in first.unknown if each.start == term.start]
        if len(alike) == len(firsts):
            suggestions = Counter(word for each in alike for word in each.suggestions)
            best = suggestions.most_common(max(len(each.suggestions) for each in alike))
            yield pb.UnknownConcept(start=term.start, end=term.end, suggestions=[word for word, _ in best])


def _runs(collection: str, pages: Iterable[pb.FindRangesResponse]) -> Iterator[_Run]:
    for page in pages:
        times, bounds = page.times, accumulate((count * _RANGE_BYTES for count in page.counts), initial=0)
        owners = list(page.line_ranges)
        for video, (start, end) in zip(page.videos, pairwise(bounds), strict=True):
            first, stop = (bisect_left(owners, edge // _RANGE_BYTES) for edge in (start, end))
            lines = [(owners[at] - start // _RANGE_BYTES, page.lines[at]) for at in range(first, stop)]
            yield _Run(video, collection, times[start:end], lines)


def _pages(runs: Iterable[_Run], limit: int) -> Iterator[pb.FindRangesResponse]:
    page: list[_Run] = []
    size = 0
    for run in runs:
        if not (times := run.times[: limit * _RANGE_BYTES]):
            break
        limit -= len(times) // _RANGE_BYTES
        lines = [(at, line) for at, line in run.lines if at < len(times) // _RANGE_BYTES]
        page.append(run._replace(times=times, lines=lines))
        size += sum(line.ByteSize() for _, line in lines)
        if (size := size + len(times) + len(run.video)) >= _PAGE_BYTES:
            yield _page(page)
            page, size = [], 0
    if page:
        yield _page(page)


def _page(runs: Sequence[_Run]) -> pb.FindRangesResponse:
    videos, collections, times, _ = zip(*runs, strict=True)
    counts = [len(each) // _RANGE_BYTES for each in times]
    page = pb.FindRangesResponse(videos=videos, collections=collections, counts=counts, times=b"".join(times))
    for run, first in zip(runs, accumulate(counts, initial=0), strict=False):
        page.line_ranges.extend(first + at for at, _ in run.lines)
        page.lines.extend(line for _, line in run.lines)
    return page
