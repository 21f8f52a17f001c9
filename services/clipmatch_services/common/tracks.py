"""The motion and sound tracks of a chunk, and how they are packed. Stored libraries depend on all of it."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

CHUNK_SECONDS = 10.0
MAX_KEYFRAME_GAP_SECONDS = 3.0  # within a shot, the first frame this long after a keyframe is the next one

GRID = 16  # cells a side: square whatever the picture's shape, so that a quarter turn is a transposition
STEPS_PER_GREY = 4  # a talking head changes a cell by less than one grey level
_FINE_GRID = 4 * GRID

SOUND_RATE = 25  # rows a second
SOUND_BANDS = 16
STEPS_PER_DECIBEL = 2
SILENCE_DECIBELS = -100.0  # level 0, relative to a full-scale sine

MotionTrack = NDArray[np.int16]  # (frames, GRID, GRID), 0 for black to 255 * STEPS_PER_GREY for white
SoundTrack = NDArray[np.int16]  # (rows, SOUND_BANDS), steps above silence


def _cell_weights() -> NDArray[np.float32]:
    # Overlapping bell-shaped cells, unlike boxes, can be resampled to another framing without aliasing.
    distance = (np.arange(_FINE_GRID) + 0.5) / 4 - (np.arange(GRID)[:, None] + 0.5)
    weights = np.exp(-0.5 * (distance / 0.5) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_CELL_WEIGHTS = _cell_weights()


def motion_track(thumbnails: NDArray[np.uint8]) -> MotionTrack:
    """The track of (frames, 64, 64) grey thumbnails of the whole shown picture."""
    cells = _CELL_WEIGHTS @ thumbnails.astype(np.float32) @ _CELL_WEIGHTS.T
    return np.asarray(np.rint(cells * STEPS_PER_GREY), np.int16)


def pack(track: NDArray[np.int16]) -> bytes:
    """Differences over time, zigzagged, low bytes before high bytes, under Zstandard."""
    changes = np.diff(track, axis=0, prepend=np.zeros_like(track[:1])).ravel()
    zigzag = ((changes << 1) ^ (changes >> 15)).astype("<u2")
    planes = zigzag.view(np.uint8).reshape(-1, 2).T.tobytes()
    return len(track).to_bytes(2, "little") + bytes(pa.compress(planes, "zstd", asbytes=True))


def unpack_motion(packed: bytes) -> MotionTrack:
    return _unpack(packed, GRID * GRID).reshape(-1, GRID, GRID)


def unpack_sound(packed: bytes) -> SoundTrack:
    return _unpack(packed, SOUND_BANDS)


def _unpack(packed: bytes, width: int) -> NDArray[np.int16]:
    rows = int.from_bytes(packed[:2], "little")
    if not rows:
        return np.zeros((0, width), np.int16)
    planes = pa.decompress(packed[2:], 2 * rows * width, "zstd", asbytes=True)
    low, high = np.frombuffer(planes, np.uint8).reshape(2, rows, width).astype(np.int16)
    zigzag = low | (high << 8)
    return np.cumsum((zigzag >> 1) ^ -(zigzag & 1), axis=0, dtype=np.int16)
