"""Compares each of a library's videos with the others."""

import unicodedata
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace

from clipmatch._client import convert, entries
from clipmatch._client.results import OnProgress
from clipmatch._client.session import Session
from clipmatch.duplicates import verdicts
from clipmatch.duplicates.pairs import by_content, grouped
from clipmatch.duplicates.records import Duplicate, Duplicates
from clipmatch.errors import NotFoundError
from clipmatch.records import Filter, Video
from clipmatch.v1.monitoring_pb2 import FindRepeatsRequest

_COMPARED_AT_ONCE = 2


def duplicates(
    session: Session,
    *,
    clips: bool = False,
    where: Filter | None = None,
    ignore: Iterable[tuple[str, str]] = (),
    on_progress: OnProgress | None = None,
) -> Duplicates:
    videos = list(entries.videos(session, where))
    contents = by_content(videos)
    first_name = {names[0].content_hash: names[0] for names in contents}
    content_of = {_composed(video.name): video.content_hash for video in videos}
    by_name = {frozenset(map(_composed, pair)) for pair in ignore}
    ignored = {frozenset(map(content_of.get, pair)) for pair in by_name}
    incomplete: list[str] = []
    judge = verdicts.repeated if clips else verdicts.judged

    def compare(video: Video) -> list[Duplicate]:
        request = FindRepeatsRequest(
            collection=session.collection, filter=convert.filter_message(where), video=video.name, clips=clips
        )
        found = []
        with suppress(NotFoundError):  # it has been removed meanwhile
            for response in session.gather(lambda stub: stub.FindRepeats(request)):
                incomplete.extend(f"{video.name}: {cause}" for cause in response.incomplete)
                if not response.HasField("match"):
                    continue
                match = convert.match(response.match)
                other = first_name.get(match.video_info.content_hash, match.video_info)
                if frozenset((video.content_hash, other.content_hash)) not in ignored:
                    found.append(judge(video, replace(match, video=other.name, video_info=other)))
        return [pair for pair in found if pair]

    twins = (pair for names in contents if not clips for pair in verdicts.identical(names))
    pairs = [pair for pair in twins if frozenset(map(_composed, (pair.query, pair.video))) not in by_name]
    distinct = list(first_name.values())
    done, total = 0.0, sum(video.duration for video in distinct)
    workers = ThreadPoolExecutor(_COMPARED_AT_ONCE, "clipmatch-duplicates")
    try:
        for video, work in [(video, workers.submit(copy_context().run, compare, video)) for video in distinct]:
            pairs += work.result()
            done += video.duration
            if on_progress:
                on_progress(done, total)
    finally:
        workers.shutdown(wait=False, cancel_futures=True)
    answer = Duplicates(grouped(pairs, clips))
    answer.incomplete = tuple(sorted(incomplete))
    return answer


def _composed(name: str) -> str:
    """File systems and editors differ in how they spell an accented letter."""
    return unicodedata.normalize("NFC", name)
