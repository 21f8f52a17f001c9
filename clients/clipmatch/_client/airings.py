"""The airings of a clip in recorded channels."""

import glob
from collections.abc import Generator, Iterable
from dataclasses import replace

from clipmatch._client import convert, entries, queries
from clipmatch._client.results import OnProgress, Results, records_of
from clipmatch._client.session import Session
from clipmatch._client.uploads import File
from clipmatch._util.formatting import clock
from clipmatch._util.likeness import is_complete
from clipmatch.monitoring.recordings import start_of
from clipmatch.monitoring.records import CHANNEL, LoggedAiring
from clipmatch.records import Filter, InLibrary, Match, MatchBy, Media, Report
from clipmatch.v1 import match_pb2
from clipmatch.v1.gateway_pb2 import SearchRequest

_MAX_NAMED = 5


def airings(
    session: Session,
    clip: File | InLibrary,
    *,
    by: MatchBy | None = None,
    where: Filter | None = None,
    on_progress: OnProgress | None = None,
) -> Results[LoggedAiring]:
    query = clip.read() if hasattr(clip, "read") else clip  # it may be needed twice
    return Results(_airings(session, query, by, where or Filter(), on_progress))


def _airings(
    session: Session, clip: File | InLibrary, by: MatchBy | None, where: Filter, on_progress: OnProgress | None
) -> Generator[LoggedAiring | Report]:
    options = match_pb2.MatchOptions(
        filter=convert.filter_message(where), join_recordings=True, by=convert.by_message(by)
    )
    responses = queries.ask(session, lambda gateway: gateway.Search, SearchRequest, options, clip)
    found: Results[Match] = Results(records_of(responses, on_progress, {**convert.FROM_GATEWAY, "match": _dated}))
    logged = (match for match in found if isinstance(match, LoggedAiring) and _is_within(match, where))
    yield from sorted(logged, key=lambda airing: start_of(airing.video_info, airing.start))
    # A filter by time leaves out every video that has none.
    others = _search_undated(session, clip, by, where) if where.recorded_after or where.recorded_before else found
    undated = [
        match for match in others if not match.aired_at and not _is_same_file(match.video_info, found.report.query)
    ]
    yield replace(found.report, incomplete=(*found.report.incomplete, *_causes(undated)))


def _dated(message: match_pb2.Match) -> Match:
    """A LoggedAiring, if its video has a recording time."""
    match = convert.match(message)
    if not match.aired_at:
        return match
    return LoggedAiring(
        **vars(match),
        channel=match.video_info.labels.get(CHANNEL, ""),
        ended_at=start_of(match.video_info, match.end),
        complete=is_complete(match.differences),
        files=(match.video, *message.continued_in),
    )


def _is_within(airing: LoggedAiring, period: Filter) -> bool:
    since, until = period.recorded_after, period.recorded_before
    is_over = since and airing.ended_at <= since.astimezone()
    return not is_over and not (until and start_of(airing.video_info, airing.start) >= until.astimezone())


def _search_undated(session: Session, clip: File | InLibrary, by: MatchBy | None, where: Filter) -> Iterable[Match]:
    at_any_time = replace(where, recorded_after=None, recorded_before=None)
    names = [glob.escape(video.name) for video in entries.videos(session, at_any_time) if not video.recorded_at]
    return queries.search(session, clip, by=by, where=replace(at_any_time, names=names)) if names else ()


def _is_same_file(video: Media, query: Media) -> bool:
    """The library may hold the spot itself, which is no recording. A query has no hash to compare."""
    return (video.size_bytes, video.frames) == (query.size_bytes, query.frames)


def _causes(undated: Iterable[Match]) -> list[str]:
    firsts: dict[str, float] = {}
    for match in sorted(undated, key=lambda match: (match.video, match.start)):
        firsts.setdefault(match.video, match.start)
    causes = [
        f"It occurs at {clock(start)} of {name}, which has no recording time; `add --recorded-at` gives it one."
        for name, start in list(firsts.items())[:_MAX_NAMED]
    ]
    if len(firsts) > _MAX_NAMED:
        causes.append(f"It occurs in more videos without a recording time, {len(firsts)} in all.")
    return causes
