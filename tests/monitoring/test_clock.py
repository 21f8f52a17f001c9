"""The stream's clock, on made-up arrivals whose true air times are known."""

import random

import pytest

from clipmatch.monitoring.clock import BREAK_SLACK, StreamClock
from clipmatch.monitoring.reader.messages import Arrival

FRAME = 0.04


class Sender:
    """Airs frames on a true clock that starts at 1000. As in MPEG-TS, a frame is read only once the next has come."""

    def __init__(self, jitter=lambda: 0):
        self.clock, self.aired = StreamClock(), []
        self._jitter, self._time, self._air_time, self._now = jitter, 0.0, 1000.0, 1000.0
        self._held, self._is_splice = None, False

    def air(self, seconds, burst=FRAME):
        for number in range(round(seconds / FRAME)):
            due = self._air_time + burst - (number * FRAME + 1e-6) % burst + self._jitter()
            waited, self._now = max(due - self._now, 0), max(due, self._now)
            if self._held:
                self.clock.arrive(Arrival(self._held[0], self._now, waited, self._held[1]))
            self._held, self._is_splice = (self._time, self._is_splice), False
            self.aired.append((self._time, self._air_time))
            self._time, self._air_time = self._time + FRAME, self._air_time + FRAME

    def pause(self, seconds, leap=0.0, restart=False):
        """Nothing of these seconds is ever sent."""
        self._air_time, self._time, self._is_splice = self._air_time + seconds, self._time + leap, restart

    def delay(self, seconds):
        """The next seconds are sent late, all at once."""
        self.air(seconds, burst=seconds)

    def gaps(self):
        read = self.clock.read
        return [(read(start, -BREAK_SLACK)[1], read(end, BREAK_SLACK)[1]) for start, end in self.clock.gaps]

    def errors(self):
        """For each frame, by how much its wall-clock time and its seconds since the start are wrong."""
        for time, truth in self.aired:
            readings = [self.clock.read(time, lean) for lean in (-BREAK_SLACK, BREAK_SLACK)]
            yield min(max(abs(seconds + 1000 - truth), abs(wall_clock - truth)) for seconds, wall_clock in readings)


@pytest.mark.parametrize(
    "pause",
    [{"seconds": 30}, {"seconds": 51, "restart": True}, {"seconds": 1, "restart": True}, {"seconds": 7, "leap": 200}],
    ids=["stall", "restart", "quick restart", "restart with later timestamps"],
)
def test_air_time_that_never_arrives_is_a_gap_and_later_times_are_true(pause):
    sender = Sender()
    sender.air(10)
    sender.pause(**pause)
    sender.air(10)
    assert sender.gaps() == [pytest.approx((1010, 1010 + pause["seconds"]), abs=0.15)]
    assert max(sender.errors()) < 0.15


def test_a_delay_that_is_made_up_is_no_gap():
    sender = Sender()
    sender.air(10)
    sender.delay(30)
    sender.air(10)
    assert sender.gaps() == []
    assert max(sender.errors()) < 0.15


def test_segments_that_come_in_bursts_are_no_gaps_but_a_stall_among_them_is():
    chance = random.Random(1)
    sender = Sender(jitter=lambda: chance.choice([0, 0, 0, 0.3]))
    sender.air(120, burst=6)
    assert sender.gaps() == []
    sender.pause(30)
    sender.air(60, burst=6)
    assert sender.gaps() == [pytest.approx((1120, 1150), abs=0.6)]


def test_a_second_stall_soon_after_the_first_does_not_hide_it():
    sender = Sender()
    sender.air(10)
    sender.pause(3, restart=True)
    sender.delay(6)
    sender.pause(8, restart=True)
    sender.air(10)
    assert sender.gaps() == [pytest.approx((1010, 1013), abs=0.15), pytest.approx((1019, 1027), abs=0.15)]


def test_no_time_is_given_while_it_is_in_doubt():
    sender = Sender()
    sender.air(10)
    sender.pause(30)
    sender.air(0.5)
    assert (sender.clock.is_known(9), sender.clock.is_known(10.2)) == (True, False)
    sender.air(1)
    assert sender.clock.is_known(10.2)


def test_the_backlog_of_a_growing_file_is_timed_from_its_end():
    clock = StreamClock(has_backlog=True)
    for number in range(2500):
        clock.arrive(Arrival(number * FRAME, 1000 + number / 2500, 0))
    assert not clock.is_known(10)
    clock.idle(1)
    assert (clock.is_known(10), clock.read(10, 0)[1]) == (True, pytest.approx(911, abs=0.1))


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_faults_keeps_true_times(seed):
    chance = random.Random(seed)
    sender = Sender(jitter=lambda: chance.uniform(0, 0.03))
    sender.air(6)
    for _ in range(8):
        seconds = chance.randint(2, 50)
        kind = chance.choice(["stall", "restart", "dropout", "delay"])
        if kind == "delay":
            sender.delay(seconds)
        else:
            sender.pause(seconds, leap=seconds * (kind == "dropout"), restart=kind == "restart")
        sender.air(chance.randint(3, 10))
    assert max(sender.errors()) < 0.3
