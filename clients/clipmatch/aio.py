"""The SDK for asyncio: the blocking library's own methods, run on threads. Cancelling a task cancels its call."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from clipmatch import connecting, files
from clipmatch._client.results import Results
from clipmatch.files import Files
from clipmatch.library import Library
from clipmatch.records import Report
from clipmatch.rpc.scope import Scope

P = ParamSpec("P")
T = TypeVar("T")
Blocking = TypeVar("Blocking", Library, Files)

_THREADS = ThreadPoolExecutor(256, "clipmatch-aio")  # the loop's own pool is too small for calls that mostly wait


async def _run(scope: Scope, work: Callable[[], T]) -> T:
    try:
        return await asyncio.wrap_future(_THREADS.submit(scope.run, work))
    except asyncio.CancelledError:
        scope.cancel()
        raise


class AsyncItems(Awaitable[list[T]], Generic[T]):
    """Use `async for` to take the items as they arrive, or `await` for the whole list."""

    def __init__(self, items: Iterable[T]) -> None:
        self._items = items
        self._scope = Scope()

    async def __aiter__(self) -> AsyncIterator[T]:
        items = iter(self._items)
        while (item := await _run(self._scope, lambda: next(items, None))) is not None:
            yield item

    def __await__(self) -> Generator[Any, None, list[T]]:
        return _run(self._scope, lambda: list(self._items)).__await__()


class AsyncResults(AsyncItems[T]):
    _items: Results[T]

    async def report(self) -> Report:
        return await _run(self._scope, lambda: self._items.report)


def _awaited(
    method: Callable[Concatenate[Blocking, P], T],
) -> Callable[Concatenate["_Async[Blocking]", P], Coroutine[Any, Any, T]]:
    async def call(self: "_Async[Blocking]", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await _run(Scope(), lambda: method(self.blocking, *args, **kwargs))

    return functools.wraps(method)(call)


def _listed(
    method: Callable[Concatenate[Blocking, P], Iterable[T]],
) -> Callable[Concatenate["_Async[Blocking]", P], AsyncItems[T]]:
    def call(self: "_Async[Blocking]", /, *args: P.args, **kwargs: P.kwargs) -> AsyncItems[T]:
        return AsyncItems(method(self.blocking, *args, **kwargs))

    return functools.wraps(method)(call)


def _streamed(
    method: Callable[Concatenate[Blocking, P], Results[T]],
) -> Callable[Concatenate["_Async[Blocking]", P], AsyncResults[T]]:
    def call(self: "_Async[Blocking]", /, *args: P.args, **kwargs: P.kwargs) -> AsyncResults[T]:
        return AsyncResults(method(self.blocking, *args, **kwargs))

    return functools.wraps(method)(call)


class _Async(Generic[Blocking]):
    def __init__(self, blocking: Blocking) -> None:
        self.blocking: Blocking = blocking

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await _run(Scope(), self.blocking.close)


class AsyncLibrary(_Async[Library]):
    """`Library`, with the same methods and arguments. `on_progress` is called on another thread."""

    @property
    def spans_collections(self) -> bool:
        return self.blocking.spans_collections

    def in_collection(self, collection: str | Sequence[str]) -> "AsyncLibrary":
        return AsyncLibrary(self.blocking.in_collection(collection))

    add = _awaited(Library.add)
    add_images = _awaited(Library.add_images)
    add_and_search = _awaited(Library.add_and_search)
    airings = _streamed(Library.airings)
    annotate = _awaited(Library.annotate)
    attach = _awaited(Library.attach)
    attachments = _awaited(Library.attachments)
    close = _awaited(Library.close)
    collections = _awaited(Library.collections)
    concepts = _awaited(Library.concepts)
    describe = _awaited(Library.describe)
    detach = _awaited(Library.detach)
    drop_collection = _awaited(Library.drop_collection)
    duplicates = _awaited(Library.duplicates)
    export = _awaited(Library.export)
    find = _awaited(Library.find)
    get = _awaited(Library.get)
    missing = _awaited(Library.missing)
    not_recorded = _awaited(Library.not_recorded)
    purge = _awaited(Library.purge)
    recordings_before = _awaited(Library.recordings_before)
    remove = _awaited(Library.remove)
    search = _streamed(Library.search)
    search_peers = _streamed(Library.search_peers)
    shots = _streamed(Library.shots)
    similar = _streamed(Library.similar)
    similar_at_peers = _streamed(Library.similar_at_peers)
    status = _awaited(Library.status)
    storyboard = _awaited(Library.storyboard)
    trace = _streamed(Library.trace)
    update = _awaited(Library.update)
    videos = _listed(Library.videos)
    watch = _listed(Library.watch)


class AsyncFiles(_Async[Files]):
    """`Files`, with the same methods and arguments. Its callbacks are called on other threads."""

    close = _awaited(Files.close)
    duplicates = _awaited(Files.duplicates)
    prepare = _awaited(Files.prepare)
    read_whole = _awaited(Files.read_whole)
    search = _streamed(Files.search)
    trace = _streamed(Files.trace)
    unseen = _awaited(Files.unseen)


def _opened(opener: Callable[P, Blocking], wrap: Callable[[Blocking], T]) -> Callable[P, T]:
    return functools.wraps(opener)(lambda *args, **kwargs: wrap(opener(*args, **kwargs)))


open = _opened(connecting.open, AsyncLibrary)
connect = _opened(connecting.connect, AsyncLibrary)
open_files = _opened(files.open_files, AsyncFiles)
