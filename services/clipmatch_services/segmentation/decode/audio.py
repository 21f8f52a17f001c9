"""Decoded sound, mixed down and laid on the frames' clock, and its levels in bands."""

import math
from typing import NamedTuple

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clipmatch_services.common import tracks

SAMPLE_RATE = 8000
_WINDOW = 512  # 64 ms
_HOP = SAMPLE_RATE // tracks.SOUND_RATE
_LOWEST_HERTZ, _HIGHEST_HERTZ = 100, 3800  # the resampler's filter falls away above that
_BLOCK_SECONDS = 1.0  # resampling costs by the call more than by the sample
_MAX_PLACED_CHANNELS = 8  # FFmpeg cannot mix more unless it is told where they stand, so those are averaged
_SLACK_SECONDS = 0.02  # timestamps are rounded; a larger step is a real gap or overlap
_GUESSED_SLACK_SECONDS = 0.5  # about the most sound that a transport stream sends under one timestamp

Samples = NDArray[np.float32]


class Sound(NamedTuple):
    time: float
    samples: Samples  # mono
    rate: int = SAMPLE_RATE

    @property
    def end(self) -> float:
        return self.time + len(self.samples) / self.rate


class Mixer:
    """Gathers decoded frames into blocks. A gap or a change of format starts a new run."""

    def __init__(self, rate: int = SAMPLE_RATE) -> None:
        self._rate = rate
        self.expected = 0.0  # when the next frame is due
        self._start_run(0.0, None, 1)

    def add(self, frame: av.AudioFrame, time: float) -> list[Sound]:
        blocks = []
        rate = frame.sample_rate
        shape = rate, frame.format.name, frame.layout.name
        if shape != self._shape or _is_out_of_step(frame, abs(time - self.expected)):
            blocks = self.flush()
            self._start_run(time, shape, frame.layout.nb_channels)
        frame.pts = None
        self._fifo.write(frame)
        self.expected += frame.samples / rate
        if self._fifo.samples >= _BLOCK_SECONDS * rate:
            blocks += self._resample(self._fifo.read())
        return blocks

    def flush(self) -> list[Sound]:
        rest = self._resample(self._fifo.read()) if self._fifo.samples else []
        return rest + self._resample(None)

    def _start_run(self, time: float, shape: tuple[int, str, str] | None, channels: int) -> None:
        self._shape = shape
        self._fifo = av.AudioFifo()
        # Whole numbers make the resampler scale its mix, so that mono and stereo copies come out equally loud.
        self._resampler = av.AudioResampler("s16", "mono" if channels <= _MAX_PLACED_CHANNELS else None, self._rate)
        self._written = self.expected = time

    def _resample(self, frame: av.AudioFrame | None) -> list[Sound]:
        blocks = []
        for resampled in self._resampler.resample(frame):
            mono = resampled.to_ndarray().reshape(resampled.samples, -1).mean(axis=1, dtype=np.float32)
            blocks.append(Sound(self._written, mono / np.float32(32768), self._rate))
            self._written = blocks[-1].end
        return blocks


def _is_out_of_step(frame: av.AudioFrame, step: float) -> bool:
    if step <= _SLACK_SECONDS:
        return False
    # After a change of sample rate, FFmpeg fills in a stream's missing timestamps at the rate that it began with.
    claimed = float(frame.duration * (frame.time_base or 0)) * frame.sample_rate
    is_guessed = claimed and not math.isclose(claimed, frame.samples, rel_tol=0.05)
    return not is_guessed or step > _GUESSED_SLACK_SECONDS


def _band_weights() -> Samples:
    """The share of each bin of the spectrum in each band, scaled so that a full-scale sine has power 1."""
    edges = np.geomspace(_LOWEST_HERTZ, _HIGHEST_HERTZ, tracks.SOUND_BANDS + 1) * _WINDOW / SAMPLE_RATE
    below = np.clip(edges - (np.arange(_WINDOW // 2 + 1)[:, None] - 0.5), 0, 1)
    return np.asarray(np.diff(below, axis=1) * 4 / (_WINDOW * np.sum(_TAPER**2)), np.float32)


_TAPER = np.hanning(_WINDOW).astype(np.float32)
_BAND_WEIGHTS = _band_weights()
REACH_SECONDS = _WINDOW / SAMPLE_RATE


def sound_track(blocks: list[Sound], start: float, end: float) -> tracks.SoundTrack:
    """Row k is centred on the k-th 25th of a second from `start`. Where there is no block, there is silence."""
    rows = max(int(np.ceil((end - start) * tracks.SOUND_RATE - 1e-6)), 1)
    samples = np.zeros((rows - 1) * _HOP + _WINDOW, np.float32)
    for block in blocks:
        offset = round((block.time - start) * SAMPLE_RATE) + (_WINDOW - _HOP) // 2
        inside = block.samples[max(-offset, 0) : max(len(samples) - offset, 0)]
        samples[max(offset, 0) :][: len(inside)] = inside
    spectrum = np.fft.rfft(sliding_window_view(samples, _WINDOW)[::_HOP] * _TAPER)
    power = (spectrum.real**2 + spectrum.imag**2) @ _BAND_WEIGHTS
    decibels = 10 * np.log10(np.maximum(power, 10 ** (tracks.SILENCE_DECIBELS / 10)))
    return np.asarray(np.rint((decibels - tracks.SILENCE_DECIBELS) * tracks.STEPS_PER_DECIBEL), np.int16)
