"""What concept queries take and return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from clipmatch.concepts.words import quoted
from clipmatch.errors import InvalidInputError


class ExpressionError(InvalidInputError):
    """An expression cannot be read. `position` is the index of the fault in it."""

    def __init__(self, cause: str, position: int) -> None:
        super().__init__(f"At character {position + 1}: {cause}.", "BAD_EXPRESSION")
        self.position = position


class _Range(NamedTuple):
    video: str
    start: float
    end: float


class Line(NamedTuple):
    """A subtitle, a sentence that was recognised in speech, or some text on the screen."""

    source: str  # said or written
    start: float
    end: float
    text: str


class Finding(_Range):
    """A time range for which an expression holds. It unpacks as its video, start and end."""

    collection = ""
    lines: tuple[Line, ...] = ()  # those in which the expression's words are said or written

    def __new__(cls, video: str, start: float, end: float, collection: str = "") -> Self:
        finding = tuple.__new__(cls, (video, start, end))
        finding.collection = collection
        return finding

    def to_dict(self) -> dict[str, Any]:
        """The fields that `--json` prints."""
        lines = {"lines": [line._asdict() for line in self.lines]} if self.lines else {}
        return self._asdict() | {"collection": self.collection} | lines


@dataclass(frozen=True)
class UnknownConcept:
    """A term that can match nothing. It stands at `expression[start:end]`, where any suggestion can take its place."""

    text: str
    start: int
    end: int
    suggestions: tuple[str, ...]

    def __str__(self) -> str:
        remedy = f"; did you mean {' or '.join(self.suggestions)}?" if self.suggestions else "."
        return f"The library does not know {self.text}{remedy}"


class Findings(list[Finding]):
    """By video name, and then by time."""

    total: int = 0  # before any limit
    unknown: tuple[UnknownConcept, ...] = ()
    incomplete: tuple[str, ...] = ()  # why ranges may be missing; usually empty


@dataclass(frozen=True)
class Concept:
    name: str
    source: str  # object, shot, tag, said, note or written
    videos: int
    ranges: int

    @property
    def term(self) -> str:
        """The expression that finds just this."""
        return f"{self.source}:{quoted(self.name)}"


@dataclass(frozen=True)
class Annotation:
    """What is said of a stretch of a video. Without an `end` it marks a moment, which lasts one second."""

    start: float
    end: float | None = None
    tags: str | Sequence[str] = ()  # concepts, each matched whole
    note: str = ""  # free text, matched by its words
    said: str = ""  # a subtitle, matched by its words


@dataclass(frozen=True)
class Attachment:
    """Subtitles or annotations that a video has under one name, which for a file is its path."""

    video: str
    name: str
    concepts: int  # different tags and words
