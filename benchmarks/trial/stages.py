"""What each stage of the matcher is worth: python -m benchmarks.trial.stages WORK TRIAL

Prints the paper's exact-clip table, with and without verification, and the time that pruning by MM saves. WORK is a
folder for fingerprints.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.trial.score import Row, score_search
from benchmarks.verifier.record import windows_of
from benchmarks.verifier.trials import Trial
from clipmatch_services.matching import graph
from clipmatch_services.matching.config import SEARCH, Settings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.examiner import Examiner
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.model import stored_models
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.reference import Reference
from clipmatch_services.matching.retrieve.candidates import Candidate, retrieve, similar_keyframes, split_at_gaps
from clipmatch_services.matching.spans import Span, hull

# The paper's exact clips are spots and their editions, unedited in the picture.
FAMILIES = {"spot", "exact", "reordered", "cutdown", "absent"}
FIRST_PASS = replace(SEARCH, second_look=False)
THRESHOLDS = 0.5, 0.6, 0.7, 0.8, 0.9

Method = Callable[[FingerprintWindow, Reference, Settings], Iterator[Row]]


def row_of(video: str, place: Span, score: float) -> Row:
    return {"video": video, "start": place.start, "end": place.end, "score": score}


def counted(query: FingerprintWindow, reference: Reference, settings: Settings) -> Iterator[tuple[Candidate, float]]:
    """The paper's baseline: a candidate counts if half the query has something similar in it, in any order."""
    informative = [keyframe for keyframe in query.keyframes if keyframe.views]
    for whole in similar_keyframes(informative, reference, settings.retrieve):
        for found in split_at_gaps(whole, settings.retrieve):
            if (share := len(found.best_edges) / len(informative)) >= settings.retrieve.matched_share:
                yield found, share


def by_counting(query: FingerprintWindow, reference: Reference, settings: Settings) -> Iterator[Row]:
    for found, share in counted(query, reference, settings):
        yield row_of(found.content.id, Span(found.span.start, found.span.end + 1), share)


def by_counting_and_verifying(query: FingerprintWindow, reference: Reference, settings: Settings) -> Iterator[Row]:
    """Each candidate that has verified footage is one result, from the first of that footage to the last."""
    for found, share in counted(query, reference, settings):
        examination = Examiner(reference, settings, stored_models(), StageCounts()).begin(query)
        examination.examine([found])
        if examination.verified:
            yield row_of(found.content.id, hull([segment.ref for segment in examination.verified]), share)


def by_graph(query: FingerprintWindow, reference: Reference, settings: Settings) -> Iterator[Row]:
    """The paper's method: MM, OM and DP on the similarity of keyframes alone."""
    times = [keyframe.time for keyframe in query.keyframes if keyframe.views]
    for found in retrieve(query.keyframes, reference, settings.retrieve, StageCounts()):
        query_times, ref_times, similarities = found.edge_table
        places, columns = np.unique(ref_times, return_inverse=True)
        weights = np.zeros((len(times), len(places)))
        weights[np.searchsorted(times, query_times), columns] = similarities
        if graph.maximum_matching_size(weights > 0) >= settings.retrieve.matched_share * len(times):
            paired = [column for _, column in graph.optimal_matching(weights)]
            score = graph.clip_similarity(weights[:, min(paired) : max(paired) + 1], settings.assemble).score
            yield row_of(found.content.id, Span(places[min(paired)], places[max(paired)] + 1), score)


def by_matcher(query: FingerprintWindow, reference: Reference, settings: Settings, work: Counter) -> Iterator[Row]:
    matcher = Matcher(reference, settings)
    for found in matcher.search([query]):
        yield row_of(found.segments[0].content.id, found.ref, found.score)
    work.update(candidates=matcher.counts.entered["mm"], aligned=matcher.counts.entered["proof"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("trial", type=Path)
    args = parser.parse_args()
    threadpool_limits(1)
    trial = Trial(args.trial, args.work / "fingerprints")
    truth = {name: query for name, query in trial.truth["search"].items() if query["family"] in FAMILIES}
    queries = {name: windows_of(trial, f"queries/{name}")[0] for name in truth}

    def measured(method: Method, **retrieval: float) -> Row:
        settings, started = replace(FIRST_PASS, retrieve=replace(FIRST_PASS.retrieve, **retrieval)), time.process_time()
        rows = [{"query": name, **row} for name in truth for row in method(queries[name], trial.reference, settings)]
        scores = score_search(truth, rows) | {"cpu_seconds": round(time.process_time() - started, 1)}
        return {key: scores[key] for key in ("occurrences", "errors", "precision", "recall", "cpu_seconds")}

    figures = {"counting_with_verification": measured(by_counting_and_verifying)}
    for name, method in {"counting": by_counting, "mm_om_dp_without_verification": by_graph}.items():
        rows = [measured(method, edge_threshold=threshold) | {"threshold": threshold} for threshold in THRESHOLDS]
        figures[name] = {"as_in_the_paper": rows[0], "at_its_best": min(rows, key=lambda row: row["errors"])}
    for name, share in {"matcher": FIRST_PASS.retrieve.matched_share, "matcher_without_mm": 0}.items():
        work = Counter()  # both runs try every candidate that they keep, so that MM is all that differs
        limits = {"max_failures": 10**6, "max_chance_failures": 10**6}
        figures[name] = measured(partial(by_matcher, work=work), matched_share=share, **limits) | work
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
