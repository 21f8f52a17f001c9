"""How many of a trial's occurrences a skim would never decode, with each query put on its own.

python -m benchmarks.skim_recall TRIAL --cache FOLDER

The library is sampled at two gaps, and each query gets the narrowest that is at least its own, so the test is harder
than real use. An occurrence counts as decoded if the chosen ranges hold enough of it to be reported, since the rest is
then decoded too. Faint ranges count only if no clear one holds an occurrence.
"""

import argparse
import json
import math
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.trial.fingerprints import describe, fingerprint_of, models
from benchmarks.trial.memory_reference import MemoryReference
from clipmatch.errors import PreconditionError
from clipmatch.files import MAX_SPEED_UP
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch.v1.skim_pb2 import Excerpt
from clipmatch_services.features import servicer as features
from clipmatch_services.matching.skim.ranges import Comparison, LikelyRange
from clipmatch_services.matching.spans import Span, union
from clipmatch_services.matching.windows import Windows
from clipmatch_services.segmentation.fingerprint import fingerprint

GAPS = (3.2, 6.4)


def sampled(library: Path, gap: float) -> tuple[MemoryReference, dict[str, float]]:
    """The samples, and the length of each file that is not decoded whole instead."""
    found = {}
    for path in sorted(library.iterdir()):
        with suppress(PreconditionError):
            found[path.name] = list(fingerprint(path, SegmentOptions(excerpt=Excerpt(sample_gap=gap))))
            for part in found[path.name][1:-1]:
                features.describe(part.chunk.keyframes, *models(), as_query=False)
    return MemoryReference(found), {name: parts[-1].summary.duration for name, parts in found.items()}


def compared(parts: list, samples: MemoryReference | None) -> Comparison:
    comparison = Comparison(samples, describe)
    for window in Windows(parts, Span(0, math.inf)):
        comparison.add(window)
    return comparison


def decoded_seconds(ranges: list[LikelyRange], video: str, within: Span) -> float:
    return sum(max(span.overlap(within), 0) for span in union(each.span for each in ranges if each.content.id == video))


def holds(ranges: list[LikelyRange], place: dict, shortest: float) -> bool:
    span = Span(place["start"], place["end"])
    return decoded_seconds(ranges, place["video"], span) >= min(shortest, 0.9 * span.duration)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="for the queries' fingerprints")
    options = parser.parse_args()
    libraries = {gap: sampled(options.trial / "library", gap) for gap in GAPS}
    counts, missed, shares = Counter(), [], []
    for name, query in json.loads((options.trial / "truth.json").read_text())["search"].items():
        if not (places := query["occurrences"]):
            continue
        parts = fingerprint_of(options.trial / "queries" / name, True, options.cache)
        shortest = compared(parts, None).shortest_result(by_shot=False)
        samples, lengths = libraries[next(gap for gap in GAPS if gap >= shortest / MAX_SPEED_UP - 1e-6)]
        skimmed = [place for place in places if place["video"] in lengths and shortest / MAX_SPEED_UP >= GAPS[0] / 2]
        counts.update(occurrences=len(places), skimmed=len(skimmed))
        if skimmed:
            ranges = list(compared(parts, samples).ranges(by_shot=False))
            clear = [each for each in ranges if not each.is_faint]
            ranges = clear if any(holds(clear, place, shortest) for place in skimmed) else ranges
            missed += [f"{name}: {query['family']}" for place in skimmed if not holds(ranges, place, shortest)]
            shares.append(
                sum(decoded_seconds(ranges, one, Span(0, math.inf)) for one in lengths) / sum(lengths.values())
            )
    print(json.dumps(counts | Counter(missed=len(missed))), f"decoded {sum(shares) / len(shares):.1%}", missed)


if __name__ == "__main__":
    main()
