"""A connection to one collection, with the ways of calling the gateway that every method of `Library` uses."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from clipmatch._util.selectors import may_be_several, several_for_one
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.rpc.connection import Connection
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub

T = TypeVar("T")


@dataclass(frozen=True)
class Session:
    connection: Connection
    collection: str
    timeout: float | None  # for each call, in seconds, retries included
    embedded: ExitStack | None = None  # the services, if they run in this process; closing them closes the connection
    folder: Path | None = None  # the library, if the services run in this process and it is not on S3

    def within(self, timeout: float | None) -> Self:
        """This session with another timeout, or as it is for None."""
        return self if timeout is None else replace(self, timeout=timeout)

    def existing(self) -> Self:
        """This session, for a query. One about a library that does not exist would pass for "nothing found"."""
        check_exists(self.folder)
        return self

    def single(self) -> Self:
        """This session, for work that cannot span collections."""
        if may_be_several(self.collection):
            raise InvalidInputError(several_for_one(self.collection), "BAD_COLLECTION")
        return self

    def call(self, start: Callable[[GatewayServiceStub], T]) -> T:
        return self.connection.call(start, self.timeout)

    def stream(self, start: Callable[[GatewayServiceStub], Iterable[T]]) -> Generator[T]:
        return self.connection.stream(start, self.timeout)

    def gather(self, start: Callable[[GatewayServiceStub], Iterable[T]]) -> list[T]:
        """A whole stream, so that a retry replaces what came before it."""
        return self.call(lambda stub: list(start(stub)))

    def close(self) -> None:
        (self.embedded or self.connection).close()


def check_exists(folder: Path | None) -> None:
    if folder and not folder.exists():
        raise NotFoundError(f"There is no library at {folder}; `clipmatch add` makes one.", "NO_LIBRARY")
