"""Encodes sound as stereo AAC, with each sample at its time: a gap becomes silence, and an overlap is dropped."""

from collections import deque
from fractions import Fraction

import av
from av.container import OutputContainer

_RATE = 48_000
_SAMPLE_BYTES = 4  # two channels of 16 bits
_MAX_JITTER = 0.02  # seconds; a container rounds its timestamps, and that is no gap


class SoundWriter:
    """Sound waits here until `write_until` takes it, as only the picture tells where a clip begins and ends."""

    def __init__(self, output: OutputContainer) -> None:
        self._output = output
        self._stream = output.add_stream("aac", _RATE, {"aac_coder": "fast"}, layout="stereo", bit_rate=192_000)
        self._resampler = av.AudioResampler()
        self._shape: tuple[object, ...] = ()  # of the frames that the resampler takes
        self._waiting: deque[tuple[float, bytes]] = deque()  # by the source's time
        self._offset = 0.0  # from the source's time to the output's
        self._written: int | None = None  # the output's next sample
        self._expected: float | None = None

    def add(self, frame: av.AudioFrame, time: float) -> None:
        shape = frame.format.name, frame.layout.name, frame.sample_rate
        if shape != self._shape:  # broadcasts change between stereo and surround at a break
            self._resampler, self._shape = av.AudioResampler("s16", "stereo", _RATE), shape
        if self._expected is not None and abs(time - self._expected) < _MAX_JITTER:
            time = self._expected
        frame.pts = None
        parts = self._resampler.resample(frame)
        data = b"".join(bytes(part.planes[0])[: part.samples * _SAMPLE_BYTES] for part in parts)
        self._waiting.append((time, data))
        self._expected = time + len(data) / _SAMPLE_BYTES / _RATE

    def begin_piece(self, start: float, at: float) -> None:
        """The source's time `start` is the output's time `at`."""
        self._offset, self._written = at - start, round(at * _RATE)

    def write_until(self, end: float) -> None:
        """Writes the waiting sound up to a time of the source."""
        stop = self._sample_at(end)
        while self._waiting and self._written is not None and self._written < stop:
            time, data = self._waiting.popleft()
            first = self._sample_at(time)
            self._fill(min(first, stop))
            self._encode(data[max(self._written - first, 0) * _SAMPLE_BYTES : max(stop - first, 0) * _SAMPLE_BYTES])
            if first + len(data) // _SAMPLE_BYTES > stop:
                self._waiting.appendleft((time, data))

    def end_piece(self, end: float) -> None:
        self.write_until(end)
        self._fill(self._sample_at(end))
        self._waiting.clear()
        self._expected = None

    def finish(self) -> None:
        self._output.mux(self._stream.encode(None))

    def _sample_at(self, time: float) -> int:
        return round((time + self._offset) * _RATE)

    def _fill(self, stop: int) -> None:
        while self._written is not None and self._written < stop:
            self._encode(bytes(min(stop - self._written, _RATE) * _SAMPLE_BYTES))

    def _encode(self, data: bytes) -> None:
        if not data or self._written is None:
            return
        frame = av.AudioFrame("s16", "stereo", len(data) // _SAMPLE_BYTES)
        frame.planes[0].update(data)
        frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), self._written
        self._written += frame.samples
        self._output.mux(self._stream.encode(frame))
