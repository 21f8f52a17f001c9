"""What look-alike search takes and returns."""

import re
from dataclasses import dataclass
from typing import Self

from clipmatch.records import Located, ShotPair, Video

BY_SHOTS = "shots"  # a way to rank clips; every other name is a descriptor of the features service
BY_TEXT = "text"  # what the profile of a description in words is made by
DESCRIPTORS = {
    BY_SHOTS: "clips whose shots look alike, one to one and in order",
    "neural": "what is in the picture",
    "texture": "grain and pattern, in grey",
    "colour": "the mix of colours",
    "classic": "colour, Gabor texture and shape together, with no network",
    "sound": "what it sounds like",
}
FEEDBACK = ("arbfn", "rbf", "rocchio")  # the first is the default
DEFAULT_TOP, MAX_RESULTS = 16, 1000

_SECONDS = r"\d+(?:\.\d*)?"


@dataclass(frozen=True)
class Mark:
    """A library video, or a stretch of one, that is liked or not."""

    video: str
    start: float = 0
    end: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads NAME, NAME@START-END or NAME@START-, in seconds."""
        if found := re.fullmatch(rf"(.+)@({_SECONDS})-({_SECONDS})?", text, re.DOTALL):
            return cls(found[1], float(found[2]), float(found[3]) if found[3] else None)
        return cls(text)

    def __str__(self) -> str:
        if self.end is None:
            return f"{self.video}@{self.start:.3f}-" if self.start else self.video
        return f"{self.video}@{self.start:.3f}-{self.end:.3f}"


@dataclass(frozen=True)
class LookAlike(Located):
    """A shot, a clip or a whole video that is like the query. The last four fields come from comparing by shots."""

    video: str
    start: float
    end: float
    score: float
    video_info: Video
    vision: float | None = None
    order: float | None = None
    interference: float | None = None
    pairs: tuple[ShotPair, ...] = ()

    @property
    def mark(self) -> Mark:
        return Mark(self.video, self.start, self.end)


@dataclass(frozen=True)
class Profile:
    """A query as descriptors, with what feedback has made of it. Any library takes it as a query."""

    data: bytes  # a clipmatch.v1.Profile message
