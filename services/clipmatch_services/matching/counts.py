"""The work of one query, for its report."""

from collections import Counter
from dataclasses import dataclass, field

# These names are in the report and in the server's metrics. "proof" is alignment and verification together.
STAGES = ("gap_rule", "mm", "proof", "om", "dp")


@dataclass
class StageCounts:
    entered: Counter[str] = field(default_factory=Counter)
    left: Counter[str] = field(default_factory=Counter)
    informative_keyframes: int = 0
    sound_rows: int = 0
    informative_sound_rows: int = 0
    sounds_left_out: int = 0  # places that sound like the query, but were too many to align
    given_up: int = 0  # candidates that were never aligned, though they were more alike than chance makes them
    unsettled: int = 0  # segments that only keyframes could have decided, in a query that has none

    def count(self, stage: str, entered: int, left: int) -> None:
        self.entered[stage] += entered
        self.left[stage] += left
