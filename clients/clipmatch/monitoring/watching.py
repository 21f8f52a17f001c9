"""Follows a source through drops of the stream and of the server, and accounts for every second of it.

One thread runs the feed and another sends its legs to the server. The caller's thread turns what they find into
events, and never waits for long, so that a signal or a cancellation ends it at once.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain
from queue import Empty, SimpleQueue

from clipmatch._client import convert
from clipmatch._util.likeness import is_complete
from clipmatch.errors import ClipmatchError, DeadlineError, InvalidInputError, UnavailableError
from clipmatch.monitoring.clock import BREAK_SLACK
from clipmatch.monitoring.feed import Dropped, Feed
from clipmatch.monitoring.legs import Leg, LegLostError
from clipmatch.monitoring.reader.messages import Notice
from clipmatch.monitoring.records import Airing, Missed
from clipmatch.records import TimeRange
from clipmatch.rpc.connection import Connection
from clipmatch.rpc.scope import Scope, current_scope
from clipmatch.v1.gateway_pb2_grpc import GatewayServiceStub
from clipmatch.v1.match_pb2 import MATCH_BY_SOUND, Match, MatchOptions
from clipmatch.v1.media_pb2 import Upload
from clipmatch.v1.monitoring_pb2 import WatchRequest, WatchResponse

HUNG_SECONDS = 20.0  # for which the server may owe an answer before its decoder is started again
_FIRST_ANSWER_SECONDS = 300.0  # it may have to download its model
_MAX_UNANSWERED_SECONDS = 10.0  # of the stream, after which an answer is owed
_RETRY_SECONDS = 1.0
_POLL_SECONDS = 0.1
_MIN_GAP = 0.2
_MIN_FINAL_GAP = 0.5
_REPEAT_NOTICE_SECONDS = 600.0


@dataclass(frozen=True)
class _Finding:
    """A stretch of media time: an airing, a gap, or only how far the server has judged the stream."""

    start: float
    end: float
    airing: Match | None = None
    is_gap: bool = False
    leg_start: float = 0.0


@dataclass
class _Call:
    leg: Leg
    scope: Scope
    answered_at: float  # how far the leg had been read at the last answer
    owed_since: float | None = None


class _Resumed:
    """The server has begun to answer a new leg."""


class _Over:
    """The last leg has been answered."""


_News = _Finding | Notice | Dropped | Exception | _Resumed | _Over


class Watch:
    def __init__(
        self,
        source: str,
        options: MatchOptions,
        *,
        recorded_at: datetime | None,
        wait: float,
        on_drop: Callable[[str], None],
        on_notice: Callable[[str], None],
    ) -> None:
        self._options, self._recorded_at, self._on_drop, self._on_notice = options, recorded_at, on_drop, on_notice
        self._news: SimpleQueue[_News] = SimpleQueue()
        self._feed = Feed(source, wait, self._news.put, options.by == MATCH_BY_SOUND)
        self._call: _Call | None = None
        self._judged = 0.0  # the media time up to which the stream was watched or is known to be missed
        self._has_worked = self._is_down = False
        self._reported: deque[Missed] = deque(maxlen=8)
        self._said: dict[str, float] = {}

    def events(self, connection: Connection, timeout: float | None) -> Generator[Airing | Missed, None, None]:
        with ExitStack() as cleanup:
            # An empty call that stays open has a scope that ends when the library closes or the caller cancels.
            lifetime = cleanup.enter_context(closing(connection.stream(lambda _: [current_scope.get()], timeout)))
            scope = next(lifetime)
            assert scope
            cleanup.callback(self._feed.close)
            threading.Thread(target=self._run, args=(connection, scope), name="clipmatch-watch", daemon=True).start()
            yield from self._events(scope)

    def _events(self, scope: Scope) -> Iterator[Airing | Missed]:
        held: deque[_Finding] = deque()  # until the clock knows their times
        last: _Over | Exception | None = None
        while not last:
            scope.sleep(0)
            if scope.time_left() == 0:
                raise DeadlineError("The watch ran out of time.")
            self._restart_if_hung()
            with suppress(Empty):
                match self._news.get(timeout=_POLL_SECONDS):
                    case _Finding() as finding:
                        held.append(finding)
                    case _Resumed():
                        self._is_down = False
                    case Notice(text):
                        self._say(text)
                    case Dropped(cause) if not self._is_down:
                        self._is_down = True
                        self._on_drop(cause)
                    case _Over() | Exception() as last:
                        self._feed.clock.finish()
            while held and self._feed.clock.is_known(held[0].end + (1 if held[0].is_gap else -1) * BREAK_SLACK):
                yield from self._report(held.popleft())
        if isinstance(last, Exception):
            raise scope.cause or last
        if self._feed.ending:
            self._say(self._feed.ending)

    def _say(self, text: str) -> None:
        if time.monotonic() >= self._said.get(text, 0):
            self._said[text] = time.monotonic() + _REPEAT_NOTICE_SECONDS
            self._on_notice(text)

    def _restart_if_hung(self) -> None:
        if not (call := self._call):
            return
        if not (call.leg.is_waiting or call.leg.end - call.answered_at > _MAX_UNANSWERED_SECONDS):
            call.owed_since = None
        elif (owed_since := call.owed_since) is None:
            call.owed_since = time.monotonic()
        elif time.monotonic() - owed_since > (HUNG_SECONDS if self._has_worked else _FIRST_ANSWER_SECONDS):
            call.scope.cancel(InvalidInputError("The decoder has stopped answering.", "DECODER_HUNG"))

    def _run(self, connection: Connection, scope: Scope) -> None:
        """Sends every leg. The feed's own failure comes last, so that no airing before it is lost."""
        outcome: SimpleQueue[Exception | _Over] = SimpleQueue()
        threading.Thread(target=lambda: outcome.put(_outcome(self._feed.run)), daemon=True).start()
        sent = _outcome(lambda: self._send_legs(connection, scope))
        self._news.put(sent if isinstance(sent, Exception) else outcome.get())

    def _send_legs(self, connection: Connection, scope: Scope) -> None:
        while leg := self._feed.next_leg():
            call = self._call = _Call(leg, Scope(), leg.start)
            scope.on_cancel(call.scope.cancel)
            try:
                call.scope.run(lambda call=call: self._send(connection, call))  # type: ignore[misc]
            except ClipmatchError as error:
                leg.abandon()
                self._call = None
                self._recover_from(error)
                scope.sleep(_RETRY_SECONDS)
            finally:
                self._call = None
                scope.forget(call.scope.cancel)
        end = max(self._feed.end, self._judged)
        if end - self._judged >= _MIN_FINAL_GAP:
            self._news.put(_Finding(self._judged, end, is_gap=True))
        self._news.put(_Finding(end + 2 * BREAK_SLACK, end))  # past every break, so that all are reported

    def _recover_from(self, error: ClipmatchError) -> None:
        """A live stream outlasts its server. A recording can be watched again, which leaves no gap."""
        is_lost = isinstance(error, UnavailableError | LegLostError)
        if is_lost and self._feed.opened and self._feed.opened.is_finished and self._has_worked:
            raise UnavailableError("The server was lost. Watch this recording again.", "LOST")
        if not (self._has_worked and (is_lost or isinstance(error, InvalidInputError))):
            raise error
        self._news.put(Dropped(str(error).rstrip(".")))

    def _send(self, connection: Connection, call: _Call) -> None:
        def start(gateway: GatewayServiceStub) -> Iterator[WatchResponse]:
            uploads = (WatchRequest(upload=Upload(data=piece)) for piece in call.leg.pieces())
            return gateway.Watch(chain([WatchRequest(options=self._options)], uploads))

        with closing(connection.stream(start, None)) as responses:
            for number, response in enumerate(responses):
                if not number:
                    call.leg.acknowledge()
                    self._news.put(_Resumed())
                call.answered_at, call.owed_since, self._has_worked = call.leg.end, None, True
                self._take(call.leg, response)

    def _take(self, leg: Leg, response: WatchResponse) -> None:
        if self._judged < leg.start:
            self._news.put(_Finding(self._judged, leg.start, is_gap=True))
            self._judged = leg.start
        if response.HasField("airing"):
            start, end = leg.start + response.airing.query_start, leg.start + response.airing.query_end
            self._judged = max(self._judged, end)
            self._news.put(_Finding(start, end, response.airing, leg_start=leg.start))
        elif response.HasField("missed"):
            source = self._feed.opened
            if source and (source.is_broadcast or not source.is_finished):  # an edited file may hold a frame still
                self._news.put(
                    _Finding(leg.start + response.missed.start, leg.start + response.missed.end, is_gap=True)
                )
        else:
            self._judged = max(self._judged, leg.start + response.settled)
            self._news.put(_Finding(self._judged, self._judged))

    def _report(self, finding: _Finding) -> Iterator[Airing | Missed]:
        breaks = self._feed.clock.gaps
        while breaks and breaks[0][0] < finding.start - BREAK_SLACK:
            yield from self._gap(*breaks.popleft())
        if finding.airing:
            yield self._airing(finding.airing, finding.leg_start)
        elif finding.is_gap:
            yield from self._gap(finding.start, finding.end)

    def _gap(self, start: float, end: float) -> Iterator[Missed]:
        """The server and the clock may both notice one gap."""
        (first, started_at), (last, ended_at) = self._times(start, -BREAK_SLACK), self._times(end, BREAK_SLACK)
        is_known = any(
            gap.query_start - BREAK_SLACK <= first and last <= gap.query_end + BREAK_SLACK for gap in self._reported
        )
        if last - first >= _MIN_GAP and not is_known:
            self._reported.append(Missed(first, last, started_at, ended_at))
            yield self._reported[-1]

    def _airing(self, message: Match, leg_start: float) -> Airing:
        match = convert.match(message)
        lean = min(BREAK_SLACK, (match.query_end - match.query_start) / 2)
        query_start, started_at = self._times(leg_start + match.query_start, lean)
        query_end, ended_at = self._times(leg_start + match.query_end, -lean)
        interruptions = tuple(
            TimeRange(self._times(leg_start + each.start, 0)[0], self._times(leg_start + each.end, 0)[0])
            for each in match.differences.missing
        )
        return Airing(
            video=match.video,
            start=match.start,
            end=match.end,
            query_start=query_start,
            query_end=query_end,
            score=match.score,
            confidence=match.confidence,
            differences=replace(match.differences, missing=interruptions),
            video_info=match.video_info,
            complete=is_complete(match.differences, clip_is_query=False),
            coverage=match.differences.coverage,
            started_at=started_at,
            ended_at=ended_at,
        )

    def _times(self, media_time: float, lean: float) -> tuple[float, datetime | None]:
        seconds, wall_clock = self._feed.clock.read(media_time, lean)
        seconds = round(seconds, 6)
        if self._recorded_at:
            return seconds, self._recorded_at.astimezone(UTC) + timedelta(seconds=seconds)
        return seconds, None if wall_clock is None else datetime.fromtimestamp(wall_clock, UTC)


def _outcome(work: Callable[[], None]) -> Exception | _Over:
    """A thread's failure is raised in the caller's thread."""
    try:
        work()
    except Exception as error:
        return error
    return _Over()
