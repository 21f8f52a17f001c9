"""How a verified segment differs between the two sides. `differences` fills these in, and the stages carry them."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from clipmatch_services.common.pictures import Box

_MAX_COUNTED_CHANGES = 4


class SoundVerdict(IntEnum):
    """Of several parts' verdicts, the greatest holds for the whole."""

    ABSENT = 0
    SAME = 1
    DIFFERENT = 2


class PictureChange(NamedTuple):
    time: float
    region: Box


@dataclass(frozen=True)
class Findings:
    sound: SoundVerdict = SoundVerdict.ABSENT
    changes: tuple[PictureChange, ...] = ()

    @property
    def penalties(self) -> int:
        """How many times the score is discounted."""
        return min(len(self.changes), _MAX_COUNTED_CHANGES) + (self.sound == SoundVerdict.DIFFERENT)


def merged(parts: Iterable[Findings]) -> Findings:
    """The findings of several segments together, with only the first change in each place."""
    parts = list(parts)
    changes: list[PictureChange] = []
    for change in sorted(change for part in parts for change in part.changes):
        if not any(change.region.touches(earlier.region) for earlier in changes):
            changes.append(change)
    return Findings(max(part.sound for part in parts), tuple(changes))
