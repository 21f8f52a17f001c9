"""What is kept of a whole query while its windows pass."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.matching.spans import Span, hull, union


class Window(Protocol):
    """A part of a query, by its pictures or by its sound."""

    @property
    def span(self) -> Span: ...
    @property
    def cuts(self) -> NDArray[np.float64]: ...
    def blank_shots(self) -> list[Span]: ...


@dataclass
class QuerySummary:
    span: Span = Span(0, 0)  # noqa: RUF009 (a tuple)
    cuts: set[float] = field(default_factory=set)
    blank: list[Span] = field(default_factory=list)  # these show nothing, so they count only where they are matched

    def add(self, window: Window) -> None:
        self.span = hull([self.span, window.span]) if self.span.duration else window.span
        self.cuts.update(window.cuts.tolist())
        self.blank = union([*self.blank, *window.blank_shots()])

    def informative_seconds(self, span: Span) -> float:
        return span.duration - sum(max(0.0, span.overlap(blank)) for blank in self.blank)
