"""What the SDK takes and returns. Times are seconds from the first shown frame, start included and end excluded."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from clipmatch.buckets import S3Object

MatchBy = Literal["picture", "sound"]  # what must be the same in a query and its results


class Record:
    """A result that knows its JSON form."""

    def to_dict(self) -> dict[str, Any]:
        """The fields that `--json` prints, as plain values that `json.dumps` takes."""
        return {name: plain(value) for name, value in self._json_fields().items()}

    def _json_fields(self) -> dict[str, Any]:
        return dict(vars(self))


class Located(Record):
    """A result that lies in a library video. Its JSON has that video's labels and times in place of `video_info`."""

    video_info: "Video"
    start: float

    @property
    def collection(self) -> str:
        return self.video_info.collection

    @property
    def aired_at(self) -> datetime | None:
        """The clock time of `start`, if the video has a recording time."""
        recorded_at = self.video_info.recorded_at
        return recorded_at and recorded_at + timedelta(seconds=self.start)

    def _json_fields(self) -> dict[str, Any]:
        fields = super()._json_fields()
        info = fields.pop("video_info")
        return fields | {
            "collection": info.collection,
            "labels": info.labels,
            "recorded_at": info.recorded_at,
            "aired_at": self.aired_at,
            "file_missing": info.file_missing,
        }


def plain(value: object) -> Any:
    """The JSON form of any record, or of anything that a record holds."""
    if isinstance(value, Record):
        return value.to_dict()
    if is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Fraction):
        return f"{value.numerator}/{value.denominator}"
    return value


@dataclass(frozen=True)
class InLibrary:
    """A query that is a video of the library, so that no file is needed."""

    name: str


@dataclass(frozen=True)
class Program:
    """One programme of a transport stream that carries several. It can stand wherever a file can."""

    file: "str | os.PathLike[str] | S3Object | bytes | IO[bytes]"
    number: int


@dataclass(frozen=True)
class Filter:
    """Restricts a call to the videos that pass every field. A time without a zone is local time."""

    names: str | Sequence[str] = ()  # shell-style patterns, of which one must fit the name or its file name
    labels: Mapping[str, str] = field(default_factory=dict)
    recorded_after: datetime | None = None
    recorded_before: datetime | None = None
    replaced: bool = False  # only the entries that were set aside when other footage took their names


@dataclass(frozen=True)
class TimeRange:
    start: float
    end: float


@dataclass(frozen=True)
class Box:
    """A rectangle, in fractions of the picture's width and height from its top left corner."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Omission:
    """A part of a file that was not decoded."""

    kind: str  # program, picture, sound, or data for bytes that could not be read as any of those
    description: str


@dataclass(frozen=True)
class Media(Record):
    """The facts of a file."""

    kind: str  # video, image or sound
    duration: float
    frames: int
    shots: int
    size_bytes: int
    content_hash: str
    codec: str
    width: int
    height: int
    frame_rate: Fraction | None
    start_timecode: str
    reel: str
    has_sound: bool
    damaged: tuple[TimeRange, ...]  # stretches that could not be decoded
    partial: bool  # the file stops before the end that it claims
    bit_depth: int = field(default=0, kw_only=True)  # of the picture; 0 if unknown
    hdr: str = field(default="", kw_only=True)  # PQ or HLG, for a picture of high dynamic range
    sound_channels: int = field(default=0, kw_only=True)  # 0 without sound, or if unknown
    pixel_aspect: float = field(default=0.0, kw_only=True)  # a stored pixel's width over its height; 0 if unknown
    program: int = field(default=0, kw_only=True)  # the one that was read, of a transport stream with several
    left_out: tuple[Omission, ...] = field(default=(), kw_only=True)  # whatever else was not decoded

    @property
    def unread_footage(self) -> list[str]:
        """What was left out that a search would have looked at. Results come from pictures, so sound is not listed."""
        return [omission.description for omission in self.left_out if omission.kind != "sound"]


@dataclass(frozen=True)
class Video(Media):
    """An entry of the library."""

    name: str
    labels: Mapping[str, str]
    recorded_at: datetime | None
    file_missing: bool = field(default=False, kw_only=True)  # the path or object that it came from is gone
    collection: str = field(default="", kw_only=True)  # the unnamed one is "default"; empty for a peer's video
    revision: str = field(default="", kw_only=True, repr=False, compare=False)  # of its file, such as an ETag
    origin: str = field(default="", kw_only=True, repr=False, compare=False)  # where its file was added from

    def _json_fields(self) -> dict[str, Any]:
        fields = super()._json_fields()
        del fields["origin"], fields["revision"]
        return {"video": fields.pop("name"), **fields}


@dataclass(frozen=True)
class Shot(Record):
    start: float
    end: float
    first_frame: int
    last_frame: int  # included
    transition: str  # how it begins: start, cut, dissolve, fade or wipe
    motion: str  # static, pan, tilt, zoom or mixed


@dataclass(frozen=True)
class ShotPair:
    query_start: float
    query_end: float
    start: float
    end: float
    similarity: float


@dataclass(frozen=True)
class PictureChange:
    """A part of the picture that differs for some time, on the video's clock and in its frame."""

    time: float  # when it begins
    region: Box | None
    end: float = 0.0
    kind: str = "altered"  # or captions


@dataclass(frozen=True)
class SoundChange:
    """A stretch in which the sound differs, on the video's clock."""

    start: float
    end: float
    kind: str  # replaced, mixed (with other sound), muted (in the video) or added (the query is silent)


@dataclass(frozen=True)
class Differences(Record):
    """How footage in a video differs from the query. A plain copy has the defaults."""

    missing: tuple[TimeRange, ...]  # on the query's clock
    inserted: tuple[TimeRange, ...]  # on the video's clock
    reordered: bool
    speed: float  # 0.5 if the video takes twice as long
    mirrored: bool
    quarter_turns: int  # anticlockwise, after any mirroring
    region: Box | None  # the part of the video's frame that shows the query
    query_region: Box | None  # the part of the query's frame that the video shows
    coverage: float  # share of the query that was found
    sound: str | None  # same, different or absent
    still: bool  # nothing moves, so it was matched by its picture alone
    picture_changes: tuple[PictureChange, ...]
    rotation: float = 0.0  # degrees anticlockwise, beyond the quarter turns
    zoom: float = 0.0  # 0.2 if the video zooms in, and ends 20% closer than it began
    letterboxed: bool = False  # something lies outside the two regions, but only plain borders
    colour: str | None = None  # lost if only the query has colour, added if only the video has
    sound_offset: float = 0.0  # seconds by which the video's sound is late, beside the picture
    sound_changes: tuple[SoundChange, ...] = ()
    uncertain: tuple[str, ...] = ()  # picture, sound: it could not be compared closely enough to rule a change out
    reversed: bool = False  # the video plays the footage backwards
    by_sound: bool = False  # it was matched by its sound alone, so nothing is known of the pictures


@dataclass(frozen=True)
class Hit(Located):
    """A stretch of a query, and its place in a library video."""

    video: str
    start: float
    end: float
    query_start: float
    query_end: float
    score: float
    differences: Differences
    video_info: Video
    confidence: float = field(default=1.0, kw_only=True)  # the fitted probability that it is the same footage


@dataclass(frozen=True)
class Match(Hit):
    """One occurrence of a clip."""

    vision: float
    order: float
    interference: float
    pairs: tuple[ShotPair, ...]


@dataclass(frozen=True)
class Source(Hit):
    """Where a stretch of an edit comes from."""

    first_frame: int
    last_frame: int  # included
    alternatives: tuple["Source", ...]


@dataclass(frozen=True)
class StageCount:
    stage: str
    entered: int
    left: int


@dataclass(frozen=True)
class Report(Record):
    """What is known once a query is done."""

    query: Media
    notice: str  # why the query cannot match anything; usually empty
    stages: tuple[StageCount, ...]
    incomplete: tuple[str, ...] = field(default=(), kw_only=True)  # why results may be missing; usually empty


class Matches(tuple[Match, ...]):
    incomplete: tuple[str, ...] = ()  # as in a `Report`


class Added(NamedTuple):
    video: Video
    matches: Matches


@dataclass(frozen=True)
class JobStatus:
    """How far a background job has come, in seconds of video."""

    output: str  # what it makes
    done: float
    total: float
    seconds_left: float = 0.0  # of real time, at its pace so far; 0 until that is known


@dataclass(frozen=True)
class Status(Record):
    version: str
    services: Mapping[str, str]  # "serving", or what is wrong
    videos: int
    duration: float
    shots: int
    jobs: tuple[JobStatus, ...] = ()

    @property
    def healthy(self) -> bool:
        return all(state == "serving" for state in self.services.values())
