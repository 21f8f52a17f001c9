"""Reports on what `record --held-out --test` wrote: python -m benchmarks.verifier.report WORK [--plot FILE.svg]

It prints each trial's errors film by film, and how often results of each confidence are right.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from scipy.stats import binomtest

from benchmarks.trial.score import Row, overlap
from benchmarks.verifier.trials import main_film
from clipmatch_services.matching.config import VERIFY

EDGES = VERIFY.threshold, 0.9, 0.99, 1 + 1e-9


def judged(record: Row, truth: Row) -> Iterator[tuple[Row, bool]]:
    """Each result of a search, and whether the scorer counts it as right."""
    unclaimed = {name: list(query["occurrences"]) for name, query in truth["search"].items()}
    for row in sorted(record["search"], key=lambda row: -row["score"]):
        left = unclaimed[row["query"]]
        place = next((each for each in left if each["video"] == row["video"] and overlap(each, row) >= 0.5), None)
        if place:
            left.remove(place)
        yield row, bool(place)


def by_film(results: list[tuple[Row, bool]], truth: Row) -> dict[str, str]:
    film = {name: main_film(truth["origins"][f"queries/{name}"]) for name in truth["search"]}
    wanted = Counter(film[name] for name, query in truth["search"].items() for _ in query["occurrences"])
    found, false = (Counter(film[row["query"]] for row, right in results if right == kind) for kind in (True, False))
    return {name: f"{found[name]}/{wanted[name]} found, {false[name]} false" for name in sorted({*film.values()})}


def reliability(results: list[tuple[Row, bool]]) -> Iterator[Row]:
    for low, high in pairwise(EDGES):
        if rows := [(row["confidence"], right) for row, right in results if low <= row["confidence"] < high]:
            right = sum(is_right for _, is_right in rows)
            yield {
                "range": f"{low:g} to {min(high, 1):g}",
                "results": len(rows),
                "mean_confidence": round(sum(confidence for confidence, _ in rows) / len(rows), 4),
                "share_right": round(right / len(rows), 4),
                "interval": [round(end, 4) for end in binomtest(right, len(rows)).proportion_ci()],
            }


def plot(bins: list[Row]) -> str:
    """A reliability diagram from 0.5 to 1, with a 95% interval on each share."""

    def at(confidence: float, share: float) -> tuple[float, float]:
        return round(60 + 640 * (confidence - 0.5), 1), round(340 - 640 * (max(share, 0.5) - 0.5), 1)

    parts = ['<rect width="420" height="390" fill="white"/>']
    parts.append('<path d="M60 20V340H380M60 340L380 20" stroke="#999" fill="none"/>')
    for tick in (0.5, 0.6, 0.7, 0.8, 0.9, 1):
        x, y = at(tick, tick)
        parts.append(f'<text x="{x}" y="358" text-anchor="middle">{tick}</text><text x="30" y="{y + 4}">{tick}</text>')
    for row in bins:
        (x, y), (_, low), (_, high) = (
            at(row["mean_confidence"], share) for share in (row["share_right"], *row["interval"])
        )
        parts.append(f'<path d="M{x} {low}V{high}" stroke="#1560bd"/><circle cx="{x}" cy="{y}" r="4" fill="#1560bd"/>')
        parts.append(f'<text x="{x - 8}" y="{y - 6}" text-anchor="end">{row["results"]:,}</text>')
    parts.append('<text x="220" y="380" text-anchor="middle">Mean confidence (labels count the results)</text>')
    parts.append('<text transform="translate(16 180) rotate(-90)" text-anchor="middle">Share that is right</text>')
    frame = '<svg xmlns="http://www.w3.org/2000/svg" width="420" height="390" font-family="sans-serif" font-size="12">'
    return "\n".join([frame, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    everything, figures = [], {}
    for path in sorted(args.work.glob("*.test.json")):
        record = json.loads(path.read_text())
        truth = json.loads(Path(record["trial"], "truth.json").read_text())
        everything += (results := list(judged(record, truth)))
        figures[record["trial"]] = by_film(results, truth)
    bins = list(reliability(everything))
    print(json.dumps({**figures, "reliability": bins}, indent=1))
    if args.plot:
        args.plot.write_text(plot(bins))


if __name__ == "__main__":
    main()
