"""Works on several inputs at once, and hands their results to the main thread."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Self, TypeVar

import typer

from clipmatch import errors
from clipmatch._util.cpu import usable_cores
from clipmatch.buckets import S3Object, is_url, media_objects
from clipmatch.cli.output import EXIT_FAILED, EXIT_INCOMPLETE, complain
from clipmatch.cli.progress import Bars, OnProgress
from clipmatch.folders import media_files

T = TypeVar("T")

# These would fail every other input too.
_FATAL = (errors.UnavailableError, errors.UnauthenticatedError, errors.PermissionDeniedError)
MAX_AT_ONCE = 8


@dataclass(frozen=True)
class _End:
    error: Exception | None = None


class Batch:
    """Enter it before the library, whose closing cancels the work. It sets the command's exit code."""

    def __init__(self) -> None:
        self.objects: dict[str, S3Object] = {}  # those that `files` has listed, by URL
        self._failed = self._incomplete = False
        self._workers = ThreadPoolExecutor(min(usable_cores() + 1, MAX_AT_ONCE))  # one more covers the waits

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._workers.shutdown(cancel_futures=True)
        if kind is None and (self._failed or self._incomplete):
            raise typer.Exit(EXIT_FAILED if self._failed else EXIT_INCOMPLETE)

    def mark_incomplete(self) -> None:
        self._incomplete = True

    def fail(self, name: object, cause: object) -> None:
        self._failed = True
        complain(f"{name}: {str(cause).removeprefix(f'{name}: ')}")

    @contextmanager
    def guard(self, name: str) -> Iterator[None]:
        """Reports the failure of one input, and lets the others go on."""
        try:
            yield
        except errors.ClipmatchError as error:
            if isinstance(error, _FATAL):
                raise
            self.fail(name, error)

    def files(self, paths: Iterable[str], exclude: Sequence[str] | None = None) -> list[str]:
        """The paths, with each folder and each prefix in a bucket replaced by the media in it."""
        found = []
        for path in paths:
            with self.guard(path):
                if not (inside := self._inside(path, exclude or ())):
                    complain(f"{path}: warning: the folder holds no videos, images or sounds.")
                found += inside
        return found

    def _inside(self, path: str, exclude: Sequence[str]) -> list[str]:
        if is_url(path):
            listed = {each.name: each for each in media_objects(path, exclude)}
            self.objects |= listed
            return list(listed)
        if not path or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises if access is denied)
            return [path]
        return list(map(str, media_files(path, exclude, lambda error: self.fail(error.filename, error.strerror))))

    def in_order(
        self, names: Sequence[str], work: Callable[[str, OnProgress], Iterable[T]]
    ) -> Iterator[tuple[str, Iterator[T]]]:
        """Each input with its results, in the inputs' order. They can be read as they arrive, and raise if it fails."""
        with Bars(len(names)) as bars:
            queues: list[SimpleQueue[T | _End]] = [SimpleQueue() for _ in names]
            for name, queue in zip(names, queues, strict=True):
                self._workers.submit(_produce, name, work, bars, queue.put)
            yield from zip(names, map(_consume, queues), strict=True)

    def as_done(
        self, names: Sequence[str], work: Callable[[str, OnProgress], T], show: Callable[[str, T], None]
    ) -> None:
        """Shows each input's one result as soon as there is one."""
        self.groups_as_done([[name] for name in names], lambda group, bar: {group[0]: work(group[0], bar)}, show)

    def groups_as_done(
        self,
        groups: Sequence[Sequence[str]],
        work: Callable[[Sequence[str], OnProgress], Mapping[str, T | errors.ClipmatchError]],
        show: Callable[[str, T], None],
    ) -> None:
        """Likewise for inputs that are worked on together. `work` gives the result or the error of each."""
        with Bars(sum(map(len, groups))) as bars:

            def run(group: Sequence[str]) -> Mapping[str, T | errors.ClipmatchError]:
                with bars.bar(Path(group[0]).name, inputs=len(group)) as on_progress:
                    try:
                        return work(group, on_progress)
                    except errors.ClipmatchError as error:
                        return dict.fromkeys(group, error)

            finished: SimpleQueue[Future[Mapping[str, T | errors.ClipmatchError]]] = SimpleQueue()
            for group in groups:
                self._workers.submit(run, group).add_done_callback(finished.put)
            for _ in groups:
                for name, outcome in _take(finished).result().items():
                    with self.guard(name):
                        if isinstance(outcome, errors.ClipmatchError):
                            raise outcome
                        show(name, outcome)


def _produce(
    name: str, work: Callable[[str, OnProgress], Iterable[T]], bars: Bars, put: Callable[[T | _End], None]
) -> None:
    try:
        with bars.bar(Path(name).name) as on_progress:
            for item in work(name, on_progress):
                put(item)
    except Exception as error:
        put(_End(error))
    else:
        put(_End())


def _consume(queue: SimpleQueue[T | _End]) -> Iterator[T]:
    while not isinstance(item := _take(queue), _End):
        yield item
    if item.error:
        raise item.error


def _take(queue: SimpleQueue[T]) -> T:
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.2)  # a Ctrl-C that lands on another thread is handled only when this one wakes
