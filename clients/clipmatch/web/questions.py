"""What the page can ask of a library."""

import contextvars
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from clipmatch.concepts.records import UnknownConcept
from clipmatch.errors import InvalidInputError
from clipmatch.library import Library
from clipmatch.looks import LookAlike, Mark
from clipmatch.records import InLibrary, Match, Source
from clipmatch.render.answers import Answer, VideoRange, video_ranges
from clipmatch.storyboard import Storyboard

_LOOK_ALIKES = 48
_MOST_FINDINGS = 1000


@dataclass(frozen=True)
class Clip:
    """A dropped file, or a stretch of the library."""

    name: str
    query: str | InLibrary
    start: float = 0
    end: float | None = None


@dataclass(frozen=True)
class Feedback:
    by: Sequence[str] = ()
    like: Sequence[Mark] = ()
    unlike: Sequence[Mark] = ()


@dataclass(frozen=True)
class Reply:
    kind: type
    answer: Answer
    clip: Clip | None = None
    board: Storyboard | None = None  # the clip's
    notice: str = ""
    unknown: Sequence[UnknownConcept] = ()
    feedback: Feedback = field(default_factory=Feedback)
    profile: Any = None  # the clip as descriptors, which spares later rounds its decoding


def ask(library: Library, mode: str, clip: Clip, feedback: Feedback, earlier: Reply | None) -> Reply:
    """`earlier` is the page's last reply, of which whatever still holds is used again."""
    earlier = earlier if earlier and earlier.clip == clip else None
    stretch: dict[str, Any] = {"start": clip.start, "end": clip.end}
    with ThreadPoolExecutor(1) as beside:
        board = beside.submit(
            contextvars.copy_context().run,
            lambda: (earlier and earlier.board) or library.storyboard(clip.query, **stretch),
        )
        kind: type
        results: Any
        if mode == "search":
            kind, results = Match, library.search(clip.query, **stretch)
        elif mode == "trace":
            kind, results = Source, library.trace(clip.query, **stretch)
        elif mode == "similar":
            profile = earlier.profile if earlier and earlier.feedback.by == feedback.by else None
            query = {"query": profile} if profile else {"query": clip.query, **stretch}
            kind, results = LookAlike, library.similar(**query, **vars(feedback), top=_LOOK_ALIKES)
        else:
            raise InvalidInputError(f"There is no way to ask called {mode!r}.")
        found, pictures = list(results), board.result()
    answer = Answer(clip.name, clip.query, pictures.media, found, **stretch)
    profile = results.profile if mode == "similar" else None
    return Reply(kind, answer, clip, pictures, results.report.notice, feedback=feedback, profile=profile)


def find(library: Library, expression: str) -> Reply:
    findings = library.find(expression, limit=_MOST_FINDINGS)
    notice = f"These are the first {len(findings):,} of {findings.total:,}." if findings.total > len(findings) else ""
    answer = Answer(expression, None, None, video_ranges(library, findings))
    return Reply(VideoRange, answer, notice=notice, unknown=findings.unknown)
