"""Tells the wall-clock time of each moment of a stream, from when its packets arrived.

Packets can only be late, so the least delayed one sets the clock. After a stall or a splice the clock is in doubt
until the source keeps the reader waiting again. If it has caught up by then, the stall was only a delay. If it is
still behind, that much air time never arrived: it is a gap, and the clock is set anew after it.
"""

import math
import threading
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass

from clipmatch.monitoring.reader.messages import Arrival

# FFmpeg hands over the last frames before a stall only after it, so a break is known to about this many seconds.
BREAK_SLACK = 0.25
_MAX_JITTER = 1.5  # a packet that is later than this puts the clock in doubt
_MIN_SPLICE_GAP = 0.3
_MIN_LEAP = 5.0  # a longer step of the timestamps is checked against the wall clock
_MIN_WAIT = 0.005  # any less is the time that it takes to read a packet
_CAUGHT_UP_SECONDS = 1.0  # of waiting, in all, after which the source holds nothing back
_MAX_IDLE_SECONDS = 10.0
_MAX_DOUBT_SECONDS = 60.0  # of the stream: a source that is read at full speed never makes the reader wait
_PACE_SECONDS = 4.0
_MIN_LIVE_PACE = 0.7  # wall-clock seconds for each second of a stream that arrives as it airs
_DRIFT = 1e-4  # the most by which a sender's clock runs slow
_MAX_PERIODS = 1000


@dataclass
class _Period:
    """A stretch of media time that aired without a break."""

    start: float
    epoch: float  # the wall-clock time at which media time 0 would have aired
    offset: float  # the air time that media time has not counted so far


@dataclass
class _Doubt:
    before: float  # the media times on either side of the break
    after: float
    stall: float  # for how long the source was silent at the break
    was_live: bool  # until then, it arrived as it aired
    max_burst: float  # a source that arrived evenly until then does not send in bursts: its next long wait is a stall
    is_splice: bool = False
    epoch: float = math.inf
    waited: float = 0.0  # since the break
    longest_wait: float = 0.0

    @property
    def burst_seconds(self) -> float:
        return min(self.longest_wait, self.max_burst)


class StreamClock:
    """One thread tells it of arrivals, and another reads it. Without arrivals, it has no wall-clock times."""

    def __init__(self, has_backlog: bool = False) -> None:
        """With `has_backlog`, as for a growing file, no time is known until the reader has reached the present."""
        self.gaps: deque[tuple[float, float]] = deque()  # the media times on either side of each
        self._periods = [_Period(-math.inf, math.inf, 0.0)]
        self._recent: deque[Arrival] = deque()
        self._doubt: _Doubt | None = None
        self._has_backlog = has_backlog
        self._lock = threading.Lock()

    def arrive(self, arrival: Arrival) -> None:
        with self._lock:
            latest = self._recent[-1].time if self._recent else arrival.time
            is_splice = arrival.is_splice or arrival.time - latest > _MIN_LEAP
            if doubt := self._doubt:
                if is_splice and latest - doubt.after <= 2 * BREAK_SLACK:  # the stall before it is the same break
                    stall = doubt.stall + doubt.waited + arrival.waited
                    self._doubt = _Doubt(doubt.before, arrival.time, stall, doubt.was_live, doubt.max_burst, True)
                else:
                    self._weigh(doubt, arrival, is_splice)
            period = self._periods[-1]
            epoch = arrival.at - arrival.time
            is_late = epoch - period.epoch > _MAX_JITTER
            if not self._doubt and (is_splice or (is_late and arrival.waited > _MIN_WAIT)):
                was_live = self._is_live()
                max_burst = max(each.waited for each in self._recent) if was_live else math.inf
                self._doubt = _Doubt(latest, arrival.time, arrival.waited, was_live, max_burst, is_splice)
            if self._doubt and (self._doubt.is_splice or is_late):
                self._doubt.epoch = min(self._doubt.epoch, epoch)
            else:
                self._doubt = None
                period.epoch = min(period.epoch + _DRIFT * max(arrival.time - latest, 0), epoch)
            self._remember(arrival)

    def idle(self, seconds: float) -> None:
        """Says for how long the source has been silent."""
        with self._lock:
            self._has_backlog &= seconds < _CAUGHT_UP_SECONDS
            if doubt := self._doubt:
                slip, burst_seconds = doubt.epoch - self._periods[-1].epoch, min(seconds, doubt.max_burst)
                if not doubt.is_splice and slip <= _MAX_JITTER + burst_seconds:
                    self._decide(doubt, burst_seconds)
                elif seconds >= _MAX_IDLE_SECONDS:
                    self._decide(doubt, doubt.burst_seconds)

    def finish(self) -> None:
        """Says that no more will arrive for now, so that any doubt is decided on what is known."""
        with self._lock:
            self._has_backlog = False
            if self._doubt:
                self._decide(self._doubt, self._doubt.burst_seconds)

    def is_known(self, time: float) -> bool:
        with self._lock:
            return not self._has_backlog and not (self._doubt and time > self._doubt.before)

    def read(self, time: float, lean: float) -> tuple[float, float | None]:
        """The seconds since the watch began, and the wall-clock time. Near a break, `lean` chooses its side."""
        with self._lock:
            period = self._periods[max(bisect_right(self._periods, time + lean, key=lambda each: each.start) - 1, 0)]
            return time + period.offset, time + period.epoch if math.isfinite(period.epoch) else None

    def _weigh(self, doubt: _Doubt, arrival: Arrival, is_splice: bool) -> None:
        if arrival.waited > _MIN_WAIT and not is_splice:
            doubt.waited += arrival.waited
            doubt.longest_wait = max(doubt.longest_wait, arrival.waited)
        if is_splice or doubt.waited >= _CAUGHT_UP_SECONDS:
            self._decide(doubt, doubt.burst_seconds)
        elif arrival.time - doubt.after > _MAX_DOUBT_SECONDS:
            self._decide(doubt, math.inf)

    def _decide(self, doubt: _Doubt, burst_seconds: float) -> None:
        """A source that sends in bursts, as a playlist does, may be late by the time between two of them."""
        period, self._doubt = self._periods[-1], None
        slip = doubt.epoch - period.epoch
        if slip < 0:  # the timestamps leapt further than the wall clock went
            slip = max(slip, min(doubt.stall - (doubt.after - doubt.before), 0)) if doubt.was_live else 0
        is_leap = doubt.after - doubt.before > _MIN_LEAP
        tolerance = burst_seconds + (_MIN_SPLICE_GAP if doubt.is_splice else _MAX_JITTER)
        if slip > tolerance or (is_leap and slip < -tolerance):
            self._periods = [*self._periods[-_MAX_PERIODS:], _Period(doubt.after, doubt.epoch, period.offset + slip)]
            self.gaps.append((doubt.before, doubt.after))
        else:
            period.epoch = min(period.epoch, doubt.epoch)

    def _remember(self, arrival: Arrival) -> None:
        self._recent.append(arrival)
        while arrival.time - self._recent[0].time > _PACE_SECONDS:
            self._recent.popleft()
        if self._has_backlog and arrival.at - self._recent[0].at > _CAUGHT_UP_SECONDS and self._is_live():
            self._has_backlog = sum(each.waited for each in self._recent) < _CAUGHT_UP_SECONDS

    def _is_live(self) -> bool:
        first, last = self._recent[0], self._recent[-1]
        return last.at - first.at > _MIN_LIVE_PACE * (last.time - first.time)
