"""`clipmatch find`, `concepts` and `annotate`."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Annotated

import typer

from clipmatch._util.formatting import clock, printable
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import Json, Selection, Target
from clipmatch.cli.output import EXIT_INCOMPLETE, Table, complain, print_incomplete, print_json
from clipmatch.concepts.expression import is_plain, parse
from clipmatch.concepts.records import Attachment, ExpressionError
from clipmatch.concepts.words import SEEN, SOURCES
from clipmatch.records import Filter

Limit = Annotated[int | None, typer.Option(metavar="N", min=1, help="Print only the first N.")]


def find(
    words: Annotated[list[str], typer.Argument(metavar="EXPRESSION", help="Such as 'dog AND pan'.")],
    *,
    limit: Limit = None,
    as_json: Json = False,
    selection: Selection,
    target: Target,
) -> None:
    """Find time ranges by what is seen, said, written or annotated, with AND, OR, NOT, ADJ, NEAR and WITHIN."""
    expression = " ".join(map(_requoted, words))
    _check(expression)
    with target.open() as library:
        found = library.find(expression, where=selection.filter(), limit=limit)
    for unknown in found.unknown:
        complain(f"warning: {unknown}")
    table = Table(target.spans_collections, start=12, end=12, video=0)
    for each in found:
        if as_json:
            print(json.dumps(each.to_dict()))
        else:
            table.row(clock(each.start), clock(each.end), each.video, collection=each.collection)
            for source, text in dict.fromkeys((line.source, line.text) for line in each.lines):
                table.note(f"{source}: {text}")
    if len(found) < found.total:
        complain(f"these are the first {len(found)} of {found.total}.")
    elif not found and not as_json:
        complain("nothing found.")
    if found.incomplete:
        print_incomplete(found.incomplete, as_json, query=expression)
        raise typer.Exit(EXIT_INCOMPLETE)


def concepts(
    prefix: Annotated[str, typer.Argument(metavar="PREFIX", help="Only those that begin so.")] = "",
    *,
    source: Annotated[str, typer.Option(metavar="NAME", help=f"Only those of one of: {', '.join(SOURCES)}.")] = "",
    limit: Limit = None,
    as_json: Json = False,
    selection: Selection,
    target: Target,
) -> None:
    """List the concepts that `find` can find in the library, the commonest first."""
    if source and source not in SOURCES:
        raise typer.BadParameter(f"--source is one of {', '.join(SOURCES)}")
    with target.open() as library:
        listed = library.concepts(prefix, source=source, where=selection.filter(), limit=limit)
    table = Table(videos=7, ranges=8, source=-7, concept=0)
    for each in listed:
        if as_json:
            print_json(each, term=each.term)
        else:
            table.row(each.videos, each.ranges, each.source, each.name)
    if not listed and not as_json:
        complain("no concepts.")


def annotate(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE", help="Annotations (CSV, JSON Lines) or subtitles (SRT, WebVTT)."),
    ] = None,
    *,
    video: Annotated[str | None, typer.Option(metavar="NAME", help="The video, if the file does not name it.")] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The files' encoding, such as cp1252.")] = "UTF-8",
    remove: Annotated[bool, typer.Option("--remove", help="Take out what these files gave.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="List what is attached, and change nothing.")] = False,
    as_json: Json = False,
    target: Target,
) -> None:
    """Attach annotations or subtitles to videos, for `find`. A file replaces what it gave before."""
    if listing == bool(files) or (listing and remove):
        raise typer.BadParameter("give either files or --list")
    show = _printer(as_json)
    with Batch() as batch, target.open() as library:
        if listing:
            show(library.attachments(Filter(library.get(video).name) if video else None))
        for file in files or ():
            with batch.guard(file):
                show(
                    library.detach(file, video=video)
                    if remove
                    else library.annotate(file, video=video, encoding=encoding)
                )


def _requoted(argument: str) -> str:
    """The shell takes the quotation marks out of seen:"a red car", and leaves one argument that is no expression."""
    source, colon, phrase = argument.partition(":")
    if colon and source.lower() in (*SOURCES, SEEN) and " " in phrase and is_plain(phrase):
        try:
            parse(argument)
        except ExpressionError:
            return f'{source}:"{phrase}"'
    return argument


def _check(expression: str) -> None:
    try:
        parse(expression)
    except ExpressionError as error:
        from rich.cells import cell_len

        complain(str(error))
        indent = " " * cell_len(printable(expression[: error.position]))
        print(f"  {printable(expression)}\n  {indent}^", file=sys.stderr)
        raise typer.Exit(2) from None


def _printer(as_json: bool) -> Callable[[Iterable[Attachment]], None]:
    table = Table(concepts=8, attachment=0)

    def show(attachments: Iterable[Attachment]) -> None:
        for each in attachments:
            if as_json:
                print_json(each)
            else:
                table.row(each.concepts, f"{each.name}  on  {each.video}")

    return show
