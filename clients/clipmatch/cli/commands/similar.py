"""`clipmatch similar`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

from clipmatch._util.formatting import clock
from clipmatch.cli.batch import Batch
from clipmatch.cli.options import QueryRange, Selection, Target
from clipmatch.cli.output import Table, complain
from clipmatch.cli.peers import LookPeers, WithHolders, without_progress
from clipmatch.cli.progress import Bars, OnProgress
from clipmatch.cli.queries import Ask, Queries, Within
from clipmatch.descriptions import PICTURES
from clipmatch.looks import DEFAULT_TOP, DESCRIPTORS, FEEDBACK, MAX_RESULTS, LookAlike, Mark
from clipmatch.records import Report

_LEARNING = "Feedback"
_BY_HELP = (
    "; ".join(f"{name}: {text}" for name, text in DESCRIPTORS.items())
    + ". Repeat it, or write neural+sound, to fuse rankings. By default: shots, neural or sound, as suits the item."
)


def _marks(text: str) -> object:
    return typer.Option(metavar="VIDEO[@START-END]", help=f"{text} May repeat.", rich_help_panel=_LEARNING)


def similar(
    items: Annotated[
        list[str] | None, typer.Argument(metavar="ITEM", help="Clips, images, sounds or folders of them.")
    ] = None,
    *,
    texts: Annotated[
        list[str] | None,
        typer.Option(
            "--text", metavar="TEXT", help="In place of an item, what the shots should show. Run `describe` first."
        ),
    ] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_BY_HELP)] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, max=MAX_RESULTS, help="How many results.")] = DEFAULT_TOP,
    whole: Annotated[bool, typer.Option("--whole", help="Rank whole videos, and not their shots.")] = False,
    like: Annotated[list[str] | None, _marks("A result that is right, as the last column gives it.")] = None,
    unlike: Annotated[list[str] | None, _marks("A result that is wrong.")] = None,
    auto: Annotated[
        bool, typer.Option("--auto", help="Learn from the best results, with no marks.", rich_help_panel=_LEARNING)
    ] = False,
    feedback: Annotated[
        str, typer.Option(metavar="METHOD", help=f"One of {', '.join(FEEDBACK)}.", rich_help_panel=_LEARNING)
    ] = FEEDBACK[0],
    within: Within = None,
    query_range: QueryRange,
    queries: Queries,
    peers: LookPeers,
    selection: Selection,
    target: Target,
) -> None:
    """Find what looks or sounds like a clip, an image or a sound, or what fits a description, best first."""
    if bool(items) == bool(texts):
        raise typer.BadParameter('give either an ITEM or --text, with the words in quotation marks: --text "a red car"')
    if texts and (by or query_range != QueryRange() or queries.from_library or peers.peers):
        raise typer.BadParameter("--text cannot go with --by, --start, --end, --from-library or --peers")
    if feedback not in FEEDBACK:
        raise typer.BadParameter(f"--feedback is one of {', '.join(FEEDBACK)}")
    typed = (name.strip().lower() for each in by or () for name in each.replace(",", "+").split("+"))
    names = ["colour" if name == "color" else name for name in typed]
    if not DESCRIPTORS.keys() >= set(names):
        raise typer.BadParameter(f"--by takes {', '.join(DESCRIPTORS)}")
    where = selection.filter()
    peers.check({"--in": within}, selection)
    question: dict[str, Any] = {
        "by": names,
        "top": top,
        "whole": whole,
        "start": query_range.start or 0,
        "end": query_range.end,
    }
    question |= {"like": like or (), "unlike": unlike or (), "auto": auto, "feedback": feedback}
    with Batch() as batch, target.open() if peers.peers else queries.library(target, within, batch) as library:
        ask: Ask[Any] = partial(library.similar, where=where, **question)
        if peers.peers:
            at_peers = partial(
                library.similar_at_peers, ttl=peers.ttl, flood=peers.flood, agent=peers.agent, **question
            )
            ask = without_progress(at_peers)
        if texts:
            ask = partial(_by_text, ask)
            if within:
                with Bars(1) as bars, bars.bar("describing the files") as on_progress:
                    library.describe(PICTURES, on_progress=on_progress, on_notice=complain)
        queries.run(
            items or texts or [],
            batch,
            ask,
            lambda: WithHolders(LookAlikeTable(library.spans_collections)),
            are_files=not texts,
        )


def _by_text(ask: Callable[..., Any], text: object, on_progress: OnProgress) -> Any:
    return ask(text=text if isinstance(text, str) else "-", on_progress=on_progress)  # "-" came as standard input


class LookAlikeTable:
    def __init__(self, with_collection: bool = False) -> None:
        self._table = Table(with_collection, score=5, start=12, end=12, shots=5, video=0)

    def row(self, result: LookAlike) -> None:
        is_all = result.start == 0 and result.end >= result.video_info.duration
        mark = Mark(result.video) if is_all else result.mark
        figures = f"{result.score:.2f}", clock(result.start), clock(result.end), len(result.pairs) or "-"
        self._table.row(*figures, mark, collection=result.collection)

    def finish(self, report: Report, rows: int) -> None:
        if not rows:
            print("Nothing is alike.")
