"""Searching files that are in no library. Each is sampled, and decoded in full only where a query may lie."""

import math
import os
import secrets
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from clipmatch import connecting
from clipmatch._client import convert
from clipmatch._client.queries import Query
from clipmatch._client.results import OnProgress, Results
from clipmatch._client.skim import (
    MIN_SAMPLE_GAP_SECONDS,
    OnError,
    OnFile,
    SkimmedFile,
    SkimmedFiles,
    Wanted,
    side_by_side,
    size_of,
    without_skim_note,
)
from clipmatch.duplicates.records import Duplicates
from clipmatch.errors import ClipmatchError, InvalidInputError
from clipmatch.folders import media_files
from clipmatch.library import Library
from clipmatch.records import Filter, Hit, InLibrary, Match, MatchBy, Media, Report, Source
from clipmatch.v1 import skim_pb2 as pb
from clipmatch.v1.media_pb2 import TimeRange

Found = TypeVar("Found", bound=Hit)

MAX_SPEED_UP = 1.25  # the shortest result still holds a sample if it plays this much faster than the query
_MIN_SKIMMED_SECONDS = 20.0  # a shorter file costs little more to decode than to sample and store twice
_MANY_QUERIES = 16  # so many, with half the bytes of the files, would have most of them decoded anyway
_COMPLETE, _NEARLY_COMPLETE = 0.98, 0.9  # shares of the query
_EDGE_SECONDS = 0.2  # a result that ends so near to the end of a decoded range may go on beyond it
_CHEAP_SKIM = 0.08  # of the cost of decoding everything; a dearer skim is first tried on a few samples
_TRIAL_GAP_SECONDS = 20.0
_DUPLICATE_GAP_SECONDS = 6.4
_DENSE_GAP_SECONDS = 2.1  # frames a second apart are still alike, and many streams have a keyframe every two
_MIN_SAMPLES_IN_A_COPY = 3
_MAX_BLANK_SHARE = 0.5


@dataclass
class _Prepared:
    """A query, decoded once, and what the samples say of it."""

    file: Query
    purpose: "pb.SkimPurpose.ValueType"
    by: MatchBy | None
    part: TimeRange | None
    where: Filter | None
    media: Media | None = None  # of the file that was given, if `file` is its fingerprint
    likely: pb.FindLikelyRangesResponse | None = None
    error: ClipmatchError | None = None

    @property
    def question(self) -> object:
        return self.purpose, self.by, self.part, self.where


def open_files(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    program: int | None = None,
    on_file: OnFile = lambda path, video: None,
    on_error: OnError | None = None,
    model_folder: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> "Files":
    """Opens files and folders for searching, with no library to set up. Nothing is read until the first query.

    `on_file` is told the facts of each file that has been read. A file that cannot be read is an error, unless
    `on_error` takes it. `program` chooses a programme of transport streams.
    """
    given = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    found = [str(each) for path in given for each in (media_files(path) if os.path.isdir(path) else [path])]  # noqa: PTH112
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="clipmatch-")))
        (folder / "library").mkdir()
        library = cleanup.enter_context(connecting.open(folder / "library", model_folder=model_folder, timeout=timeout))
        skimmed = SkimmedFiles(library._session, found, program, on_file, on_error or _raise)
        return Files(library, skimmed, folder, cleanup.pop_all())


class Files:
    """Made by `clipmatch.open_files`. Its methods take and return what those of a `Library` do.

    `on_progress` counts the bytes of the files in each pass over them, and then the seconds of the query.
    """

    def __init__(self, library: Library, skimmed: SkimmedFiles, folder: Path, cleanup: ExitStack) -> None:
        self.library = library  # for `clipmatch.exports.save`; it holds only what the queries so far have needed
        self._skimmed, self._folder, self._cleanup = skimmed, folder, cleanup
        self._prepared: dict[Query, _Prepared] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def read_whole(self, *, on_progress: OnProgress | None = None) -> None:
        """Decodes all of every file, as adding it to a library does."""
        with self._lock:
            self._skimmed.decode_whole(self._skimmed.files, on_progress)

    def unseen(self) -> list[str]:
        """The parts of the files that could not be read, as sentences. Each answer's `incomplete` has them too."""
        return list(self._skimmed.unseen())

    def prepare(
        self,
        queries: Sequence[Query],
        *,
        trace: bool = False,
        by: MatchBy | None = None,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
    ) -> None:
        """Lets several queries share one pass over the files. Then call `search`, or `trace`, for each."""
        purpose, part = pb.SKIM_PURPOSE_TRACE if trace else pb.SKIM_PURPOSE_SEARCH, convert.range_message(start, end)
        with self._lock:
            self._prepare({query: _Prepared(query, purpose, by, part, where) for query in queries}, on_progress)

    def search(
        self,
        clip: Query,
        *,
        by: MatchBy | None = None,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
    ) -> Results[Match]:
        """Every occurrence of a clip or a still image, best first."""
        ask = partial(self.library.search, by=by, start=start, end=end, where=where, on_progress=on_progress)
        query = _Prepared(clip, pb.SKIM_PURPOSE_SEARCH, by, convert.range_message(start, end), where)
        return Results(self._answer(query, ask, self._around_matches, on_progress))

    def trace(
        self,
        edit: Query,
        *,
        by: MatchBy | None = None,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        prefer: str | Sequence[str] = (),
        on_progress: OnProgress | None = None,
    ) -> Results[Source]:
        """The source of each stretch of an edit, in the edit's order."""
        ask = partial(
            self.library.trace, by=by, start=start, end=end, where=where, prefer=prefer, on_progress=on_progress
        )
        query = _Prepared(edit, pb.SKIM_PURPOSE_TRACE, by, convert.range_message(start, end), where)
        return Results(self._answer(query, ask, self._around_sources, on_progress))

    def duplicates(
        self,
        *,
        clips: bool = False,
        where: Filter | None = None,
        ignore: Iterable[tuple[str, str]] = (),
        on_progress: OnProgress | None = None,
    ) -> Duplicates:
        """Pairs of files with the same footage. With `clips`, pairs of ranges, for which every file is decoded."""
        with self._lock:
            if clips:
                self.read_whole(on_progress=on_progress)
            else:
                self._decode_likely_duplicates(where, on_progress)
            pairs = self.library.duplicates(clips=clips, where=where, ignore=ignore, on_progress=on_progress)
        pairs.incomplete = (*pairs.incomplete, *self.unseen())
        return pairs

    def _prepare(self, queries: dict[Query, _Prepared], on_progress: OnProgress | None) -> None:
        skimmed, sizes = self._skimmed, list(map(size_of, queries))
        are_many = len(queries) >= _MANY_QUERIES and 2 * sum(sizes) > sum(file.size for file in skimmed.files)
        if are_many or any(query.by == "sound" or isinstance(query.file, InLibrary) for query in queries.values()):
            self.read_whole(on_progress=on_progress)
        if not skimmed.partial:
            return
        self._prepared |= queries
        side_by_side(list(queries.values()), lambda query, _: self._describe(query), sizes, on_progress)
        usable = [query for query in queries.values() if query.likely]
        shortest = min((query.likely.shortest_result for query in usable if query.likely), default=math.inf)
        if not usable:
            return
        # If the queries were spread over the files, and would fill half of each, a skim could not gain.
        seconds = sum(_seconds(query) for query in usable) / len(skimmed.partial)
        self._sample(usable, shortest / MAX_SPEED_UP, max(_MIN_SKIMMED_SECONDS, 2 * seconds), on_progress)
        if skimmed.partial:
            side_by_side(usable, lambda query, _: self._compare(query), [1] * len(usable), None)
            # A query that needed a second look is unlikely to be explained without its faint ranges.
            first = (each for query in usable for each in _likely(query, faint=_had_second_look(query)))
            faint = (each for query in usable for each in _likely(query, faint=True))
            skimmed.decode([*first, *self._blank_stretches(shortest)], on_progress, maybe_later=faint)

    def _sample(
        self, queries: list[_Prepared], gap: float, min_duration: float, on_progress: OnProgress | None
    ) -> None:
        """A file that resembles a query throughout has to be decoded whole, so little is spent on finding that out."""
        skimmed = self._skimmed
        skimmed.sample(
            skimmed.files, pb.Excerpt(sample_gap=gap, min_duration=min_duration, max_cost=_CHEAP_SKIM), on_progress
        )
        if not (costly := [file for file in skimmed.files if file.lacks(pb.Excerpt(sample_gap=gap))]):
            return
        skimmed.sample(costly, pb.Excerpt(sample_gap=_TRIAL_GAP_SECONDS), on_progress)
        named, resembling = skimmed.by_name(), set[SkimmedFile]()

        def compare(query: _Prepared, _: OnProgress) -> None:
            likely = skimmed.likely_ranges(query.file, pb.SKIM_PURPOSE_RESEMBLANCE, query.part, query.where)
            resembling.update(named[each.video] for each in likely.ranges)

        if skimmed.partial:
            side_by_side(queries, compare, [1] * len(queries), None)
        skimmed.decode_whole(resembling.intersection(costly), on_progress)
        skimmed.sample(costly, pb.Excerpt(sample_gap=gap), on_progress)

    def _describe(self, query: _Prepared) -> None:
        """A fingerprint file spares decoding the query again.

        It cannot hold a part of the query. Nor has it the file's size, by which a trace knows the edit among the files.
        """
        size = size_of(query.file)
        is_needed_itself = size and (query.part or any(file.size == size for file in self._skimmed.files))
        try:
            if not is_needed_itself:
                path = self._folder / f"{secrets.token_hex(8)}.clipmatch"
                query.media, query.file = self.library.export(query.file, path), path
            self._compare(query, compares=False)
        except InvalidInputError as error:
            query.error = error

    def _compare(self, query: _Prepared, compares: bool = True, second_look: bool = False) -> None:
        query.likely = self._skimmed.likely_ranges(
            query.file, query.purpose, query.part, query.where, compares=compares, second_look=second_look
        )

    def _last_resort(self, query: _Prepared) -> Wanted:
        """For a query that is still unexplained, to which a library would give a second look."""
        if not _had_second_look(query):
            self._compare(query, second_look=True)
        return _likely(query, faint=True)

    def _blank_stretches(self, shortest: float) -> Wanted:
        for name, file in self._skimmed.by_name().items():
            yield from ((name, start, end) for start, end in file.blank if end - start > shortest)

    def _answer(
        self,
        asked: _Prepared,
        ask: Callable[[Query], Results[Found]],
        around: Callable[[_Prepared, Results[Found]], Wanted],
        on_progress: OnProgress | None,
    ) -> Generator[Found | Report]:
        """Decodes more, and asks again, for as long as the results suggest that there is more to find."""
        with self._lock:
            query = self._prepared.pop(given := asked.file, asked)
            if query is asked or query.question != asked.question:
                query = replace(asked, file=query.file)
                self._prepare({given: query}, on_progress)
                self._prepared.pop(given, None)
            if query.error:
                raise query.error
            results = ask(query.file)
            while self._skimmed.partial and self._skimmed.decode(list(around(query, results)), on_progress):
                results = ask(query.file)
        yield from map(_without_skim_note, results)
        report = results.report
        incomplete = *report.incomplete, *self.unseen()
        yield replace(report, query=query.media or report.query, incomplete=incomplete)

    def _around_matches(self, query: _Prepared, matches: Results[Match]) -> Wanted:
        assert query.likely
        reach = query.likely.reach + query.likely.shortest_result
        for match in matches:
            if match.differences.coverage < _COMPLETE:
                yield match.video, match.start - reach, match.end + reach
        if not any(match.differences.coverage >= _NEARLY_COMPLETE for match in matches):
            yield from self._last_resort(query)

    def _around_sources(self, query: _Prepared, sources: Results[Source]) -> Wanted:
        assert query.likely
        named, reach = self._skimmed.by_name(), query.likely.reach
        for source in (each for first in sources for each in (first, *first.alternatives)):
            if not named[source.video].holds(source.start - _EDGE_SECONDS, source.end + _EDGE_SECONDS):
                yield source.video, source.start - reach, source.end + reach
        traced = sum(source.query_end - source.query_start for source in sources)
        if _seconds(query, sources.report.query) - traced > MIN_SAMPLE_GAP_SECONDS:
            yield from self._last_resort(query)

    def _decode_likely_duplicates(self, where: Filter | None, on_progress: OnProgress | None) -> None:
        skimmed = self._skimmed
        samples = pb.Excerpt(
            sample_gap=_DUPLICATE_GAP_SECONDS, dense_gap=_DENSE_GAP_SECONDS, min_duration=_MIN_SKIMMED_SECONDS
        )
        skimmed.sample(skimmed.files, samples, on_progress)
        pictured = {file: file.video.duration for file in skimmed.files if file.video and file.video.kind != "sound"}
        # Any file may hold the shortest.
        samples.sample_gap = min(samples.sample_gap, min(pictured.values(), default=0) / _MIN_SAMPLES_IN_A_COPY)
        samples.dense_gap = min(samples.dense_gap, samples.sample_gap)
        skimmed.sample(skimmed.files, samples, on_progress)
        named, sizes = skimmed.by_name(), Counter(file.size for file in skimmed.files)
        likely = {
            file
            for file, seconds in pictured.items()
            if sizes[file.size] > 1 or sum(end - start for start, end in file.blank) > _MAX_BLANK_SHARE * seconds
        }

        def compare(name: str, _: OnProgress) -> None:
            if partners := skimmed.partners(named[name], where):
                likely.update(named[each] for each in (name, *partners))

        if skimmed.partial:
            names = [name for name, file in named.items() if file in pictured and not file.has_failed]
            side_by_side(names, compare, [named[name].size for name in names], on_progress)
        skimmed.decode_whole(likely, on_progress)
        for file in skimmed.partial:
            skimmed.forget_ranges(file)


def _without_skim_note(result: Found) -> Found:
    changes: dict[str, Any] = {"video_info": without_skim_note(result.video_info)}
    if isinstance(result, Source):
        changes["alternatives"] = tuple(map(_without_skim_note, result.alternatives))
    return replace(result, **changes)


def _likely(query: _Prepared, faint: bool) -> Wanted:
    """The clear ranges, and with `faint` the others too."""
    ranges = query.likely.ranges if query.likely else ()
    return [(each.video, each.range.start, each.range.end) for each in ranges if faint or not each.faint]


def _had_second_look(query: _Prepared) -> bool:
    return bool(query.likely and query.likely.had_second_look)


def _seconds(query: _Prepared, media: Media | None = None) -> float:
    """Of the part that is used. 0 if that is not known yet."""
    media, part = query.media or media, query.part or TimeRange()
    return max(min(part.end or math.inf, media.duration) if media else part.end, part.start) - part.start


def _raise(path: str, error: ClipmatchError) -> None:
    raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}", error.reason) from None
