"""What watching and the log of airings return."""

from dataclasses import dataclass
from datetime import datetime

from clipmatch.records import Hit, Match

CHANNEL = "channel"  # the label
MAX_SEAM_SECONDS = 2.0  # file names tell the time to a second, so two recordings this near follow each other
WAIT_SECONDS = 10.0  # by default, a watched file that has not grown for this long is finished


@dataclass(frozen=True)
class Airing(Hit):
    """A library clip, `video`, in a stream, which is the query. `differences.inserted` is what did not air."""

    complete: bool  # all of it aired, in order, with nothing between, and with its own picture and sound
    coverage: float  # the share of the clip that aired
    started_at: datetime | None  # by the wall clock; unknown for a finished file
    ended_at: datetime | None

    @property
    def aired_at(self) -> datetime | None:
        return self.started_at


@dataclass(frozen=True)
class Missed:
    """A stretch of a stream that was not watched."""

    query_start: float
    query_end: float
    started_at: datetime | None
    ended_at: datetime | None


@dataclass(frozen=True)
class LoggedAiring(Match):
    """An airing in a channel's recordings. `end` lies past the end of `video` if it goes on in the next file."""

    channel: str
    ended_at: datetime
    complete: bool
    files: tuple[str, ...]


@dataclass(frozen=True)
class NotRecorded:
    channel: str
    started_at: datetime
    ended_at: datetime
    cause: str  # "no recording" or "damaged"
