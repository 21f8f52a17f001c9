"""Some files and a passing library that holds as little of each as the queries so far have needed."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import TypeVar

from clipmatch._client import adding, convert, entries, identity, queries, uploads
from clipmatch._client.queries import Query
from clipmatch._client.results import OnProgress
from clipmatch._client.session import Session
from clipmatch._util.cpu import usable_cores
from clipmatch._util.formatting import clock
from clipmatch.errors import ClipmatchError, PreconditionError
from clipmatch.records import Filter, Program, Video
from clipmatch.v1 import skim_pb2 as pb
from clipmatch.v1.gateway_pb2 import SkimVideoResponse
from clipmatch.v1.media_pb2 import Summary, TimeRange

T = TypeVar("T")
Range = tuple[float, float]
Wanted = Iterable[tuple[str, float, float]]  # names, each with a range
OnFile = Callable[[str, Video], object]
OnError = Callable[[str, ClipmatchError], object]

SAMPLES = "samples"  # the collection
MIN_SAMPLE_GAP_SECONDS = 0.5  # a library has no more keyframes than that
_MAX_AT_ONCE = 8
_MIN_RANGE_GAP_SECONDS = 4.0  # decoding starts at a keyframe, so a shorter gap saves nothing
_MAX_REPEATED_SHARE = 0.15  # of a file, that a later round may have to decode again
_MAX_DECODED_SHARE = 0.7  # of a file, over all its rounds of ranges; beyond that it is decoded whole
_MAX_HARMLESS_DAMAGE_SECONDS = 1.0  # an occurrence is still found around a shorter stretch


@dataclass(eq=False)
class SkimmedFile:
    path: str
    program: int | None
    size: int = 0
    video: Video | None = None  # once it has been read in some way
    sample_gap: float = math.inf
    dense_gap: float = math.inf
    blank: list[Range] = field(default_factory=list)
    summary: Summary | None = None  # of the whole file, from its samples
    ranges: list[Range] = field(default_factory=list)
    decoded_seconds: float = 0.0
    is_whole: bool = False
    has_failed: bool = False

    @property
    def upload(self) -> uploads.File:
        return Program(self.path, self.program) if self.program else self.path

    def lacks(self, samples: pb.Excerpt) -> bool:
        is_sparser = self.sample_gap > samples.sample_gap or self.dense_gap > (samples.dense_gap or math.inf)
        return is_sparser and not (self.is_whole or self.has_failed)

    def holds(self, start: float, end: float) -> bool:
        start, end = max(start, 0), min(end, self.video.duration if self.video else end)
        return self.is_whole or any(first <= start and end <= last for first, last in self.ranges)


class SkimmedFiles:
    """Not for several threads at once, unless every file is whole."""

    def __init__(
        self, session: Session, paths: Iterable[str], program: int | None, on_file: OnFile, on_error: OnError
    ) -> None:
        self._session, self._samples = session, replace(session, collection=SAMPLES)
        self._on_file, self._on_error = on_file, on_error
        distinct = {uploads.absolute(path): path for path in paths}
        self.files = [SkimmedFile(path, program, size_of(path)) for path in distinct.values()]

    @property
    def partial(self) -> list[SkimmedFile]:
        return [file for file in self.files if not (file.is_whole or file.has_failed)]

    def by_name(self) -> dict[str, SkimmedFile]:
        return {file.video.name: file for file in self.files if file.video}

    def unseen(self) -> Iterator[str]:
        """The parts of the files in which an occurrence could hide."""
        for file in sorted(self.files, key=lambda file: file.path):
            yield from (f"In {file.path}, {cause}." for cause in (_unseen(file.video) if file.video else ()))

    def sample(self, files: Iterable[SkimmedFile], excerpt: pb.Excerpt, on_progress: OnProgress | None) -> None:
        """Sees that these files have their samples as close as the excerpt says, unless that exceeds its `max_cost`."""

        def work(file: SkimmedFile, progress: OnProgress) -> None:
            if excerpt.sample_gap < MIN_SAMPLE_GAP_SECONDS:
                self._add_whole(file, progress)
                return
            if file.video and file.sample_gap < math.inf:
                entries.remove(self._samples, file.video.name)
            file.sample_gap = file.dense_gap = math.inf
            if response := self._skim(self._samples, file, excerpt, progress):
                file.sample_gap, file.dense_gap = excerpt.sample_gap, excerpt.dense_gap or excerpt.sample_gap
                file.blank = [(each.start, each.end) for each in response.blank]
                file.summary = response.video.summary
                del file.summary.left_out[-1]  # the note that it was skimmed

        self._each([file for file in files if file.lacks(excerpt)], work, on_progress)

    def decode(self, wanted: Wanted, on_progress: OnProgress | None, maybe_later: Wanted = ()) -> bool:
        """Says whether any range was new.

        Each round decodes a file's earlier ranges again. Where those are long, it takes `maybe_later` along now.
        """
        more, later = self._new_ranges(wanted), self._new_ranges(maybe_later)

        def work(file: SkimmedFile, progress: OnProgress) -> None:
            assert file.video
            ranges = _merged(file.ranges + more[file])
            if _seconds(ranges, file.video.duration) > _MAX_REPEATED_SHARE * file.video.duration:
                ranges = _merged(ranges + later.get(file, []))
            file.decoded_seconds += _seconds(ranges, file.video.duration)
            if file.decoded_seconds > _MAX_DECODED_SHARE * file.video.duration:
                self._add_whole(file, progress)
                return
            self.forget_ranges(file)
            excerpt = pb.Excerpt(
                ranges=[TimeRange(start=start, end=end) for start, end in ranges], summary=file.summary
            )
            if self._skim(self._session, file, excerpt, progress):
                file.ranges = ranges

        self._each(list(more), work, on_progress)
        return bool(more)

    def _new_ranges(self, wanted: Wanted) -> dict[SkimmedFile, list[Range]]:
        named, ranges = self.by_name(), dict[SkimmedFile, list[Range]]()
        for name, start, end in wanted:
            if not ((file := named[name]).holds(start, end) or file.has_failed):
                ranges.setdefault(file, []).append((max(start, 0), end))
        return ranges

    def decode_whole(self, files: Iterable[SkimmedFile], on_progress: OnProgress | None) -> None:
        wanted = set(files)
        self._each([file for file in self.partial if file in wanted], self._add_whole, on_progress)

    def forget_ranges(self, file: SkimmedFile) -> None:
        if file.video and file.ranges:
            entries.remove(self._session, file.video.name)
        file.ranges = []

    def likely_ranges(
        self,
        query: Query,
        purpose: "pb.SkimPurpose.ValueType",
        part: TimeRange | None,
        where: Filter | None,
        *,
        compares: bool = True,
        second_look: bool = False,
    ) -> pb.FindLikelyRangesResponse:
        """Unless it `compares`, the answer has no ranges, and only says how close the samples must lie."""
        options = pb.LikelyRangesOptions(purpose=purpose, query_range=part, filter=convert.filter_message(where))
        options.sample_collection, options.second_look = SAMPLES if compares else "", second_look
        return self._ask_for_ranges(self._session, options, query)

    def partners(self, file: SkimmedFile, where: Filter | None) -> set[str]:
        """The names of the sampled files that may hold the same footage."""
        assert file.video
        options = pb.LikelyRangesOptions(
            sample_collection=SAMPLES,
            purpose=pb.SKIM_PURPOSE_DUPLICATES,
            query_video=file.video.name,
            filter=convert.filter_message(where),
        )
        likely = self._ask_for_ranges(self._session if file.is_whole else self._samples, options, None)
        return {each.video for each in likely.ranges} - {file.video.name}

    @staticmethod
    def _ask_for_ranges(
        session: Session, options: pb.LikelyRangesOptions, query: Query | None
    ) -> pb.FindLikelyRangesResponse:
        *_, response = queries.ask(
            session,
            lambda gateway: lambda requests: [gateway.FindLikelyRanges(requests)],
            pb.FindLikelyRangesRequest,
            options,
            query,
        )
        return response

    def _skim(
        self, session: Session, file: SkimmedFile, excerpt: pb.Excerpt, on_progress: OnProgress
    ) -> SkimVideoResponse | None:
        """None if the file had to be added whole instead, or if the excerpt costs more than it may."""
        options = pb.SkimOptions(excerpt=excerpt)
        if source := identity.source_file(file.path):  # anything else, such as a pipe, can be read only once
            options.entry.name = f"{source.name}#{file.program}" if file.program else ""
            identity.describe_file(options.entry, source)
            call = queries.ask(session, lambda gateway: gateway.SkimVideo, pb.SkimVideoRequest, options, file.upload)
            try:
                for response in call:
                    if response.HasField("progress"):
                        on_progress(response.progress.done, response.progress.total)
                self._note(file, without_skim_note(convert.video(response.video)))
                return response
            except PreconditionError as error:
                if error.reason == "SKIM_COSTLY":
                    return None
                if error.reason != "NOT_SKIMMABLE":
                    raise
        self._add_whole(file, on_progress)
        return None

    def _add_whole(self, file: SkimmedFile, on_progress: OnProgress) -> None:
        self.forget_ranges(file)
        self._note(file, adding.add(self._session, file.upload, on_progress=on_progress))
        file.is_whole = True

    def _note(self, file: SkimmedFile, video: Video) -> None:
        before, file.video = file.video, video
        if not before or list(_unseen(before)) != list(_unseen(video)):
            self._on_file(file.path, video)

    def _each(
        self,
        files: Sequence[SkimmedFile],
        work: Callable[[SkimmedFile, OnProgress], None],
        on_progress: OnProgress | None,
    ) -> None:
        def guarded(file: SkimmedFile, progress: OnProgress) -> None:
            try:
                work(file, progress)
            except ClipmatchError as error:
                self._on_error(file.path, error)
                file.has_failed = True

        side_by_side(files, guarded, [file.size for file in files], on_progress)


def side_by_side(
    items: Sequence[T], work: Callable[[T, OnProgress], None], sizes: Sequence[float], on_progress: OnProgress | None
) -> None:
    """Works on every core. Progress is reported in the unit of the items' sizes."""
    shares = [0.0] * len(items)

    def run(index: int) -> None:
        def progress(done: float, total: float) -> None:
            shares[index] = min(done / total, 1) if total else 0

        work(items[index], progress)
        shares[index] = 1

    workers = ThreadPoolExecutor(min(usable_cores() + 1, _MAX_AT_ONCE), "clipmatch-skim")
    try:
        largest_first = sorted(range(len(items)), key=lambda index: -sizes[index])
        for future in [workers.submit(copy_context().run, run, index) for index in largest_first]:
            while not wait([future], 0.2).done:  # waking also lets this thread handle a Ctrl-C
                if on_progress:
                    on_progress(sum(share * size for share, size in zip(shares, sizes, strict=True)), sum(sizes))
            future.result()
    finally:
        workers.shutdown(wait=False, cancel_futures=True)


def without_skim_note(video: Video) -> Video:
    """The library's entry says that the file was only skimmed, which takes nothing from an answer."""
    return replace(video, left_out=tuple(each for each in video.left_out if each.kind != "skimmed"))


def size_of(file: object) -> int:
    """0 for what is no file on disk. Whatever reads it reports why."""
    whole = file.file if isinstance(file, Program) else file
    try:
        return os.path.getsize(whole) if isinstance(whole, str | os.PathLike) else 0  # noqa: PTH202
    except (OSError, ValueError):
        return 0


def _merged(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start - merged[-1][1] < _MIN_RANGE_GAP_SECONDS:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _seconds(ranges: Iterable[Range], duration: float) -> float:
    return sum(min(end, duration) - start for start, end in ranges)


def _unseen(video: Video) -> Iterator[str]:
    yield from video.unread_footage
    if video.partial:
        yield f"what follows {clock(video.duration)} is missing, since the file is cut short"
    if lost := [each for each in video.damaged if each.end - each.start > _MAX_HARMLESS_DAMAGE_SECONDS]:
        yield f"{sum(each.end - each.start for each in lost):.1f} s are damaged, the first at {clock(lost[0].start)}"
