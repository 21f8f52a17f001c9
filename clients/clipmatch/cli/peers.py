"""`--peers`, for `search` and `similar`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Generic, TypeVar

import typer

from clipmatch._util.formatting import printable
from clipmatch.cli.options import Selection
from clipmatch.cli.queries import Ask, Printer, Query
from clipmatch.peers.records import DEFAULT_HOPS, MAX_HOPS, HeldLookAlike, HeldMatch, PeerReport
from clipmatch.records import Report

if TYPE_CHECKING:
    from clipmatch._client.results import Results

_PANEL = "Other archives"

T = TypeVar("T")


def _flag(name: str, text: str) -> object:
    return typer.Option(name, help=text, rich_help_panel=_PANEL)


@dataclass(frozen=True)
class Peers:
    peers: Annotated[bool, _flag("--peers", "Ask the server's peers too. By default, no keyframe leaves it.")] = False
    ttl: Annotated[
        int,
        typer.Option(metavar="HOPS", min=1, max=MAX_HOPS, help="How far a query spreads.", rich_help_panel=_PANEL),
    ] = DEFAULT_HOPS

    def check(self, excluded: Mapping[str, object], selection: Selection) -> None:
        """`excluded` has the values of the options that make no sense in another's library."""
        options = {**excluded, **{f"--{name}": value for name, value in vars(selection).items()}}
        if self.peers and (given := [name for name, value in options.items() if value]):
            raise typer.BadParameter(f"--peers cannot go with {given[0]}")
        if self.ttl != DEFAULT_HOPS and not self.peers:
            raise typer.BadParameter("--ttl needs --peers")


@dataclass(frozen=True)
class LookPeers(Peers):
    flood: Annotated[bool, _flag("--flood", "Ask every peer in reach, not just those that answered well.")] = False
    agent: Annotated[bool, _flag("--agent", "As --auto, but learn at the peers, from one to the next.")] = False

    def __post_init__(self) -> None:
        if (self.flood or self.agent) and not self.peers:
            raise typer.BadParameter("--flood and --agent need --peers")


def without_progress(method: Callable[[Query], "Results[T]"]) -> Ask[T]:
    """Peers do not say how far they have come."""
    return lambda query, on_progress: method(query)


class WithHolders(Generic[T]):
    """A table, with who holds each result and who was asked if they come from peers."""

    def __init__(self, table: Printer[T]) -> None:
        self._table = table

    def row(self, result: T) -> None:
        self._table.row(result)
        if isinstance(result, HeldMatch | HeldLookAlike):
            names = (each.peer + ("" if each.video == result.video else f" as {each.video}") for each in result.holders)
            print(printable(f"{'':7}held by {', '.join(names)}"))

    def finish(self, report: Report, rows: int) -> None:
        self._table.finish(report, rows)
        if isinstance(report, PeerReport):
            who = "Peers" if report.flooded else "Community peers (--flood asks all)"
            print(printable(f"{who} that answered: {', '.join(report.answered) or 'none'}."))
