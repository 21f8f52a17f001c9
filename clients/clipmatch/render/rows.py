"""One result as two strips of keyframes, the query's over the video's, with links between paired shots."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from clipmatch.records import Box, Hit, Match, ShotPair, TimeRange
from clipmatch.storyboard import Keyframe, Storyboard

MAX_TILES = 24  # in a strip, unless the caller has room for more
_MAX_UNPAIRED_SECONDS = 180.0  # of a range without pairs; its keyframes have to be fetched to be chosen
_SLIVER_SECONDS = 0.15  # where two sides disagree about a cut
_MAX_TILES_IN_A_GAP = 3


@dataclass(frozen=True)
class Tile:
    start: float
    end: float
    keyframe: Keyframe | None = None
    pair: int | None = None  # its place among the result's pairs
    lone: bool = False  # the other side lacks it
    changes: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Link:
    above: int  # places in the two strips
    below: int
    similarity: float


@dataclass(frozen=True)
class Strips:
    above: Sequence[Tile] = ()
    below: Sequence[Tile] = ()
    links: Sequence[Link] = ()
    cut_short: bool = False  # the result goes on past its last tile

    @property
    def columns(self) -> int:
        return max(len(self.above), len(self.below), 1)


def pairs_of(result: Any, query: Storyboard | None) -> Sequence[ShotPair]:
    """A source has no pairs, but runs evenly beside the query, whose cuts divide it."""
    if not isinstance(result, Hit) or isinstance(result, Match):
        return getattr(result, "pairs", ())
    pace = (result.end - result.start) / ((result.query_end - result.query_start) or 1)

    def in_video(time: float) -> float:
        return result.start + (time - result.query_start) * pace

    spans = _divided(result.query_start, result.query_end, query)
    return [ShotPair(start, end, in_video(start), in_video(end), result.score) for start, end in spans]


def pictured_range(result: Any, pairs: Sequence[ShotPair], max_tiles: int) -> TimeRange:
    """The part of the video whose keyframes its strip can use."""
    ends = sorted(pair.end for pair in pairs)[:max_tiles] or [result.start + _MAX_UNPAIRED_SECONDS]
    return TimeRange(max(result.start, 0), max(min(result.end, ends[-1]), result.start + _SLIVER_SECONDS))


def strips_of(
    result: Any, pairs: Sequence[ShotPair], query: Storyboard | None, video: Storyboard, max_tiles: int
) -> Strips:
    if not pairs:
        shown = pictured_range(result, pairs, max_tiles)
        tiles = tiles_of(video, shown.start, shown.end)
        return Strips(below=tiles[:max_tiles], cut_short=len(tiles) > max_tiles or shown.end < result.end)
    differences = result.differences if isinstance(result, Hit) else None
    missing, inserted = (differences.missing, differences.inserted) if differences else ((), ())
    above, below = _lone(missing, query), _lone(inserted, video)
    for number, pair in enumerate(pairs):
        shown_above = query.keyframe(pair.query_start, pair.query_end) if query else None
        above.append(Tile(pair.query_start, pair.query_end, shown_above, number))
        below.append(Tile(pair.start, pair.end, video.keyframe(pair.start, pair.end, _echo(shown_above, pair)), number))
    above, below = (sorted(tiles, key=lambda tile: tile.start) for tiles in (above if query else [], below))
    cut_short = max(len(above), len(below)) > max_tiles
    above, below = above[:max_tiles], [_with_changes(tile, result, video) for tile in below[:max_tiles]]
    places = {tile.pair: place for place, tile in enumerate(below)}
    links = [
        Link(place, places[tile.pair], pairs[tile.pair].similarity)
        for place, tile in enumerate(above)
        if tile.pair is not None and tile.pair in places
    ]
    return Strips(above, below, links, cut_short)


def tiles_of(board: Storyboard | None, start: float, end: float) -> list[Tile]:
    """A tile for each shot of a range."""
    return [Tile(*span, board.keyframe(*span) if board else None) for span in _divided(start, end, board)]


def _divided(start: float, end: float, board: Storyboard | None) -> list[tuple[float, float]]:
    shots = board.shots if board else ()
    cuts = [shot.start for shot in shots if start + _SLIVER_SECONDS < shot.start < end - _SLIVER_SECONDS]
    return list(pairwise([start, *cuts, end]))


def _lone(gaps: Iterable[TimeRange], board: Storyboard | None) -> list[Tile]:
    found = []
    for gap in gaps:
        tiles = tiles_of(board, gap.start, gap.end)
        if len(tiles) > _MAX_TILES_IN_A_GAP:  # one tile for them all, or they would crowd out what was found
            tiles = [replace(tiles[len(tiles) // 2], start=gap.start, end=gap.end)]
        found += [replace(tile, lone=True) for tile in tiles]
    return found


def _echo(keyframe: Keyframe | None, pair: ShotPair) -> float | None:
    """The moment of the video that answers to a keyframe of the query."""
    if not keyframe or not pair.query_start <= keyframe.time < pair.query_end:
        return None
    share = (keyframe.time - pair.query_start) / (pair.query_end - pair.query_start)
    return pair.start + share * (pair.end - pair.start)


def _with_changes(tile: Tile, result: Any, video: Storyboard) -> Tile:
    """Shows a keyframe in which the picture was changed, if there is one."""
    changes = result.differences.picture_changes if isinstance(result, Hit) else ()
    for change in changes:
        start, end = max(tile.start, change.time), min(tile.end, change.end)
        keyframe = video.keyframe(start, end) if start < end else None
        if keyframe and start <= keyframe.time < end:
            boxes = tuple(each.region for each in changes if each.region and each.time <= keyframe.time < each.end)
            return replace(tile, keyframe=keyframe, changes=boxes)
    return tile
