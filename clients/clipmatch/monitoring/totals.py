"""How often and for how long each spot aired, version by version."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from clipmatch._util.formatting import clock
from clipmatch.monitoring.records import LoggedAiring
from clipmatch.records import Record

_SAME_PLACE_SECONDS = 0.5  # two airings of one version are never cut at exactly the same frame
_SAME_SPEED = 0.02


@dataclass(frozen=True)
class Total(Record):
    """The airings of one version of a spot."""

    query: str  # the spot
    version: str  # "complete", "not aired", or how these airings differ from the spot
    count: int
    duration: float  # seconds on air, in all


@dataclass(frozen=True)
class _Change:
    wording: str
    times: tuple[float, ...] = ()  # on the spot's clock, so that they are the same in every airing

    def __str__(self) -> str:
        return self.wording.format(*map(clock, self.times))

    def is_like(self, other: "_Change") -> bool:
        return self.wording == other.wording and all(
            abs(one - another) <= _SAME_PLACE_SECONDS for one, another in zip(self.times, other.times, strict=True)
        )


def airing_totals(spots: Iterable[tuple[str, Iterable[LoggedAiring]]]) -> list[Total]:
    """The totals for pairs of a spot's name and its airings. A version is the airings that differ from it alike.

    Each spot's complete version comes first, and then the most frequent. A spot that never aired has a count of 0.
    """
    totals = []
    for name, airings in spots:
        versions: list[tuple[list[_Change], list[float]]] = []
        for airing in airings:
            changes = list(_changes(airing))
            lengths = next((lengths for known, lengths in versions if _are_alike(known, changes)), None)
            if lengths is None:
                versions.append((changes, lengths := []))
            lengths.append(airing.end - airing.start)
        versions.sort(key=lambda version: (bool(version[0]), -len(version[1])))
        totals += [
            Total(name, "; ".join(map(str, changes)) or "complete", len(lengths), round(sum(lengths), 3))
            for changes, lengths in versions
        ] or [Total(name, "not aired", 0, 0.0)]
    return totals


def _are_alike(one: list[_Change], other: list[_Change]) -> bool:
    return len(one) == len(other) and all(map(_Change.is_like, one, other))


def _changes(airing: LoggedAiring) -> Iterator[_Change]:
    differences = airing.differences
    changes = [
        *(_Change("without {}-{}", (gap.start, gap.end)) for gap in differences.missing),
        *(_Change("interrupted at {}", (_in_spot(airing, gap.start),)) for gap in differences.inserted),
        *(_Change("picture differs at {}", (_in_spot(airing, each.time),)) for each in differences.picture_changes),
    ]
    if differences.reordered:
        changes.append(_Change("reordered"))
    if differences.sound == "different":
        changes.append(_Change("other sound"))
    if not (changes or airing.complete):
        changes.append(_Change("edited"))
    yield from changes
    if differences.speed and abs(differences.speed - 1) > _SAME_SPEED:
        yield _Change("sped up" if differences.speed > 1 else "slowed down")


def _in_spot(airing: LoggedAiring, time: float) -> float:
    """The place in the spot that was on air at a time of the recording, or that had aired last."""
    begun = [pair for pair in airing.pairs if pair.start <= time]
    if not begun:
        return airing.query_start
    pair = max(begun, key=lambda each: each.start)
    return min(pair.query_start + (time - pair.start) * (airing.differences.speed or 1), pair.query_end)
