"""Sources of sound, and queries with known answers that are edited from them in memory."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from clipmatch_services.common.tracks import SoundTrack
from clipmatch_services.matching.spans import Span
from clipmatch_services.segmentation.decode.audio import SAMPLE_RATE, Mixer, Samples, Sound, sound_track

LIBRARY_SHARE = 0.7  # of each source; the rest makes queries that must find nothing
MIN_LOUDNESS = 0.003
EFFECTS = ("plain", "plain", "broadcast", "noise", "voice-over", "mixed", "room", "room", "speed", "tempo", "pitch")


class Piece(NamedTuple):
    source: str
    query: Span
    ref: Span
    is_held: bool  # by the library


@dataclass(frozen=True)
class Query:
    effect: str
    track: SoundTrack
    pieces: list[Piece]


def read(path: Path) -> Samples:
    """A folder's files are laid end to end."""
    if path.is_dir():
        return np.concatenate([read(each) for each in sorted(path.iterdir()) if each.suffix not in (".tsv", ".json")])
    with av.open(str(path)) as container:
        return _mixed(container.decode(audio=0) if container.streams.audio else ())


def read_sources(paths: list[Path]) -> dict[str, Samples]:
    sources = {path.stem: read(path) for path in paths}
    return {name: each for name, each in sources.items() if len(each) > 40 * SAMPLE_RATE and each.std() > MIN_LOUDNESS}


def track_of(samples: Samples) -> SoundTrack:
    return sound_track([Sound(0, samples)], 0, len(samples) / SAMPLE_RATE)


def held_part(samples: Samples) -> Samples:
    return samples[: int(len(samples) * LIBRARY_SHARE)]


def make_query(sources: dict[str, Samples], speech: Samples, rng: np.random.Generator) -> Query:
    """One piece, or a montage of three, under one effect and often a low bit rate."""
    count, parts, places = rng.choice([1, 3], p=[0.7, 0.3]), [], []
    while len(parts) < count:
        name, is_held = str(rng.choice(list(sources))), bool(rng.random() < 0.7)
        length, edge = int(rng.uniform(2, 12 if count == 1 else 7) * SAMPLE_RATE), len(held_part(sources[name]))
        start = int(rng.integers(0, edge - length) if is_held else rng.integers(edge, len(sources[name]) - length))
        if (part := sources[name][start : start + length]).std() > MIN_LOUDNESS:
            parts.append(part / part.std() * 10 ** rng.uniform(-0.2, 0.2))
            places.append((name, Span(start / SAMPLE_RATE, (start + length) / SAMPLE_RATE), is_held))
    effect = str(rng.choice(EFFECTS))
    samples, speed = edited(np.concatenate(parts), effect, speech, rng)
    samples = (samples / np.abs(samples).max() * 10 ** rng.uniform(-1, -0.05)).astype(np.float32)
    if rng.random() < 0.3:
        samples = _through_mp3(samples, int(rng.choice([8000, 16000])))
    edges = np.cumsum([0, *map(len, parts)]) / SAMPLE_RATE / speed
    pieces = [Piece(name, Span(*edges[n : n + 2]), ref, is_held) for n, (name, ref, is_held) in enumerate(places)]
    return Query(effect, track_of(samples), pieces)


def edited(samples: Samples, effect: str, speech: Samples, rng: np.random.Generator) -> tuple[Samples, float]:
    """The edited sound, and how much faster it plays."""

    def under(sound: Samples, other: np.ndarray, lowest: float, highest: float) -> Samples:
        return sound + other * sound.std() / other.std() * 10 ** (-rng.uniform(lowest, highest) / 20)

    def noise() -> np.ndarray:
        """From white to brown."""
        spectrum = np.fft.rfft(rng.standard_normal(1 << 18))
        slope = np.maximum(np.linspace(0, 1, len(spectrum)), 0.02) ** -rng.choice([0, 0.5, 1])
        return np.fft.irfft(spectrum * slope)[: len(samples)]

    voice, factor = np.resize(np.roll(speech, rng.integers(len(speech))), len(samples)), rng.uniform(0.89, 1.11)
    resampled = f"asetrate={round(SAMPLE_RATE * factor)}", f"aresample={SAMPLE_RATE}"
    match effect:
        case "noise":
            return under(samples, noise(), 0, 10), 1
        case "voice-over":
            return under(samples, voice, -3, 6), 1
        case "mixed":
            return under(under(samples, voice[::-1], 0, 12), noise(), 10, 25), 1
        case "broadcast":
            tones = f"bass=g={rng.uniform(-6, 6)}", f"treble=f=2000:g={rng.uniform(-6, 6)}"
            compressor = f"acompressor=threshold=0.03:ratio={rng.uniform(2, 8)}:release={rng.uniform(50, 500)}"
            return under(_filtered(samples / 10, *tones, compressor)[: len(samples)], noise(), 20, 50), 1
        case "room":
            delays = "|".join(map(str, rng.integers(10, 120, 3)))
            filters = f"highpass={rng.integers(200, 500)}", "lowpass=3400", f"aecho=0.8:0.8:{delays}:0.5|0.4|0.3"
            return under(_filtered(samples / 10, *filters, "acompressor")[: len(samples)], noise(), 8, 25), 1
        case "speed":
            return _filtered(samples / 10, *resampled), factor
        case "tempo":
            return _filtered(samples / 10, f"atempo={factor}"), factor
        case "pitch":
            return _filtered(samples / 10, *resampled, f"atempo={1 / factor}"), 1
    return samples, 1


def _frame(samples: Samples) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
    return frame


def _filtered(samples: Samples, *filters: str) -> Samples:
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="fltp", layout="mono")
    graph.link_nodes(
        source, *(graph.add(*each.split("=", 1)) for each in filters), graph.add("abuffersink")
    ).configure()
    graph.push(_frame(samples))
    graph.push(None)
    frames = []
    try:
        while True:
            frames.append(graph.pull())
    except EOFError:
        return _mixed(frames)


def _through_mp3(samples: Samples, bit_rate: int) -> Samples:
    encoder, decoder = av.CodecContext.create("libmp3lame", "w"), av.CodecContext.create("mp3float", "r")
    encoder.sample_rate, encoder.layout, encoder.format, encoder.bit_rate = SAMPLE_RATE, "mono", "fltp", bit_rate
    packets = [av.Packet(bytes(packet)) for packet in (*encoder.encode(_frame(samples)), *encoder.encode(None))]
    delay = 1105  # samples, of LAME and the decoder together
    return _mixed(frame for packet in packets for frame in decoder.decode(packet))[delay:][: len(samples)]


def _mixed(frames) -> Samples:
    mixer = Mixer()
    blocks = [block for frame in frames for block in mixer.add(frame, mixer.expected)] + mixer.flush()
    return np.concatenate([np.zeros(0, np.float32), *(block.samples for block in blocks)])
