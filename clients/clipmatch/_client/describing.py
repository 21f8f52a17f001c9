"""The SDK's `describe`. A server reads no paths, so the client finds the files that are needed, and sends them."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from clipmatch._client import convert, origins, uploads
from clipmatch._client.origins import LocalFile, SourceFile
from clipmatch._client.results import OnProgress
from clipmatch._client.session import Session
from clipmatch.descriptions import DEFAULT_MODELS, PICTURES, SPEECH, Described
from clipmatch.errors import InvalidInputError, NotFoundError, PreconditionError, reading
from clipmatch.folders import media_files
from clipmatch.records import Filter
from clipmatch.v1 import describing_pb2 as pb
from clipmatch.v1.gateway_pb2 import DescribeVideosResponse

Name = str | os.PathLike[str]

_OTHER_FILE = "OTHER_FILE"
_OWN_PRECONDITIONS = ("CHECKPOINT_MOVED",)  # any other would be the same for every video

_logger = logging.getLogger("clipmatch")


@dataclass(frozen=True)
class _Task:
    """One content that is left to do."""

    name: str
    duration: float
    files: Sequence[SourceFile]  # those that may be its file
    may_use_keyframes: bool


def describe(
    session: Session,
    only: str | Sequence[str],
    *,
    where: Filter | None,
    models: Mapping[str, Name],
    language: str,
    files: Name | Iterable[Name],
    dry_run: bool,
    on_progress: OnProgress | None,
    on_notice: Callable[[str], object] | None,
) -> list[Described]:
    chosen = [only] if isinstance(only, str) else list(only) or list(DEFAULT_MODELS)
    if unknown := {*chosen, *models} - DEFAULT_MODELS.keys():
        raise InvalidInputError(
            f"{min(unknown)!r} is no source; choose from {', '.join(DEFAULT_MODELS)}.", "BAD_SOURCE"
        )
    by_size = _by_size([files] if isinstance(files, str | os.PathLike) else files)
    plans = []
    for source in (source for source in DEFAULT_MODELS if source in chosen):
        options = pb.DescribeOptions(
            collection=session.collection,
            source=source,
            filter=convert.filter_message(where),
            model=convert.text(os.fspath(models.get(source, ""))),
            language=convert.text(language),
        )
        plans.append((options, *_plan(session, options, by_size)))
    if dry_run:
        return [plan for _, plan, _ in plans]
    for _, plan, _ in plans:
        if plan.download_bytes:
            (on_notice or _logger.warning)(plan.download_notice)
    meter = _Meter(sum(plan.duration for _, plan, _ in plans), on_progress)
    return [_carry_out(session, options, plan, tasks, meter) for options, plan, tasks in plans]


@dataclass
class _Meter:
    total: float
    on_progress: OnProgress | None
    finished: float = 0.0

    def follow(self, responses: Iterable[DescribeVideosResponse], duration: float) -> None:
        """A job counts only what was left to do, which is the end of `duration`."""
        for progress in (response.progress for response in responses):
            self._report(max(duration - progress.total + progress.done, 0) if progress.total else 0)

    def advance(self, duration: float) -> None:
        self.finished += duration
        self._report(0)

    def _report(self, more: float) -> None:
        if self.on_progress:
            self.on_progress(min(self.finished + more, self.total), self.total)


def _plan(
    session: Session, options: pb.DescribeOptions, by_size: Mapping[int, Sequence[SourceFile]]
) -> tuple[Described, list[_Task]]:
    first, *pages = session.gather(lambda stub: stub.PlanDescribing(pb.PlanDescribingRequest(options=options)))
    tasks, without_file = [], []
    for pending in (pending for page in pages for pending in page.videos):
        video = pending.videos[0]
        files = [] if options.source == PICTURES else [*_added_from(pending), *by_size.get(video.header.size_bytes, ())]
        if files or not pending.needs_file:
            tasks.append(_Task(video.entry.name, video.summary.duration, files, not pending.needs_file))
        elif options.source == SPEECH:
            without_file.append(video.entry.name)
    # Queries need the picture model too, as on another machine than the one that described the library.
    is_needed = bool(tasks or first.model.dimensions)
    plan = Described(
        options.source,
        first.model.name,
        first.model.revision,
        first.download_bytes if is_needed else 0,
        len(tasks),
        sum(task.duration for task in tasks),
        from_keyframes=tuple(task.name for task in tasks if not task.files and options.source != PICTURES),
        without_file=tuple(without_file),
    )
    return plan, tasks


def _carry_out(
    session: Session, options: pb.DescribeOptions, plan: Described, tasks: Sequence[_Task], meter: _Meter
) -> Described:
    if options.source == PICTURES:
        if tasks or plan.download_bytes or options.model:
            meter.follow(_send(session, options, None), plan.duration)
        meter.advance(plan.duration)
        return plan
    done, from_keyframes, without_file, failed = [], [], list(plan.without_file), {}
    for task in tasks:
        options.video = task.name
        try:
            if any(_is_described_from(session, options, file, task, meter) for file in task.files):
                done.append(task)
            elif task.may_use_keyframes:
                meter.follow(_send(session, options, None), task.duration)
                done.append(task)
                from_keyframes.append(task.name)
            elif options.source == SPEECH:
                without_file.append(task.name)
        except (InvalidInputError, NotFoundError, PreconditionError) as error:
            if not _is_about_the_video(error):
                raise
            failed[task.name] = str(error)
        meter.advance(task.duration)
    return replace(
        plan,
        videos=len(done),
        duration=sum(task.duration for task in done),
        from_keyframes=tuple(from_keyframes),
        without_file=tuple(sorted(without_file)),
        failed=failed,
    )


def _is_described_from(
    session: Session, options: pb.DescribeOptions, file: SourceFile, task: _Task, meter: _Meter
) -> bool:
    try:
        meter.follow(_send(session, options, file), task.duration)
    except PreconditionError as error:
        if error.reason == _OTHER_FILE:
            return False
        raise
    return True


def _is_about_the_video(error: InvalidInputError | NotFoundError | PreconditionError) -> bool:
    if isinstance(error, PreconditionError):
        return error.reason in _OWN_PRECONDITIONS
    return error.reason not in ("BAD_LANGUAGE", "NO_MODEL")


def _send(session: Session, options: pb.DescribeOptions, file: SourceFile | None) -> Iterator[DescribeVideosResponse]:
    with ExitStack() as cleanup:
        pieces: uploads.Pieces = tuple
        if file:
            with reading(file.name):
                opened = file.path if isinstance(file, LocalFile) else cleanup.enter_context(file.open())
            pieces = cleanup.enter_context(uploads.opened(opened, by_path=session.embedded is not None))
        yield from session.stream(
            lambda stub: stub.DescribeVideos(uploads.requests(pb.DescribeVideosRequest, options, pieces))
        )


def _added_from(pending: pb.PendingVideo) -> Iterator[SourceFile]:
    """The services compare a file's hash. Its size spares sending most of those that have changed."""
    for video in pending.videos:
        with suppress(OSError):
            if (file := origins.file_at(video.entry.origin)) and file.state().size_bytes == video.header.size_bytes:
                yield file


def _by_size(paths: Iterable[Name]) -> dict[int, list[SourceFile]]:
    found: defaultdict[int, list[SourceFile]] = defaultdict(list)
    for path in map(uploads.absolute, paths):
        with reading(path):
            for each in map(Path, media_files(path)) if path.is_dir() else [path]:
                found[each.stat().st_size].append(LocalFile(each))
    return found
