"""Follows a source through drops of the stream and of the server, on one clock."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain

from clipmatch._client import convert
from clipmatch.errors import ClipmatchError, InvalidInputError, UnavailableError
from clipmatch.monitoring.feed import QUIET_SECONDS, Feed
from clipmatch.monitoring.records import Airing, Missed, is_complete
from clipmatch.records import TimeRange
from clipmatch.rpc.connection import Connection
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub
from clipmatch.v1.match_pb2 import Match, MatchOptions
from clipmatch.v1.media_pb2 import Upload
from clipmatch.v1.monitoring_pb2 import WatchRequest, WatchResponse

_PAUSE_SECONDS = 1.0  # between attempts to reconnect
_SHORTEST_GAP = 0.2


@dataclass
class _Leg:
    """One connection, and its place on the clock of the whole watch."""

    feed: Feed
    offset: float = 0.0
    settled: float = 0.0


class Watch:
    def __init__(
        self, source: str, options: MatchOptions, recorded_at: datetime | None, on_drop: Callable[[str], None]
    ) -> None:
        self._source, self._options, self._recorded_at, self._on_drop = source, options, recorded_at, on_drop
        self._seen: dict[tuple[int | None, int], None] = {}
        self._feed: Feed | None = None
        self._leg: _Leg | None = None  # the latest that the server has answered
        self._is_down = False

    def events(self, connection: Connection, timeout: float | None) -> Generator[Airing | Missed, None, None]:
        while True:
            try:
                with closing(connection.stream(self._call, timeout)) as responses:
                    for feed, response in responses:
                        yield from self._read(feed, response)
                if not self._reconnects():
                    return
                trouble = self._feed.trouble if self._feed else ""
            except ClipmatchError as error:
                if not (self._reconnects() and isinstance(error, InvalidInputError | UnavailableError)):
                    raise
                trouble = str(error).rstrip(".")
            finally:
                if self._feed:
                    self._feed.close()
            if not self._is_down:
                self._is_down = True
                self._on_drop(trouble)
            (current_scope.get() or Scope()).sleep(_PAUSE_SECONDS)

    def _reconnects(self) -> bool:
        """Only to a live stream that has worked: a wrong address fails at once."""
        return bool(self._leg and self._feed and self._feed.is_network and not self._feed.is_finished)

    def _call(self, stub: GatewayServiceStub) -> Iterator[tuple[Feed, WatchResponse]]:
        if self._feed:
            self._feed.close(patience=QUIET_SECONDS)
            if not self._reconnects() and (self._leg or not (self._feed.is_file or self._feed.is_network)):
                raise UnavailableError("The server was lost, and this source cannot be taken up again.", "LOST")
        self._feed = feed = Feed(self._source, self._seen)
        if self._leg and feed.is_finished:  # the broadcast is over, and this is its recording
            feed.close()
            return iter(())
        uploads = (WatchRequest(upload=Upload(data=piece)) for piece in feed.pieces())
        return ((feed, response) for response in stub.Watch(chain([WatchRequest(options=self._options)], uploads)))

    def _read(self, feed: Feed, response: WatchResponse) -> Iterator[Airing | Missed]:
        if not self._leg or self._leg.feed is not feed:
            before, self._leg, self._is_down = self._leg, _Leg(feed), False
            if before:
                lost = before.offset + before.settled
                self._leg.offset = max(lost, before.offset + feed.epoch - before.feed.epoch)
                if self._leg.offset - lost >= _SHORTEST_GAP:
                    yield Missed(lost, self._leg.offset, self._clock(before, before.settled), self._clock(self._leg, 0))
        leg = self._leg
        while feed.gaps:
            start, end = feed.gaps.popleft()
            yield Missed(leg.offset + start, leg.offset + end, self._clock(leg, start), self._clock(leg, end))
        if response.HasField("airing"):
            leg.settled = max(leg.settled, response.airing.query_end)
            yield self._airing(leg, response.airing)
        else:
            leg.settled = max(leg.settled, response.settled)

    def _airing(self, leg: _Leg, message: Match) -> Airing:
        started_at, ended_at = self._clock(leg, message.query_start), self._clock(leg, message.query_end)
        for gap in message.differences.missing:
            gap.start, gap.end = gap.start + leg.offset, gap.end + leg.offset
        match = convert.match(message)
        place = TimeRange(leg.offset + match.query_start, leg.offset + match.query_end)
        return Airing(
            video=match.video,
            start=match.start,
            end=match.end,
            query_start=place.start,
            query_end=place.end,
            score=match.score,
            differences=match.differences,
            video_info=match.video_info,
            complete=is_complete(match.differences),
            coverage=match.differences.coverage,
            started_at=started_at,
            ended_at=ended_at,
        )

    def _clock(self, leg: _Leg, seconds: float) -> datetime | None:
        if self._recorded_at:
            return self._recorded_at.astimezone(UTC) + timedelta(seconds=leg.offset + seconds)
        return None if leg.feed.is_finished else datetime.fromtimestamp(leg.feed.epoch + seconds, UTC)
