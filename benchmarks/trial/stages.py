"""What each stage of the matcher is worth: python -m benchmarks.trial.stages TRIAL [--library FOLDER]

Prints the paper's exact-clip table beside plain shot counting, the time that pruning by MM saves, and the time of all
that follows decoding for the trial's unedited clips of about 15 s.
"""

import json
import math
import statistics
import time
from collections import Counter
from dataclasses import replace

import grpc
from threadpoolctl import threadpool_limits

from benchmarks.trial.run import parse_arguments, serving
from benchmarks.trial.score import Row, score_search
from clipmatch.v1 import features_pb2, features_pb2_grpc, index_pb2_grpc, matching_pb2, matching_pb2_grpc
from clipmatch.v1.match_pb2 import MatchOptions
from clipmatch.v1.media_pb2 import Part
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.pipeline import Matcher
from clipmatch_services.matching.remote_reference import RemoteReference
from clipmatch_services.matching.retrieve import candidates
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.windows import Windows
from clipmatch_services.segmentation.fingerprint import fingerprint

# The paper's exact clips are spots and their editions, unedited in the picture.
FAMILIES = {"spot", "exact", "reordered", "cutdown", "absent"}
THRESHOLDS = 0.5, 0.6, 0.7, 0.8, 0.9


def described(channel: grpc.Channel, parts: list[Part]) -> list[Part]:
    requests = (features_pb2.DescribeRequest(part=part, as_query=True) for part in parts)
    return [response.part for response in features_pb2_grpc.FeaturesServiceStub(channel).Describe(requests)]


def after_decoding_ms(channel: grpc.Channel, parts: list[Part]) -> float:
    """Describing and then matching, with neither overlapping the other or the decoder."""
    started = time.perf_counter()
    requests = [matching_pb2.FindMatchesRequest(part=part) for part in described(channel, parts)]
    first = matching_pb2.FindMatchesRequest(options=MatchOptions())
    list(matching_pb2_grpc.MatchingServiceStub(channel).FindMatches(iter([first, *requests])))
    return 1000 * (time.perf_counter() - started)


def by_counting(query: FingerprintWindow, library: RemoteReference, threshold: float) -> list[Row]:
    """The paper's baseline: a candidate counts if half the query has something similar in it, in any order."""
    settings, rows = replace(Settings(), edge_threshold=threshold), []
    voting = [keyframe for keyframe in query.keyframes if keyframe.views]
    for whole in candidates.similar_keyframes(voting, library, settings):
        for found in candidates.split_at_gaps(whole, settings):
            if (share := len(found.best_edges) / len(voting)) >= settings.matched_share:
                name = found.content.videos[0].entry.name
                rows.append({"video": name, "start": found.span.start, "end": found.span.end + 1, "score": share})
    return rows


def by_matching(
    queries: dict[str, list[FingerprintWindow]], library: RemoteReference, settings: Settings
) -> tuple[list[Row], Row]:
    rows, proofs, started = [], Counter(), time.process_time()
    for name, windows in queries.items():
        matcher = Matcher(library, settings)
        for found in matcher.search(windows):
            video = found.segments[0].content.videos[0].entry.name
            rows.append({"query": name, "video": video, **found.ref._asdict(), "score": found.score})
        proofs += matcher.tally.entered
    return rows, {
        "candidates": proofs["mm"],
        "kept": proofs["proof"],
        "cpu_seconds": round(time.process_time() - started, 1),
    }


def main() -> None:
    arguments = parse_arguments(__doc__)
    threadpool_limits(1)
    truth = json.loads((arguments.trial / "truth.json").read_text())["search"]
    truth = {name: query for name, query in truth.items() if query["family"] in FAMILIES}

    def table_row(rows: list[Row]) -> Row:
        scores = score_search(truth, rows)
        return {key: scores[key] for key in ("occurrences", "errors", "precision", "recall")}

    with serving(arguments.trial, arguments.library) as (server, _), grpc.insecure_channel(server.address) as channel:
        library = RemoteReference(index_pb2_grpc.IndexServiceStub(channel), MatchOptions(), descriptor_version())
        parts = {name: list(fingerprint(arguments.trial / "queries" / name, SegmentOptions())) for name in truth}
        queries = {name: list(Windows(described(channel, parts[name]), Span(0, math.inf))) for name in truth}
        counted = {
            threshold: table_row(
                [{"query": name, **row} for name in truth for row in by_counting(queries[name][0], library, threshold)]
            )
            for threshold in THRESHOLDS
        }
        best = min(counted, key=lambda threshold: counted[threshold]["errors"])
        # Both runs try every candidate that they keep, so that MM is all that differs.
        thorough = replace(Settings(), faint_failures=10**9, slight_failures=10**9)
        pruned, with_mm = by_matching(queries, library, thorough)
        unpruned, without_mm = by_matching(queries, library, replace(thorough, matched_share=0))
        places = [
            {(row["query"], row["video"], row["start"], row["end"]) for row in rows} for rows in (pruned, unpruned)
        ]
        unedited = [name for name in truth if truth[name]["family"] in ("exact", "spot")]
        about_15_s = [parts[name] for name in unedited if 13 <= parts[name][-1].summary.duration <= 17]
        waits = [statistics.median(after_decoding_ms(channel, clip) for _ in range(5)) for clip in about_15_s]
    figures = {
        "shot_counting": {"at_0.5": counted[0.5], f"at_its_best_{best}": counted[best]},
        "with_mm": table_row(pruned) | with_mm,
        "without_mm": table_row(unpruned) | without_mm,
        "results_that_differ": len(places[0] ^ places[1]),
        "after_decoding_ms": {
            "clips": len(waits),
            "median": round(statistics.median(waits)),
            "worst": round(max(waits)),
        },
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
