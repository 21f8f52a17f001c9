"""The answers to a query, which can be used while they arrive."""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar, overload

from clipmatch._client import convert
from clipmatch.buckets.presence import Lookups
from clipmatch.errors import ClipmatchError, InvalidInputError
from clipmatch.looks import LookAlike
from clipmatch.records import Hit, Report, Shot
from clipmatch.storyboard import Keyframe
from clipmatch.v1.media_pb2 import Illustration

OnProgress = Callable[[float, float], object]  # seconds done, and seconds in all or 0

T = TypeVar("T")


def records_of(
    responses: Generator[Any],
    on_progress: OnProgress | None = None,
    converters: convert.Converters = convert.FROM_GATEWAY,
) -> Generator[Any]:
    """The record in each of the gateway's responses, but for those that a retry sends a second time."""
    seen: set[Hashable] = set()
    lookups = Lookups()
    with closing(responses):
        for response in responses:
            kind = response.WhichOneof("kind")
            if kind == "progress" and on_progress:
                on_progress(response.progress.done, response.progress.total)
            elif kind in converters:
                with lookups.shared():
                    record = converters[kind](getattr(response, kind))
                if (identity := _identity(record)) not in seen:
                    seen.add(identity)
                    yield record


def _identity(record: object) -> Hashable:
    if isinstance(record, Hit | LookAlike):
        place = record.collection, record.video, record.start, record.end
        return *place, getattr(record, "query_start", 0), getattr(record, "holders", ())
    if isinstance(record, Illustration):
        return Illustration.__name__, record.name
    return record if isinstance(record, Shot | Keyframe) else type(record).__name__


def saving_pictures(records: Iterable[T | Illustration], folder: Path) -> Generator[T, None, None]:
    for record in records:
        if not isinstance(record, Illustration):
            yield record
            continue
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / Path(record.name).name).write_bytes(record.data)
        except OSError as error:
            raise InvalidInputError(f"Cannot write pictures to {folder}: {error.strerror}.", "UNWRITABLE") from None


class Results(Sequence[T]):
    """A list that fills as it is read. The call starts, and may fail, at the first read."""

    def __init__(self, records: Generator[T | Report, None, None]) -> None:
        self._records = records
        self._items: list[T] = []
        self._report: Report | None = None
        self._failure: BaseException | None = None

    @property
    def report(self) -> Report:
        """The facts of the query, any notice and the stage counts. Waits for the last result."""
        len(self)
        if self._report is None:
            raise ClipmatchError("The call ended before its report.")
        return self._report

    def close(self) -> None:
        """Gives up the results that have not arrived."""
        self._records.close()

    def __iter__(self) -> Iterator[T]:
        position = 0
        while position < len(self._items) or self._fetch():
            yield self._items[position]
            position += 1

    def __len__(self) -> int:
        while self._fetch():
            pass
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        len(self)
        return self._items[index]

    def _fetch(self) -> bool:
        if self._failure:  # a broken list must never pass for a short one
            raise self._failure
        try:
            for record in self._records:
                if isinstance(record, Report):
                    self._report = record
                else:
                    self._items.append(record)
                    return True
        except BaseException as failure:
            self._failure = failure
            raise
        return False
