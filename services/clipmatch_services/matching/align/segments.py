"""Turns the hypotheses that alignment keeps into segments: exact times and frames, and their evidence."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.hypotheses import AlignmentHypothesis, best_of
from clipmatch_services.matching.config import ALIGN, FINGERPRINT, RetrieveSettings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.retrieve.candidates import Candidate
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import Span, hull

_JUST = 1e-9  # ticks before a jump, where a time map still gives the end of the piece before it


def segments_of(
    hypotheses: Iterable[AlignmentHypothesis], candidate: Candidate, ref: FingerprintWindow
) -> list[MatchedSegment]:
    """`ref` is the reference's window, played forwards."""
    placed = (one if one.run.is_distinct else one.aligner.slid(one) for one in best_of(hypotheses))
    return [_with_retrieval_evidence(_segment(one, candidate, ref), candidate) for one in best_of(placed)]


def _segment(hypothesis: AlignmentHypothesis, candidate: Candidate, ref: FingerprintWindow) -> MatchedSegment:
    aligner, run = hypothesis.aligner, hypothesis.run
    query, time_map = aligner.query, run.frame_map.time_map

    def ref_time(position: float) -> float:
        return ref.time_at(len(ref.track) - position if aligner.backwards else position)

    edges, shortest = [run.ticks.start, *run.jumps, run.ticks.stop], FINGERPRINT.edge_tolerance / query.step
    for cut in np.sort(run.frame_map.cuts).tolist():
        if cut in run.ticks and min(abs(cut - edge) for edge in edges) >= shortest:
            edges.append(cut)
    pairs = []
    for start, stop in pairwise(sorted(edges)):
        first, last = time_map.at(start), max(time_map.at(stop - _JUST), time_map.at(start) + 1)
        place = Span(*sorted(map(ref_time, (first, last))))
        if len(query.frame_times) == 1:
            place = ref.frozen_around(place.start)  # an image is there for as long as it shows
        pairs.append(
            ShotPair(Span(query.time_at(start), query.time_at(stop)), place, run.similarity(range(start, stop)))
        )
    span = hull([pairs[0].ref, pairs[-1].ref])
    bends = [position for position, _ in time_map.bends if run.ticks.start < position < run.ticks.stop]
    bends += [position for tick in run.jumps for position in (tick - _JUST, tick)]
    knots = [run.ticks.start, *bends, run.ticks.stop - _JUST] if bends else []
    evidence = run.evidence()
    return MatchedSegment(
        content=candidate.content,
        pairs=pairs,
        frames=ref.frames_in(span),
        shot=ref.shot_at(span.middle) if len(pairs) == 1 else None,
        speed=1 / run.frame_map.rate,
        reversed=aligner.backwards,
        warp=tuple((query.span.start + knot * query.step, ref_time(time_map.at(knot))) for knot in knots),
        jumps=tuple(map(query.time_at, run.jumps)),
        transform=aligner.transform,
        clear=(query.clear, aligner.ref.clear),
        still=not run.is_distinct and run.activity < 1 - ALIGN.most,
        frozen_seconds=aligner.frozen_after(run),
        nearby_cuts=frozenset(ref.cuts.tolist()),
        evidence=evidence._replace(
            retimed=evidence.retimed or (aligner.backwards and not evidence.is_image),
            drifts=bool(aligner.transform.drift),
        ),
    )


def _with_retrieval_evidence(segment: MatchedSegment, candidate: Candidate) -> MatchedSegment:
    query_times, times, similarities = candidate.edge_table
    within = (query_times >= segment.query.start) & (query_times < segment.query.end)
    aligned = within & (np.abs(segment.ref_time(query_times) - times) <= MAX_KEYFRAME_GAP_SECONDS)
    own, best = (float(similarities[kept].max(initial=RetrieveSettings.edge_threshold)) for kept in (aligned, within))
    return replace(segment, evidence=segment.evidence._replace(descriptor=own, descriptor_margin=best - own))
