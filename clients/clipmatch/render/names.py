"""Short names for videos, and counts of them in words."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from clipmatch.records import Media


class ShortNames:
    """A path is shown as its file name, with as many folders as tell it from the others. Any other name is whole."""

    def __init__(self, names: Iterable[str]) -> None:
        self._namesakes: defaultdict[str, set[str]] = defaultdict(set)
        for name in names:
            self._namesakes[file_name(name)].add(name)
        self._tails: dict[str, Counter[str]] = {}

    def __call__(self, name: str) -> str:
        if not _is_path(name):
            return name
        namesakes = self._namesakes.get(last := file_name(name), set())
        if last not in self._tails:
            self._tails[last] = Counter(tail for each in namesakes for tail in _tails(each))
        return next((tail for tail in _tails(name) if self._tails[last][tail] <= (name in namesakes)), name)


def file_name(name: str) -> str:
    return name.rpartition("/")[2] or name if _is_path(name) else name


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counted_by_kind(files: Iterable[Media]) -> str:
    """Such as "2 videos and 1 image"."""
    kinds = Counter(each.kind for each in files)
    *others, last = [counted(count, kind) for kind, count in kinds.most_common()] or ["no videos"]
    return f"{', '.join(others)} and {last}" if others else last


def _is_path(name: str) -> bool:
    return name.startswith("/") or "://" in name


def _tails(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]
