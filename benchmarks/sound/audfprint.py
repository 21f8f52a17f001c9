"""Runs audfprint (`pip install audfprint2`), the peer of matching by sound, at 70 hashes a second."""

import re
from pathlib import Path

_MATCH = re.compile(r"Matched (.+) ([\d.]+) sec \d+ raw hashes as (.+) at +(-?[\d.]+) s with +(\d+) of")


def commands(program: str, trial: Path, work: Path) -> tuple[list, list]:
    """The one that indexes the trial's library, and the one that looks for the queries that are appended to it."""
    common = ["-d", work / "audfprint.hdf", "-n", "70"]
    return (
        [program, "new", *sorted((trial / "library").iterdir()), *common, "-u", "16"],
        [program, *common, "-i", "4", "-N", "3", "-v", "match"],
    )


def results(log: str) -> list[dict]:
    """Its score is the number of hashes that agree."""
    return [
        {"query": query, "video": video, "start": float(at), "end": float(at) + float(length), "score": int(hashes)}
        for query, length, video, at, hashes in _MATCH.findall(log)
    ]
