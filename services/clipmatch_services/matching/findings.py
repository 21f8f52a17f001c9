"""How a verified segment differs between the two sides. `differences` fills these in, and the stages carry them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Box
from clipmatch_services.matching.spans import Span, hull

_MAX_COUNTED_CHANGES = 4
_MAX_PAUSE_SECONDS = 1.2  # within one change
_MAX_DISTANCE = 0.07  # of the frame, between two parts of one change
_SAME_MOMENT_SECONDS = 0.3

Times = TypeVar("Times", float, NDArray[np.float64])


class Correspondence(NamedTuple):
    """A stretch of the query, and the stretch of the reference that shows the same."""

    query: Span
    ref: Span
    reversed: bool = False
    knots: tuple[tuple[float, float], ...] = ()  # if the speed changes, times in the query and in the reference

    def ref_time(self, query_time: Times) -> Times:
        if self.knots:
            return np.interp(query_time, *np.transpose(self.knots))  # type: ignore[no-any-return]
        rate = self.ref.duration / self.query.duration
        return self.ref.middle + (query_time - self.query.middle) * (-rate if self.reversed else rate)

    def query_time(self, ref_time: float) -> float:
        return Correspondence(self.ref, self.query, self.reversed).ref_time(ref_time)


class Framing(NamedTuple):
    """The query's picture is mirrored, then turned anticlockwise, and then lies in the reference's `region`."""

    mirrored: bool
    quarter_turns: int
    rotation: float  # degrees
    zoom: float  # how much closer the reference ends than it begins
    region: Box
    query_region: Box
    letterboxed: bool


class Colour(Enum):
    SAME = "both sides have colour, or neither has"
    LOST = "only the query has colour"
    ADDED = "only the reference has colour"


class PictureChange(NamedTuple):
    span: Span  # on the reference's clock
    region: Box  # of the reference's frame
    is_caption: bool = False


class SoundKind(IntEnum):
    REPLACED = 0
    MIXED = 1
    MUTED = 2
    ADDED = 3


class SoundChange(NamedTuple):
    span: Span  # on the reference's clock
    kind: SoundKind


class SoundFindings(NamedTuple):
    is_heard: bool = False  # on both sides
    offset: float = 0.0  # seconds by which the reference's sound is late
    changes: tuple[SoundChange, ...] = ()

    @property
    def is_different(self) -> bool:
        return self.is_heard and bool(self.changes)


@dataclass(frozen=True)
class Findings:
    seconds: float = 0.0  # how much footage was compared
    framing: Framing | None = None
    colour: Colour = Colour.SAME
    changes: tuple[PictureChange, ...] = ()
    is_uncertain: bool = False  # the pictures are too unlike throughout for a small change to show
    by_sound: bool = False  # the pictures were not compared, and `is_uncertain` is about the sound
    is_motionless: bool = False  # nothing changes but for the encoders' noise
    sound: SoundFindings = field(default_factory=SoundFindings)
    shared_gaps: tuple[Correspondence, ...] = ()  # unverified footage nearby that both sides hold

    @property
    def penalties(self) -> int:
        """How many times the score is discounted."""
        return min(len(self.changes), _MAX_COUNTED_CHANGES) + self.sound.is_different


def merged(parts: Iterable[Findings]) -> Findings:
    """The findings of several segments together, with each change once. The longest gives the framing."""
    parts = sorted(parts, key=lambda part: -part.seconds)
    seconds = sum(part.seconds for part in parts)
    heard = [part.sound for part in parts if part.sound.is_heard]
    sound_changes = _joined_sounds(change for part in parts for change in part.sound.changes)
    return replace(
        parts[0],
        seconds=seconds,
        colour=next((part.colour for part in parts if part.colour != Colour.SAME), Colour.SAME),
        changes=tuple(joined(change for part in parts for change in part.changes)),
        is_uncertain=sum(part.seconds for part in parts if part.is_uncertain) > seconds / 2,
        is_motionless=all(part.is_motionless for part in parts if part.seconds) and parts[0].is_motionless,
        sound=SoundFindings(bool(heard), heard[0].offset if heard else 0, sound_changes),
        shared_gaps=tuple(gap for part in parts for gap in part.shared_gaps),
    )


def joined(changes: Iterable[PictureChange]) -> list[PictureChange]:
    """Changes that meet in time and place are one. So are those that come and go together, in a row or a column."""
    whole: list[PictureChange] = []
    for change in sorted(changes):
        while parts := [other for other in whole if _belong_together(change, other)]:
            whole = [other for other in whole if other not in parts]
            parts.append(change)
            left, top, right, bottom = zip(*(part.region for part in parts), strict=True)
            region = Box(min(left), min(top), max(right), max(bottom))
            change = PictureChange(hull([part.span for part in parts]), region, all(part.is_caption for part in parts))
        whole.append(change)
    return sorted(whole)


def _belong_together(one: PictureChange, other: PictureChange) -> bool:
    a, b = one.region, other.region
    across, down = max(a.left, b.left) - min(a.right, b.right), max(a.top, b.top) - min(a.bottom, b.bottom)
    together = all(abs(x - y) <= _SAME_MOMENT_SECONDS for x, y in zip(one.span, other.span, strict=True))
    is_near = (min if together else max)(across, down) <= _MAX_DISTANCE
    return is_near and one.span.overlap(other.span) >= -_MAX_PAUSE_SECONDS


def _joined_sounds(changes: Iterable[SoundChange]) -> tuple[SoundChange, ...]:
    whole: list[SoundChange] = []
    for change in sorted(changes, key=lambda change: (change.kind, change.span)):
        if whole and whole[-1].kind == change.kind and whole[-1].span.overlap(change.span) >= -_MAX_PAUSE_SECONDS:
            change = change._replace(span=hull([whole.pop().span, change.span]))
        whole.append(change)
    return tuple(sorted(whole))
