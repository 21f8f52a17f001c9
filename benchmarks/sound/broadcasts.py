"""Made-up broadcasts. They teach the verifier that a poorer airing of a passage is still an airing, and no refrain."""

from typing import NamedTuple

import numpy as np

from benchmarks.sound.edits import edited
from clipmatch_services.segmentation.decode.audio import SAMPLE_RATE, Samples

AIRINGS = 3
_PASSAGE_SECONDS = 25
_EFFECTS = "plain", "broadcast", "broadcast", "noise", "voice-over", "mixed"


class Airing(NamedTuple):
    """From `start` on, a library file plays its source, `shift` seconds later than the source does."""

    start: float
    shift: float


def broadcast(source: Samples, speech: Samples, rng: np.random.Generator) -> tuple[Samples, list[Airing]]:
    """One passage of a source, aired several times between talk, and each time under an effect of its own."""
    length = _PASSAGE_SECONDS * SAMPLE_RATE
    first = int(rng.integers(len(source) - length))
    passage = source[first : first + length] / source[first : first + length].std()
    # The presenter has a deeper voice, so that the queries' voice-overs are not found in it.
    voice = np.interp(np.arange(0, len(speech), 0.7), np.arange(len(speech)), speech / speech.std())
    pieces, airings = [], []
    for effect in rng.choice(_EFFECTS, AIRINGS):
        pieces.append(np.roll(voice, rng.integers(len(voice)))[: rng.integers(3 * SAMPLE_RATE, 6 * SAMPLE_RATE)])
        start = sum(map(len, pieces))
        airings.append(Airing(start / SAMPLE_RATE, (start - first) / SAMPLE_RATE))
        aired = edited(passage, effect, voice, rng)[0]
        pieces.append(aired / aired.std())
    return (np.concatenate(pieces) / 20).astype(np.float32), airings
