"""What these benchmarks share: libraries that are described once and kept, and the labels."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import lance
import numpy as np
import psutil

import clipmatch
from benchmarks.similar.common import library_of

LABELS = json.loads(Path(__file__).with_name("descriptions.json").read_text())


def films(footage: Path) -> list[Path]:
    return sorted((footage / "films").iterdir())


def other_films(footage: Path) -> list[Path]:
    return [*sorted((footage / "kinds").iterdir()), footage / "break.mp4", footage / "pairs/trailer.mp4"]


@contextmanager
def described(
    files: Iterable[Path], location: Path, source: str, has_files: bool = True
) -> Iterator[clipmatch.Library]:
    """Prints the cost of whatever had yet to be described. It includes loading the model."""
    with library_of(files if has_files else (), location) as library:
        for file in () if has_files else files:
            library.add(file.read_bytes(), name=file.name)
        before, size = _cpu_seconds(), _stored_bytes(location)
        [done] = library.describe(source)
        seconds = _cpu_seconds() - before
        if done.failed or done.without_file or (has_files and done.from_keyframes):
            raise SystemExit(f"Not everything was described: {done}")
        if done.duration < done.videos:
            print(f"{source} of {location.name}, {done.videos} images: {seconds:.0f} CPU s", flush=True)
        elif done.videos:
            hours = done.duration / 3600
            print(
                f"{source} of {location.name}, {done.duration:.0f} s: {seconds:.0f} CPU s, {seconds / 60 / hours:.2f} "
                f"CPU minutes and {(_stored_bytes(location) - size) / 1e6 / hours:.2f} MB an hour",
                flush=True,
            )
        yield library


def stored_pictures(location: Path) -> tuple[list[tuple[str, float, float]], np.ndarray]:
    """Each row's file name, start and end, and the vectors."""
    videos = lance.dataset(location / "default/videos.lance").to_table(["ingest", "name"]).to_pylist()
    names = {video["ingest"]: Path(video["name"]).name for video in videos}
    [table] = location.glob("default/looks-pictures-*")
    rows = lance.dataset(table).to_table().to_pylist()
    stretches = [(names[row["ingest"]], row["start"], row["end"]) for row in rows]
    return stretches, np.array([row["vector"] for row in rows], np.float32)


def shows(labels: dict[str, list[list[float]]], name: str, start: float, end: float) -> bool:
    """Whether most of a range is labelled."""
    inside = sum(max(min(end, last) - max(start, first), 0) for first, last in labels.get(name, ()))
    return inside > (end - start) / 2


def _cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def _stored_bytes(location: Path) -> int:
    """Of the newest version of the tables that `describe` writes."""
    tables = [*location.glob("default/looks-pictures-*"), location / "default/concepts.lance"]
    return sum(
        (table / "data" / file.path).stat().st_size
        for table in tables
        for fragment in lance.dataset(table).get_fragments()
        for file in fragment.data_files()
    )
