"""What the commands that put queries share: their inputs, the library to search, and the order of their output."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Annotated, Protocol, TypeVar

import typer

import clipmatch
from clipmatch._util.formatting import printable
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Exclude, FromLibrary, Json, Target
from clipmatch.cli.output import complain, print_json, warn_of_damage
from clipmatch.cli.progress import OnProgress
from clipmatch.exports import Answer
from clipmatch.records import InLibrary, Report

if TYPE_CHECKING:
    from clipmatch._client.results import Results

T = TypeVar("T")
Query = str | InLibrary | IO[bytes]

Within = Annotated[
    list[str] | None,
    typer.Option("--in", metavar="PATH", help="Look in this file or folder, with no library to set up. May repeat."),
]


class Printer(Protocol[T]):  # type: ignore[misc]
    """Prints the table of one query."""

    def row(self, result: T) -> None: ...
    def finish(self, report: Report, rows: int) -> None: ...


@dataclass(frozen=True)
class Queries:
    from_library: FromLibrary = False
    exclude: Exclude = None
    stages: Annotated[
        bool, typer.Option("--stages", help="Count the candidates at each stage of matching, on standard error.")
    ] = False
    as_json: Json = False

    def run(
        self,
        arguments: list[str],
        batch: Batch,
        ask: Callable[[Query, OnProgress], "Results[T]"],
        printer: Callable[[], Printer[T]],
        key: str = "query",
    ) -> list[Answer]:
        """Asks about each argument, and returns the answers that are whole. `key` is the JSON field that names it."""
        answers = []
        names = arguments if self.from_library else batch.files(arguments, self.exclude)

        def work(name: str, on_progress: OnProgress) -> Iterator[T | Report]:
            results = ask(self._query(name), on_progress)
            yield from results
            yield results.report

        def show(name: str, results: Iterable[T | Report]) -> None:
            table = printer()
            found: list[T] = []
            for rows, result in enumerate(results):
                if not rows and len(names) > 1 and not self.as_json:
                    print(f"\n{printable(name)}")
                if isinstance(result, Report):
                    if not self.as_json:
                        table.finish(result, rows)
                    self._remark(name, result)
                    answers.append(Answer(name, None if name == "-" else self._query(name), result.query, found))
                    continue
                found.append(result)
                if self.as_json:
                    print_json(result, **{key: name})
                else:
                    table.row(result)

        batch.in_order(names, work, show)
        return answers

    @contextmanager
    def library(self, target: Target, within: list[str] | None, batch: Batch) -> Iterator["clipmatch.Library"]:
        """The target's library, or a passing one that holds just the files of `--in`."""
        if not within:
            with target.open() as library:
                yield library
                if not any(library.videos()):
                    complain("warning: the library is empty. Use `clipmatch add`, or search files with --in.")
            return
        if target.library or target.server:
            raise typer.BadParameter("--in takes the place of --library and --server")
        with (
            tempfile.TemporaryDirectory(prefix="clipmatch-") as folder,
            clipmatch.open(folder, timeout=target.timeout) as library,
        ):
            files = list(dict.fromkeys(batch.files(within, self.exclude)))
            batch.as_done(files, lambda path, on_progress: library.add(path, on_progress=on_progress), warn_of_damage)
            yield library

    def _query(self, name: str) -> Query:
        if self.from_library:
            return InLibrary(name)
        return sys.stdin.buffer if name == "-" else name

    def _remark(self, name: str, report: Report) -> None:
        warn_of_damage(name, report.query)
        if report.notice:
            complain(f"{name}: {report.notice}")
        if self.stages and report.stages:
            complain(f"{name}: " + ", ".join(f"{each.stage} {each.entered} -> {each.left}" for each in report.stages))
