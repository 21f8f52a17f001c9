"""Puts a file, or a video of the library, as a query."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

from clipmatch._client import convert, entries, uploads
from clipmatch._client.results import OnProgress, Results, records_of, saving_pictures
from clipmatch._client.session import Session
from clipmatch._client.uploads import File
from clipmatch.records import Filter, InLibrary, Match, MatchBy, Shot, Source
from clipmatch.storyboard import Keyframe, Storyboard
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import match_pb2
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub
from clipmatch.v1.storyboard_pb2 import ReadStoryboardRequest, StoryboardOptions

Query = File | InLibrary
Request = TypeVar("Request")
Response = TypeVar("Response")


def search(
    session: Session,
    clip: Query,
    *,
    by: MatchBy | None = None,
    start: float = 0,
    end: float | None = None,
    where: Filter | None = None,
    on_progress: OnProgress | None = None,
) -> Results[Match]:
    options = _match_options(by, start, end, where)
    return Results(
        records_of(ask(session, lambda gateway: gateway.Search, pb.SearchRequest, options, clip), on_progress)
    )


def trace(
    session: Session,
    edit: Query,
    *,
    by: MatchBy | None = None,
    start: float = 0,
    end: float | None = None,
    where: Filter | None = None,
    prefer: str | Sequence[str] = (),
    on_progress: OnProgress | None = None,
) -> Results[Source]:
    options = _match_options(by, start, end, where)
    options.prefer.extend(map(convert.text, [prefer] if isinstance(prefer, str) else prefer))
    return Results(records_of(ask(session, lambda gateway: gateway.Trace, pb.TraceRequest, options, edit), on_progress))


def shots(
    session: Session,
    video: Query,
    *,
    pictures: str | os.PathLike[str] | None = None,
    on_progress: OnProgress | None = None,
) -> Results[Shot]:
    options = pb.ShotsOptions(illustrate=bool(pictures))
    records = records_of(
        ask(session, lambda gateway: gateway.FindShots, pb.FindShotsRequest, options, video), on_progress
    )
    return Results(saving_pictures(records, Path(pictures)) if pictures else records)


def storyboard(session: Session, video: Query, *, start: float = 0, end: float | None = None) -> Storyboard:
    options = StoryboardOptions(range=convert.range_message(start, end))
    records = records_of(
        ask(session, lambda gateway: gateway.ReadStoryboard, ReadStoryboardRequest, options, video), None
    )
    found: Results[Any] = Results(records)
    shots = tuple(each for each in found if isinstance(each, Shot))
    return Storyboard(found.report.query, shots, tuple(each for each in found if isinstance(each, Keyframe)))


def _match_options(by: MatchBy | None, start: float, end: float | None, where: Filter | None) -> match_pb2.MatchOptions:
    return match_pb2.MatchOptions(
        by=convert.by_message(by),
        filter=convert.filter_message(where),
        query_range=convert.range_message(start, end),
    )


def ask(
    session: Session,
    method: Callable[[GatewayServiceStub], Callable[[Iterator[Request]], Iterable[Response]]],
    request: Callable[..., Request],
    options: Any,
    query: Query | None,
) -> Generator[Response]:
    """Sends the options and the query to a streaming method of the gateway, and yields its responses."""
    options.collection = session.collection
    if isinstance(query, InLibrary):
        options.query_video, query = entries.get(session, query.name).name, None
    by_path = session.embedded is not None
    with nullcontext(tuple) if query is None else uploads.opened(query, by_path) as pieces:
        yield from session.stream(lambda stub: method(stub)(uploads.requests(request, options, pieces)))
