"""Seeded footage for tests: scenes that differ by seed, and a writer that needs no system ffmpeg.

Frames are RGB arrays of shape (frames, height, width, 3), so that an edit is a slice, a flip or a concatenation.
"""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

SIZE = (320, 180)
RATE = 25
SAMPLE_RATE = 48000


def scene(seed, width=960, height=540):
    """One picture: clouds of colour from a palette of its own, under shapes and stripes."""
    random = np.random.default_rng([seed, 0])
    palette = random.integers(0, 256, (5, 3))
    clouds = palette[random.integers(0, 5, (4, 6))].astype(np.uint8)
    picture = cv2.resize(clouds, (width, height), interpolation=cv2.INTER_CUBIC)
    slant = random.normal(0, 0.15, 2)
    for _ in range(random.integers(50, 110)):
        colour = np.clip(palette[random.integers(5)] + random.normal(0, 45, 3), 0, 255).tolist()
        centre = random.random(2) * (width, height)
        radius = width * random.uniform(0.008, 0.06)
        kind = random.choice(3, p=np.roll([0.65, 0.25, 0.1], seed))
        if kind == 0:
            axes = (int(radius), int(radius * random.uniform(0.4, 1)))
            cv2.ellipse(picture, centre.astype(int), axes, random.uniform(0, 180), 0, 360, colour, -1, cv2.LINE_AA)
        elif kind == 1:
            corners = centre + random.normal(0, radius, (random.integers(3, 6), 2))
            cv2.fillPoly(picture, [corners.astype(np.int32)], colour, cv2.LINE_AA)
        else:
            end = centre + (slant + random.normal(0, 0.04, 2)) * width
            cv2.line(picture, centre.astype(int), end.astype(int), colour, int(radius / 5) + 1, cv2.LINE_AA)
    grain = cv2.resize(random.normal(0, 9, (height // 6, width // 6)).astype(np.float32), (width, height))
    return np.clip(picture + grain[..., None], 0, 255).astype(np.uint8)


def shot(seed, seconds=2.0, *, rate=RATE, size=SIZE, camera="wander", actors=3):
    """One take. A seed shows the same at a given second, whatever the length, rate and size.

    `camera` is wander, static, pan, tilt or zoom. With a static camera and no actors it is a still.
    """
    random = np.random.default_rng([seed, 1])
    backdrop = scene(seed)
    sway, paths = random.uniform(0, 1, (3, 2, 2)), random.uniform(0, 1, (actors, 2, 2, 2))
    colours = random.integers(0, 256, (actors, 3)).tolist()
    width, height = size
    frames = np.empty((round(seconds * rate), height, width, 3), np.uint8)
    for number, frame in enumerate(frames):
        time = float(number / rate)
        x, y, zoom = {
            "wander": _drift(sway, time) * (45, 25, 0.04),
            "static": (0, 0, 0),
            "pan": (90 * time - 150, 0, 0),
            "tilt": (0, 50 * time - 90, 0),
            "zoom": (0, 0, 0.2 * time),
        }[camera]
        across, down = np.exp(-zoom) * 560 / width, np.exp(-zoom) * 315 / height
        view = np.array([[across, 0, 480 + x - across * (width - 1) / 2], [0, down, 270 + y - down * (height - 1) / 2]])
        cv2.warpAffine(backdrop, view, size, frame, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT)
        for path, colour in zip(paths, colours, strict=True):
            centre = ((0.5 + 0.2 * _drift(path, time)) * size - 0.5) * 16
            axes = (int(width * 0.8), int(height * 1.6))
            cv2.ellipse(frame, centre.astype(int), axes, 0, 0, 360, colour, -1, cv2.LINE_AA, shift=4)
    return frames


def _drift(waves, time):
    """A smooth path that never repeats: on each axis, a slow and a quick sine of seeded pace and phase."""
    pace, phase = (0.6 + waves[..., 0]) * (0.8, 2.6), 2 * np.pi * waves[..., 1]
    return (np.sin(pace * time + phase) * (1, 0.5)).sum(axis=-1)


def clip(seeds, seconds=2.0, **options):
    """One shot a seed, joined by cuts."""
    return np.concatenate([shot(seed, seconds, **options) for seed in seeds])


def tune(seed, seconds):
    """Mono samples at SAMPLE_RATE: five seeded notes a second over a little hiss."""
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    notes = np.random.default_rng([seed, 2]).random((int(seconds * 5) + 1, 2))[(time * 5).astype(int)]
    phase = 2 * np.pi * np.cumsum(150 * 2 ** (3 * notes[:, 0])) / SAMPLE_RATE
    voice = (np.sin(phase) + 0.4 * np.sin(2 * phase) + 0.2 * np.sin(3 * phase)) * (0.05 + 0.3 * notes[:, 1])
    return (voice + np.random.default_rng([seed, 3]).normal(0, 0.003, len(time))).astype(np.float32)


def write(
    path,
    frames=None,
    *,
    rate=RATE,
    sound=None,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    sound_codec="aac",
    codec_options=None,
    container_options=None,
    prepare=None,
):
    """Encodes frames, sound or both to `path`, whose suffix picks the container, and returns the path.

    `times` gives each frame's timestamp in seconds. `prepare(container, video)` may set metadata before writing.
    """
    path = Path(path)
    defaults = {"preset": "veryfast", "crf": "20", "g": "25"} if codec == "libx264" else {}
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        video = audio = None
        if frames is not None:
            video = container.add_stream(codec, Fraction(rate), defaults | (codec_options or {}))
            video.height, video.width = frames[0].shape[:2]
            video.pix_fmt = pixels
            video.codec_context.thread_count = 1
        if sound is not None:
            audio = container.add_stream(sound_codec, SAMPLE_RATE, layout="mono")
        if prepare:
            prepare(container, video)
        packets = _encode_frames(video, frames, Fraction(rate), times) if video else []
        packets += _encode_sound(audio, sound, 0 if times is None else times[0]) if audio else []
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _encode_frames(stream, frames, rate, times):
    packets = []
    for number, pixels in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
        frame.pts, frame.time_base = number if times is None else round(times[number] * rate), 1 / rate
        packets += stream.encode(frame)
    return packets + stream.encode()


def _encode_sound(stream, samples, start):
    frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.time_base, frame.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), round(start * SAMPLE_RATE)
    return stream.encode(frame) + stream.encode()


def write_image(path, picture):
    """Saves one RGB picture in the format of the path's suffix, and returns the path."""
    path = Path(path)
    path.write_bytes(cv2.imencode(path.suffix, picture[..., ::-1])[1].tobytes())
    return path
