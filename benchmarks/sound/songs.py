"""Made-up songs whose bars repeat in part. They teach the verifier that a refrain is not a copy."""

import numpy as np

from clipmatch_services.segmentation.decode.audio import SAMPLE_RATE, Samples

_SECONDS = 70
_STEPS = 16  # in a bar


def song(seed: int) -> Samples:
    """Most instruments play the same bars again and again, by a machine or by hand. Some sit out whole verses."""
    rng = np.random.default_rng(seed)
    step, is_played = rng.uniform(0.11, 0.18), seed % 2
    verse = _STEPS * int(rng.choice([2, 4, 8]))
    samples = rng.normal(0, 0.001, (_SECONDS + 5) * SAMPLE_RATE)
    for instrument in range(6):
        notes = _instrument(rng, is_drum=instrument < 2, takes=6 if is_played else 1)
        bars = rng.integers(len(notes), size=(rng.integers(1, 3), _STEPS))
        rests, gain = rng.random(bars.shape) < rng.uniform(0.3, 0.7), rng.uniform(0.4, 1)
        improvises = instrument >= 4 + seed % 3
        sits_out = rng.random(_SECONDS) < (0.5 if instrument > 2 and seed % 4 else 0)  # for each verse
        for number in range(int(_SECONDS / step)):
            at = number // _STEPS % len(bars), number % _STEPS
            if sits_out[number // verse] or (rng.random() < 0.6 if improvises else rests[at]):
                continue
            takes = notes[rng.integers(len(notes)) if improvises else bars[at]]
            start = 0.1 + number * step + is_played * rng.normal(0, 0.01)
            note = takes[rng.integers(len(takes))] * gain * 10 ** (is_played * rng.normal(0, 0.1))
            samples[round(start * SAMPLE_RATE) :][: len(note)] += note
    return (samples[: _SECONDS * SAMPLE_RATE] / samples.std() / 20).astype(np.float32)


def _instrument(rng: np.random.Generator, is_drum: bool, takes: int) -> np.ndarray:
    """As (note, take, sample). The takes of one note differ in their timbre and their noise."""
    times = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    envelope = np.exp(-times * rng.uniform(*((15, 40) if is_drum else (5, 15)))) * (1 - times / times[-1])
    root, partials = 55 * 2 ** rng.uniform(0, 3.5), np.arange(1, 9)[:, None]
    notes = []
    for semitones in (0, 5) if is_drum else (0, 2, 4, 7, 9, 12, 14):
        hertz = root * 2 ** (semitones / 12) * partials
        weights = rng.lognormal(0, 0.3, (takes, *partials.shape)) * (hertz < SAMPLE_RATE / 2) / partials
        tone = (weights * np.sin(2 * np.pi * (hertz * times + rng.random(weights.shape)))).sum(axis=1)
        notes.append((tone + rng.normal(0, 0.7 if is_drum else 0.03, tone.shape)) * envelope)
    return np.array(notes)
