"""Runs a trial of benchmarks.trial.make_sound, and prints errors and CPU time: python -m benchmarks.sound.trial TRIAL

Music repeats itself, so only each query's best result is scored. CPU time is that of whole commands. A warm search is
what each further query adds to one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.sound import audfprint
from benchmarks.trial.score import overlap, ranked, score_search

SPEEDS = {"pal": 24 / 25, "tempo": 1 / 1.1}


def timed(command: list) -> tuple[subprocess.CompletedProcess, float]:
    before = os.times()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    after = os.times()
    return done, round(after.children_user + after.children_system - before.children_user - before.children_system, 2)


def scored(trial: Path, results: list[dict]) -> dict:
    truth = json.loads((trial / "truth.json").read_text())["search"]
    best = {row["query"]: row for row in reversed(ranked(results))}
    scores = score_search(truth, list(best.values()))
    found = [
        (row, place, truth[name]["family"])
        for name, row in best.items()
        for place in truth[name]["occurrences"]
        if place["video"] == row["video"] and overlap(place, row) >= 0.5
    ]
    report = {name: scores[name] for name in ("families", "errors", "errors_at_best_threshold")}
    report |= {"found": len(found), "further_results": len(results) - len(best)}
    report["ends_within_0.1_s"] = sum(
        max(abs(row[edge] - place[edge]) for edge in ("start", "end")) <= 0.1 for row, place, _ in found
    )
    report["speed_within_1%"] = sum(
        abs(row.get("differences", {}).get("speed", 1) - SPEEDS.get(family, 1)) <= 0.01 for row, _, family in found
    )
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--audfprint", metavar="PROGRAM", help="run this peer instead")
    parser.add_argument("--library", type=Path, help="add to this library, such as one of distractors, and keep it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if args.audfprint:
            add, search = audfprint.commands(args.audfprint, args.trial, Path(work))
        else:
            clipmatch, library = [sys.executable, "-m", "clipmatch"], ["--library", args.library or Path(work, "held")]
            add = [*clipmatch, "add", args.trial / "library", *library]
            search = [*clipmatch, "search", "--json", *library]
        queries = sorted((args.trial / "queries").iterdir())
        (_, indexing), (done, searching) = timed(add), timed([*search, *queries])
        _, cold = timed([*search, queries[0]])
    times = {"index_cpu_s": indexing, "search_cpu_s": searching, "one_search_cpu_s": cold}
    times["warm_search_cpu_ms"] = round((searching - cold) / (len(queries) - 1) * 1000)
    results = audfprint.results(done.stderr) if args.audfprint else list(map(json.loads, done.stdout.splitlines()))
    print(json.dumps(scored(args.trial, results) | times, indent=1))


if __name__ == "__main__":
    main()
