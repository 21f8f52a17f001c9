"""What a watch and its reader say to each other. Media time counts seconds of the stream from its first keyframe."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from clipmatch.errors import ClipmatchError

Kind = Literal["url", "file", "pipe"]


class Arrival(NamedTuple):
    """One packet of the picture."""

    time: float  # media time
    at: float  # the wall-clock time at which it was read
    waited: float  # seconds for which the source kept the reader waiting for it
    is_splice: bool = False  # its timestamp does not follow from the one before
    stamp: float = 0.0  # its own timestamp, in seconds
    size: int = 0


@dataclass(frozen=True)
class Job:
    """A file or a pipe is the reader's standard input."""

    source: str
    kind: Kind
    wait: float  # a file that has not grown for this many seconds is finished
    earlier: tuple[Arrival, ...]  # the last packets that earlier readers of this watch passed on
    by_sound: bool = False  # only the sound is passed on, and its packets stand for the picture's in all else


@dataclass(frozen=True)
class NewLeg:
    """Asks the reader to end its leg, and to begin another at the next keyframe."""


@dataclass(frozen=True)
class Opened:
    is_finished: bool  # it is a recording, which is read at full speed
    is_playlist: bool
    is_broadcast: bool  # in this format, a pause in the timestamps means that frames were lost


@dataclass(frozen=True)
class LegBegins:
    """The pieces from here to the next leg are one NUT stream, which starts with a keyframe."""

    time: float


@dataclass(frozen=True)
class Piece:
    data: bytes  # empty while the reader waits for a keyframe
    arrivals: tuple[Arrival, ...]


@dataclass(frozen=True)
class LegEnds:
    pass


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Closed:
    """The reader's last message."""

    cause: str
    error: ClipmatchError | None = None  # None at the source's own end


Message = Opened | LegBegins | Piece | LegEnds | Notice | Closed
