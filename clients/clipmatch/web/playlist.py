"""What the player plays for a result: its legs, in the order of the video, each with its place on both sides."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from clipmatch.records import Hit, ShotPair, TimeRange, plain

_JOINED_SECONDS = 0.02  # two pairs that are this near on both sides play as one
_MIN_LEG_SECONDS = 0.01


@dataclass(frozen=True)
class Reel:
    """A file that the player can show."""

    name: str
    kind: str  # video, image or sound
    address: dict[str, str]
    duration: float
    recorded_at: datetime | None = None
    offset: float = 0  # where it begins on the result's clock


@dataclass(frozen=True)
class Place:
    reel: int  # 0 is the query
    start: float
    end: float


@dataclass(frozen=True)
class Leg:
    kind: str  # paired, moved (out of the query's order), inserted, missing, or alone (with nothing to compare)
    query: Place | None
    found: Place | None


def playlist(result: Any, found: Sequence[Reel], query: Reel | None = None) -> dict[str, Any]:
    """`result` needs only a start and an end. `found` has several reels for an airing that spans recordings."""
    pairs = getattr(result, "pairs", ()) or (list(_even_pairs(result)) if isinstance(result, Hit) else ())
    if query and pairs:
        legs = _legs(result, pairs)
    else:
        shown = Place(0, 0, 0) if query and query.kind == "image" else None
        legs = [Leg("alone", shown, Place(1, result.start, result.end))]
    differences = result.differences if isinstance(result, Hit) else None
    return {
        "reels": plain([query, *found]),
        "legs": [asdict(part) for leg in legs for part in _on_reels(leg, found)],
        "differences": plain(differences and replace(differences, picture_changes=(), sound_changes=())),
    }


def _legs(result: Any, pairs: Sequence[ShotPair]) -> list[Leg]:
    missing, inserted = (
        (result.differences.missing, result.differences.inserted) if isinstance(result, Hit) else ((), ())
    )
    is_reordered = isinstance(result, Hit) and result.differences.reordered
    placed: list[tuple[float, int, Leg]] = []  # by the video's time, and then by rank
    reached = 0.0
    joined = list(_joined(pairs))
    for pair in joined:
        kind = "moved" if is_reordered and pair.query_start < reached - _JOINED_SECONDS else "paired"
        reached = max(reached, pair.query_start)
        placed.append(
            (pair.start, 1, Leg(kind, Place(0, pair.query_start, pair.query_end), Place(1, pair.start, pair.end)))
        )
    placed += [(gap.start, 1, Leg("inserted", None, Place(1, gap.start, gap.end))) for gap in inserted]
    for gap in missing:  # after whatever comes before it in the query
        before = max(
            (pair for pair in joined if pair.query_start < gap.start), key=lambda pair: pair.query_start, default=None
        )
        placed.append((before.start if before else -1, 2, Leg("missing", Place(0, gap.start, gap.end), None)))
    return [leg for *_, leg in sorted(placed, key=lambda each: each[:2])]


def _joined(pairs: Iterable[ShotPair]) -> Iterator[ShotPair]:
    first, *others = sorted(pairs, key=lambda pair: pair.start)
    for pair in others:
        if max(abs(pair.start - first.end), abs(pair.query_start - first.query_end)) < _JOINED_SECONDS:
            first = replace(first, end=pair.end, query_end=pair.query_end)
        else:
            yield first
            first = pair
    yield first


def _even_pairs(hit: Hit) -> Iterator[ShotPair]:
    """For a result that lists no pairs: what both sides share, taken in order."""
    own = _without(TimeRange(hit.query_start, hit.query_end), hit.differences.missing)
    theirs = _without(TimeRange(hit.start, hit.end), hit.differences.inserted)
    lengths = [sum(part.end - part.start for part in side) for side in (own, theirs)]
    if not all(lengths):
        yield ShotPair(hit.query_start, hit.query_end, hit.start, hit.end, hit.score)
        return
    pace = lengths[0] / lengths[1]
    while own and theirs:
        query, found = own.pop(0), theirs.pop(0)
        length = min(found.end - found.start, (query.end - query.start) / pace)
        pair = ShotPair(query.start, query.start + length * pace, found.start, found.start + length, hit.score)
        yield pair
        for side, rest in ((own, TimeRange(pair.query_end, query.end)), (theirs, TimeRange(pair.end, found.end))):
            if rest.end - rest.start > _MIN_LEG_SECONDS:
                side.insert(0, rest)


def _without(whole: TimeRange, gaps: Iterable[TimeRange]) -> list[TimeRange]:
    parts, reached = [], whole.start
    for gap in [*sorted(gaps, key=lambda gap: gap.start), TimeRange(whole.end, whole.end)]:
        if min(gap.start, whole.end) - reached > _MIN_LEG_SECONDS:
            parts.append(TimeRange(reached, min(gap.start, whole.end)))
        reached = max(reached, gap.end)
    return parts


def _on_reels(leg: Leg, reels: Sequence[Reel]) -> Iterator[Leg]:
    """Divides a leg where one recording ends and the next begins."""
    found, query = leg.found, leg.query
    if not found or len(reels) == 1:
        yield leg
        return
    for number, reel in enumerate(reels, 1):
        start, end = max(found.start, reel.offset), min(found.end, reel.offset + reel.duration)
        if end - start > _MIN_LEG_SECONDS:
            pace = (query.end - query.start) / (found.end - found.start) if query else 0
            part = query and Place(0, *(query.start + (time - found.start) * pace for time in (start, end)))
            yield Leg(leg.kind, part, Place(number, start - reel.offset, end - reel.offset))
