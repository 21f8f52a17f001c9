"""Reads a result's remarks, and holds them against the truth."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from clipmatch.records import Match

# How far a remark's value may be from the truth. Spans are held to it at both ends, in seconds.
_TOLERANCES = {
    "crop": 0.05,
    "rotation": 0.5,
    "zoom": 0.04,
    "speed": 0.02,
    "sound offset": 0.03,
    "picture": 0.5,
    "captions": 0.5,
    "missing": 0.3,
}
_MAX_CROP = 0.95  # of the query's frame; the command words a smaller share as a crop


def remarks_of(match: Match, has_sound: bool) -> dict[str, Any]:
    """Each kind of remark that a result makes, with its value. A kind that is made twice is untrue."""
    said = match.differences
    box = said.query_region
    shown = (box.right - box.left) * (box.bottom - box.top) if box else 1
    remarks: dict[str, Any] = {
        "crop": shown < _MAX_CROP and not said.zoom and not said.rotation and shown,
        "letterboxed": said.letterboxed,
        "mirrored": said.mirrored,
        "rotation": said.rotation + 90 * said.quarter_turns,
        "zoom": said.zoom,
        "speed": abs(said.speed - 1) > _TOLERANCES["speed"] and said.speed,
        "colour": said.colour,
        "sound offset": said.sound_offset,
        "reordered": said.reordered,
        "uncertain": said.uncertain,
    }
    spans = [("missing", gap.start, gap.end) for gap in said.missing]
    spans += [("inserted", gap.start, gap.end) for gap in said.inserted]
    spans += [("captions" if c.kind == "captions" else "picture", c.time, c.end) for c in said.picture_changes]
    for kind, start, end in spans:
        remarks[kind] = "twice" if kind in remarks else (start, end)
    remarks |= {f"sound {change.kind}": True for change in said.sound_changes if has_sound}
    return {kind: value for kind, value in remarks.items() if value}


def is_true(kind: str, said: Any, truth: Any) -> bool:
    if said is None or truth is None or said == "twice":
        return False
    if isinstance(truth, tuple):
        return all(abs(one - other) <= _TOLERANCES[kind] for one, other in zip(said, truth, strict=True))
    return abs(said - truth) <= _TOLERANCES[kind] if kind in _TOLERANCES else said == truth


@dataclass
class Tally:
    cases: int = 0
    not_found: int = 0
    true_accounts: int = 0
    made: Counter[str] = field(default_factory=Counter)
    said: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)

    def count(self, said: dict[str, Any] | None, truth: dict[str, Any]) -> bool:
        """Whether the account names every change that was made, and no other. `said` is None without a result."""
        self.cases += 1
        if said is None:
            self.not_found += 1
            return False
        right = {kind for kind in truth if is_true(kind, said.get(kind), truth[kind])}
        self.made.update(truth.keys())
        self.said.update(said.keys())
        self.right.update(right)
        self.true_accounts += (true := right == said.keys() == truth.keys())
        return true

    def table(self) -> str:
        lines = [
            f"{self.true_accounts} of {self.cases} accounts are true; {self.not_found} airings were not found.",
            "",
        ]
        lines += ["| Remark | Changes made | Precision | Recall |", "|---|---|---|---|"]
        for kind in sorted(self.made | self.said):
            shares = (f"{self.right[kind] / of[kind]:.2f}" if of[kind] else "-" for of in (self.said, self.made))
            lines.append(f"| {kind} | {self.made[kind]} | {' | '.join(shares)} |")
        return "\n".join(lines)
