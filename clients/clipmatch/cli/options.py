"""Options that several commands share. A parameter whose type is a dataclass stands for that class's options."""

import dataclasses
import functools
import inspect
import itertools
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

import clipmatch
from clipmatch._util import selectors
from clipmatch.records import Filter, MatchBy

_WHERE = "Which library"
_WHICH = "Which videos"


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each group's options in the group's place for Typer to see."""
    own = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if dataclasses.is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        _refuse_overwriting_an_input(values)
        gathered = {name: own[name].annotation(**{key: values.pop(key) for key in members[name]}) for name in groups}
        command(**values, **gathered)

    flat = [member for name, each in own.items() for member in members.get(name, {name: each}).values()]
    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def _refuse_overwriting_an_input(values: dict[str, Any]) -> None:
    """Whatever the command, `--output` may not be a file that another of its arguments names, even through a link."""
    if not (output := values.get("output")):
        return
    others = (value if isinstance(value, list | tuple) else [value] for key, value in values.items() if key != "output")
    for each in itertools.chain.from_iterable(others):
        with suppress(OSError, ValueError):
            if isinstance(each, str | Path) and each and Path(each).samefile(output):
                raise typer.BadParameter(f"--output would overwrite {each}, which is an input. Name another file.")


def parse_seconds(text: str) -> float:
    if not re.fullmatch(r"(\d{1,9}:([0-5]?\d:)?(?=[0-5]?\d(\.|$)))?(\d{1,9}(\.\d*)?|\.\d+)", text.strip()):
        raise typer.BadParameter(f"write {text!r} as seconds or as H:MM:SS, such as 75.5 or 1:15.5")
    return sum(float(part) * 60.0**power for power, part in enumerate(reversed(text.strip().split(":"))))


def parse_clock_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter(f"write {text!r} as 2026-03-01, 2026-03-01T20:15 or 2026-03-01T20:15+01:00") from None


def parse_labels(pairs: list[str] | None) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    if not all(key.strip() and equals for key, equals, _ in split):
        raise typer.BadParameter("write a label as KEY=VALUE, such as channel=one")
    return {key.strip(): value.strip() for key, _, value in split}


def default_library() -> str:
    return str(Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "clipmatch", "library"))


def _clock_option(text: str, panel: str | None = None) -> Any:
    return typer.Option(parser=parse_clock_time, metavar="DATE_TIME", help=text, rich_help_panel=panel)


Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Exclude = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN", help="Skip such files and folders within a folder. May repeat.")
]
By = Annotated[
    MatchBy | None, typer.Option(help="What must be the same. A query that has no picture is matched by sound.")
]
FromLibrary = Annotated[
    bool, typer.Option("--from-library", help="The arguments name videos of the library, so no file is needed.")
]
NewLabels = Annotated[
    list[str] | None, typer.Option("--label", metavar="KEY=VALUE", help="Set a label; KEY= removes it. May repeat.")
]
RecordedAt = Annotated[datetime | None, _clock_option("The clock time of the first frame; local unless it has a zone.")]


@dataclass(frozen=True)
class Place:
    """A library, for a command that is about all of it."""

    library: Annotated[
        str | None,
        typer.Option(
            metavar="DIR_OR_S3_URL",
            help="The library. Without this or --server: $CLIPMATCH_SERVER, $CLIPMATCH_LIBRARY, or your own default.",
            rich_help_panel=_WHERE,
        ),
    ] = None
    server: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="A server. Its token is $CLIPMATCH_TOKEN.", rich_help_panel=_WHERE),
    ] = None
    tls_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The authority behind the server's certificate.", rich_help_panel=_WHERE),
    ] = None
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", min=0, help="The time allowed for each input.", rich_help_panel=_WHERE),
    ] = None

    def __post_init__(self) -> None:
        if self.library and self.server:
            raise typer.BadParameter("give --library or --server, not both")
        if "" in (self.library, self.server):
            raise typer.BadParameter("--library and --server cannot be empty")

    @property
    def address(self) -> str | None:
        return None if self.library else self.server or os.environ.get("CLIPMATCH_SERVER")

    @property
    def selector(self) -> str:
        return ""

    def open(self, create: bool = False) -> "clipmatch.Library":
        if self.address:
            return clipmatch.connect(self.address, collection=self.selector, tls_ca=self.tls_ca, timeout=self.timeout)
        location = self.library or os.environ.get("CLIPMATCH_LIBRARY") or default_library()
        return clipmatch.open(location, collection=self.selector, create=create, timeout=self.timeout)


@dataclass(frozen=True)
class Target(Place):
    collection: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            envvar="CLIPMATCH_COLLECTION",
            help="A part of the library. For a query it may repeat, or be a pattern such as 'tv-*'.",
            rich_help_panel=_WHERE,
        ),
    ] = None

    @property
    def selector(self) -> str:
        return selectors.selector(self.collection or "")

    @property
    def spans_collections(self) -> bool:
        return selectors.may_be_several(self.selector)


@dataclass(frozen=True)
class Selection:
    video: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Only these names, such as '*.ts'. May repeat.", rich_help_panel=_WHICH),
    ] = None
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Only videos with this label. May repeat.", rich_help_panel=_WHICH),
    ] = None
    after: Annotated[datetime | None, _clock_option("Only recordings that end after this.", _WHICH)] = None
    before: Annotated[datetime | None, _clock_option("Only recordings that start before this.", _WHICH)] = None

    def filter(self) -> Filter:
        patterns = self.video or []
        paths = [os.path.abspath(pattern) for pattern in patterns if os.sep in pattern]  # noqa: PTH100
        return Filter(tuple(dict.fromkeys(patterns + paths)), parse_labels(self.label), self.after, self.before)


@dataclass(frozen=True)
class QueryRange:
    start: Annotated[
        float | None, typer.Option(parser=parse_seconds, metavar="TIME", help="Use the query from here, such as 1:15.")
    ] = None
    end: Annotated[
        float | None, typer.Option(parser=parse_seconds, metavar="TIME", help="Use the query up to here.")
    ] = None

    def __post_init__(self) -> None:
        if self.end is not None and self.end <= (self.start or 0):
            raise typer.BadParameter("--end must come after --start")
