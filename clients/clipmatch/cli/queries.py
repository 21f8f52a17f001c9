"""What the commands that put queries share: their inputs, the library to search, and the order of their output."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO, TYPE_CHECKING, Annotated, Any, Protocol, TypeVar

import typer

import clipmatch
from clipmatch._util.formatting import printable
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Exclude, FromLibrary, Json, Target
from clipmatch.cli.output import complain, print_damage, print_incomplete, print_json, warn_of_damage
from clipmatch.cli.programs import ProgramNumber, with_program
from clipmatch.cli.progress import Bars, OnProgress
from clipmatch.exports import Answer
from clipmatch.records import InLibrary, Program, Report, Shot, plain

if TYPE_CHECKING:
    from clipmatch._client.results import Results
    from clipmatch.files import Files

T = TypeVar("T")
Query = str | InLibrary | IO[bytes] | Program

Within = Annotated[
    list[str] | None,
    typer.Option("--in", metavar="PATH", help="Look in this file or folder, with no library to set up. May repeat."),
]


class Ask(Protocol[T]):
    """A method of the library, with the command's options filled in."""

    def __call__(self, query: Query, /, *, on_progress: OnProgress) -> "Results[T]": ...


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
    program: ProgramNumber = None

    def __post_init__(self) -> None:
        if self.program and self.from_library:
            raise typer.BadParameter("--program is for files; a video of the library is one programme already")

    @cached_property
    def _files(self) -> list["Files"]:
        """The files of `--in`, once they have been opened."""
        return []

    def run(
        self,
        arguments: list[str],
        batch: Batch,
        ask: Ask[T],
        new_table: Callable[[], Printer[T]],
        key: str = "query",
        skim: Mapping[str, Any] | None = None,
        are_files: bool = True,
    ) -> list[Answer]:
        """Asks about each argument, and returns the answers that arrived. `key` is the JSON field that names it.

        `skim` has the arguments of `Files.prepare`, by which all the queries share one pass over the files of `--in`.
        """
        answers = []
        names = arguments if self.from_library or not are_files else batch.files(arguments, self.exclude)
        if skim is not None:
            asked = list(map(self._query, names))
            self._read_files(lambda files, on_progress: files.prepare(asked, **skim, on_progress=on_progress))
        for name, arriving in batch.in_order(names, partial(self._results_then_report, ask)):
            with batch.guard(name):
                if self.as_json:
                    found, report = _print_lines(arriving, {key: name})
                else:
                    found, report = _print_table(arriving, new_table(), heading=name if len(names) > 1 else "")
                print_incomplete(report.incomplete, self.as_json, **{key: name})
                if report.incomplete:
                    batch.mark_incomplete()
                self._remark(name, report)
                answers.append(
                    Answer(
                        name,
                        None if name == "-" else self._query(name),
                        report.query,
                        found,
                        incomplete=report.incomplete,
                        notice=report.notice,
                    )
                )
        return answers

    def _results_then_report(self, ask: Ask[T], name: str, on_progress: OnProgress) -> Iterator[T | Report]:
        results = ask(self._query(name), on_progress=on_progress)
        yield from results
        report = results.report
        unseen = (cause for files in self._files for cause in files.unseen() if cause not in report.incomplete)
        yield replace(report, incomplete=(*report.incomplete, *unseen))

    @contextmanager
    def searched(
        self, target: Target, within: list[str] | None, batch: Batch
    ) -> Iterator[tuple["clipmatch.Library | Files", "clipmatch.Library"]]:
        """What to ask, which is the target's library or the files of `--in`, and the library that holds the answers."""
        if not within:
            with target.open() as library:
                yield library, library
                if not (library.spans_collections or any(library.videos())):
                    complain("warning: the library is empty. Use `clipmatch add`, or search files with --in.")
            return
        if target.library or target.server:
            raise typer.BadParameter("--in takes the place of --library and --server")

        def fail(path: str, error: clipmatch.ClipmatchError) -> None:
            with batch.guard(path):
                raise error

        paths = batch.files(within, self.exclude)
        with clipmatch.open_files(
            paths, program=self.program, on_file=warn_of_damage, on_error=fail, timeout=target.timeout
        ) as files:
            self._files.append(files)
            yield files, files.library

    @contextmanager
    def library(self, target: Target, within: list[str] | None, batch: Batch) -> Iterator["clipmatch.Library"]:
        """The target's library, or a passing one that holds the whole of each file of `--in`."""
        with self.searched(target, within, batch) as (_, library):
            self._read_files(lambda files, on_progress: files.read_whole(on_progress=on_progress))
            yield library

    def _read_files(self, read: Callable[["Files", OnProgress], None]) -> None:
        for files in self._files:
            with Bars(1) as bars, bars.bar("reading the files") as on_progress:
                read(files, on_progress)

    def _query(self, name: str) -> Query:
        if self.from_library:
            return InLibrary(name)
        # With --in, the programme is one of the files that are searched.
        return with_program(sys.stdin.buffer if name == "-" else name, None if self._files else self.program)

    def _remark(self, name: str, report: Report) -> None:
        warn_of_damage(name, report.query)
        if self.as_json:
            print_damage(name, report.query)
        if report.notice and report.notice not in report.incomplete:
            complain(f"{name}: {report.notice}")
        if self.stages and report.stages:
            complain(f"{name}: " + ", ".join(f"{each.stage} {each.entered} -> {each.left}" for each in report.stages))


def _print_table(arriving: Iterator[T | Report], table: Printer[T], heading: str) -> tuple[list[T], Report]:
    found: list[T] = []
    item = next(arriving)  # an input that fails gets no heading
    if heading:
        print(f"\n{printable(heading)}")
    while not isinstance(item, Report):
        table.row(item)
        found.append(item)
        item = next(arriving)
    table.finish(item, len(found))
    return found, item


def _print_lines(arriving: Iterator[T | Report], subject: dict[str, str]) -> tuple[list[T], Report]:
    """The line of a search result says whether its answer is complete, so it waits for the report. A shot need not."""
    found: list[T] = []
    while not isinstance(item := next(arriving), Report):
        found.append(item)
        if isinstance(item, Shot):
            print_json(item, **subject)
    for result in found:
        if not isinstance(result, Shot):
            print_json(plain(result) | {"incomplete": item.incomplete}, **subject)
    return found, item
