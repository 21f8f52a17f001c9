"""What the commands that put queries share: their inputs, the library to search, and the order of their output."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO, TYPE_CHECKING, Annotated, Protocol, TypeVar

import typer

import clipmatch
from clipmatch._util.formatting import clock, printable
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Exclude, FromLibrary, Json, Target
from clipmatch.cli.output import complain, print_damage, print_incomplete, print_json, warn_of_damage
from clipmatch.cli.programs import ProgramNumber, with_program
from clipmatch.cli.progress import OnProgress
from clipmatch.exports import Answer
from clipmatch.records import InLibrary, Media, Program, Report, Shot, plain

if TYPE_CHECKING:
    from clipmatch._client.results import Results

T = TypeVar("T")
Query = str | InLibrary | IO[bytes] | Program

_MAX_HARMLESS_DAMAGE_SECONDS = 1.0  # an occurrence is still found around a shorter stretch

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
    def _searched(self) -> dict[str, Media]:
        """The files of `--in`, once they have been read."""
        return {}

    def run(
        self, arguments: list[str], batch: Batch, ask: Ask[T], new_table: Callable[[], Printer[T]], key: str = "query"
    ) -> list[Answer]:
        """Asks about each argument, and returns the answers that arrived. `key` is the JSON field that names it."""
        answers = []
        names = arguments if self.from_library else batch.files(arguments, self.exclude)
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
        unseen = (f"In {path}, {cause}." for path, media in sorted(self._searched.items()) for cause in _unseen(media))
        yield replace(report, incomplete=(*report.incomplete, *unseen))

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

            def store(path: str, on_progress: OnProgress) -> Media:
                return library.add(with_program(path, self.program), on_progress=on_progress)

            def note(path: str, media: Media) -> None:
                self._searched[path] = media
                warn_of_damage(path, media)

            batch.as_done(files, store, note)
            yield library

    def _query(self, name: str) -> Query:
        if self.from_library:
            return InLibrary(name)
        # With --in, the programme is one of the files that are searched.
        return with_program(sys.stdin.buffer if name == "-" else name, None if self._searched else self.program)

    def _remark(self, name: str, report: Report) -> None:
        warn_of_damage(name, report.query)
        if self.as_json:
            print_damage(name, report.query)
        if report.notice and report.notice not in report.incomplete:
            complain(f"{name}: {report.notice}")
        if self.stages and report.stages:
            complain(f"{name}: " + ", ".join(f"{each.stage} {each.entered} -> {each.left}" for each in report.stages))


def _unseen(media: Media) -> Iterator[str]:
    """The parts of a searched file in which an occurrence could hide."""
    yield from media.unread_footage
    if media.partial:
        yield f"what follows {clock(media.duration)} is missing, since the file is cut short"
    if lost := [each for each in media.damaged if each.end - each.start > _MAX_HARMLESS_DAMAGE_SECONDS]:
        yield f"{sum(each.end - each.start for each in lost):.1f} s are damaged, the first at {clock(lost[0].start)}"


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
