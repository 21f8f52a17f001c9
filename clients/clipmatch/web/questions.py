"""What the page can ask of a library, and the replies that it keeps for Back, Show more and Save as."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from cachetools import LRUCache, cached

from clipmatch.concepts.records import UnknownConcept
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.library import Library
from clipmatch.looks import LookAlike, Mark, Profile
from clipmatch.monitoring.records import CHANNEL, LoggedAiring
from clipmatch.records import Filter, InLibrary, Match, Source, Video
from clipmatch.render.answers import Answer
from clipmatch.rpc.scope import Scope
from clipmatch.storyboard import Storyboard

MODES: dict[str, type] = {"search": Match, "trace": Source, "similar": LookAlike, "airings": LoggedAiring}

_LOOK_ALIKES = 48
_MAX_KEPT = 32  # of replies, storyboards and profiles, each
_MAX_TABS = 64


@dataclass(frozen=True)
class Clip:
    """A dropped file, or a range of a library video."""

    name: str
    query: str | InLibrary
    start: float = 0
    end: float | None = None
    address: tuple[tuple[str, str], ...] = ()  # the parameters that name it in the page's address
    content_hash: str = ""  # so that nothing kept for a library video outlives its content


@dataclass(frozen=True)
class Question:
    mode: str
    clips: tuple[Clip, ...]
    by: tuple[str, ...] = ()
    like: tuple[Mark, ...] = ()
    unlike: tuple[Mark, ...] = ()
    channel: str = ""
    since: datetime | None = None
    until: datetime | None = None

    @property
    def where(self) -> Filter:
        return Filter((), {CHANNEL: self.channel} if self.channel else {}, self.since, self.until)


@dataclass(frozen=True)
class Reply:
    kind: type
    answers: Sequence[Answer]
    clips: Sequence[Clip] = ()  # one for each answer; none for a question in words
    notices: Sequence[str] = ()
    where: Filter | None = None
    unknown: Sequence[UnknownConcept] = ()


@dataclass
class Activity:
    """What a browser tab is waiting for."""

    scope: Scope = field(default_factory=Scope)
    text: str = ""


class Asker:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._lock = threading.Lock()
        self._replies: LRUCache[Hashable, Reply] = LRUCache(_MAX_KEPT)
        self._profiles: LRUCache[Hashable, Profile] = LRUCache(_MAX_KEPT)  # they spare later rounds the decoding
        self._activities: LRUCache[str, Activity] = LRUCache(_MAX_TABS)
        self.storyboard = cached(LRUCache(_MAX_KEPT), lock=self._lock)(self._storyboard)

    def reply(self, key: Hashable, tab: str, ask: Callable[[Activity], Reply]) -> Reply:
        """The reply that is kept under `key`, or a new one. That cancels whatever the tab was waiting for."""
        activity = Activity()
        with self._lock:
            if kept := self._replies.get(key):
                return kept
            abandoned, self._activities[tab] = self._activities.get(tab), activity
        if abandoned:
            abandoned.scope.cancel()
        reply = activity.scope.run(lambda: ask(activity))
        with self._lock:
            self._replies[key], activity.text = reply, ""
        return reply

    def progress(self, tab: str) -> str:
        with self._lock:
            return self._activities.get(tab, Activity()).text

    def ask(self, question: Question, activity: Activity) -> Reply:
        """Of several clips, one that cannot be read leaves a notice, and the others are answered."""
        answers, clips = [], []
        like, unlike, notices = self._marks(question)

        def report(place: str, done: float, total: float) -> None:
            activity.text = f"{place}: {min(done / total, 1):.0%}" if total else f"{place} …"

        for number, clip in enumerate(question.clips, 1):
            count = f" ({number} of {len(question.clips)})" if len(question.clips) > 1 else ""
            on_progress = partial(report, f"Looking for {clip.name}{count}")
            on_progress(0, 0)
            try:
                with ThreadPoolExecutor(1) as beside:
                    if number == 1:  # it is drawn first
                        beside.submit(copy_context().run, self.storyboard, clip)
                    answers.append(self._answer(question, clip, like, unlike, on_progress))
                clips.append(clip)
            except InvalidInputError as error:
                notices.append(f"{clip.name}: {str(error).removeprefix(f'{clip.query}: ')}")
        if not answers:
            raise InvalidInputError(" ".join(notices))
        if not (self._library.spans_collections or any(self._library.videos())):
            notices.append("The library is empty. Add a folder to it first.")
        return Reply(MODES[question.mode], answers, clips, notices, question.where)

    def _answer(
        self,
        question: Question,
        clip: Clip,
        like: Sequence[Mark],
        unlike: Sequence[Mark],
        on_progress: Callable[[float, float], None],
    ) -> Answer:
        library = self._library
        part: dict[str, Any] = {"start": clip.start, "end": clip.end}
        options: dict[str, Any] = {"on_progress": on_progress, "by": question.by[0] if question.by else None}
        results: Any
        if question.mode == "similar":
            with self._lock:
                profile = self._profiles.get((clip, question.by))
            options |= {"by": question.by, "like": like, "unlike": unlike, "top": _LOOK_ALIKES}
            results = library.similar(profile, **options) if profile else library.similar(clip.query, **options | part)
            profile = results.profile
            if not (like or unlike):  # a profile carries what feedback has made of it, and marks can be undone
                with self._lock:
                    self._profiles[clip, question.by] = profile
        elif question.mode == "airings":
            if clip.start or clip.end:
                raise InvalidInputError("airings are counted for whole clips. Use Search for a part of a video.")
            results = library.airings(clip.query, where=question.where, **options)
        else:
            results = (library.trace if question.mode == "trace" else library.search)(clip.query, **options | part)
        found, report = list(results), results.report
        return Answer(
            clip.name, clip.query, report.query, found, clip.start, clip.end, report.incomplete, report.notice
        )

    def _marks(self, question: Question) -> tuple[list[Mark], list[Mark], list[str]]:
        """The likes and unlikes whose videos are still there, and a notice for each video that is not."""
        gone = {mark.video for mark in (*question.like, *question.unlike) if not video_named(self._library, mark.video)}
        like, unlike = (
            [mark for mark in marks if mark.video not in gone] for marks in (question.like, question.unlike)
        )
        return like, unlike, [f"{name} has left the library, so its marks are ignored." for name in sorted(gone)]

    def _storyboard(self, clip: Clip) -> Storyboard:
        return self._library.storyboard(clip.query, start=clip.start, end=clip.end)


def video_named(library: Library, name: str) -> Video | None:
    """The video of exactly this name. `Library.get` would take a namesake too."""
    with suppress(NotFoundError):
        video = library.get(name)
        return video if video.name == name else None
    return None
