"""Made-up sound: each seed is a piece of its own, of plucked notes and drums."""

import wave
from functools import cache

import numpy as np

from clipmatch_services.segmentation.decode.audio import SAMPLE_RATE as RATE
from clipmatch_services.segmentation.decode.audio import Sound, sound_track
from tests import footage


@cache
def tune(seed, seconds, tempo=1.0, pitch=1.0):
    """A longer one of the same seed begins with the shorter."""
    random = np.random.default_rng(seed)
    samples, start = np.zeros(round((seconds + 1) * RATE)), 0.0
    times = np.arange(RATE // 2) / RATE
    while (start := start + random.exponential(0.07) / tempo) < seconds:
        hertz, gain, decay = pitch * 110 * 2 ** random.uniform(0, 4.5), random.uniform(0.2, 1), random.uniform(8, 30)
        partials = [np.sin(2 * np.pi * n * hertz * times) / n for n in (1, 2, 3) if n * hertz < RATE / 2]
        note = (sum(partials) + random.normal(0, 0.05, len(times))) * np.exp(-decay * tempo * times)
        samples[round(start * RATE) :][: len(times)] += gain * note
    return samples[: round(seconds * RATE)] / 8


def part(samples, start, end):
    return samples[round(start * RATE) : round(end * RATE)]


def under(samples, other, decibels=0):
    return samples + other[: len(samples)] * samples.std() / other.std() * 10 ** (-decibels / 20)


def hiss(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.05, round(seconds * RATE))


def for_video(samples):
    return np.interp(np.arange(0, len(samples), RATE / footage.SAMPLE_RATE), np.arange(len(samples)), samples)


def track(samples):
    return sound_track([Sound(0, samples.astype(np.float32))], 0, len(samples) / RATE)


def write(path, *pieces):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((np.concatenate(pieces).clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path
