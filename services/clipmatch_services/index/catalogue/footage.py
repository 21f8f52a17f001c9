"""Whether a changed file still shows, at the same times, what it showed before.

It compares the stored tracks of the two at equal times. No search is needed: footage that has shifted counts as other
footage, since its annotations and its recording time no longer hold.
"""

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1.media_pb2 import Chunk, TimeRange
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common import tracks
from clipmatch_services.index.storage import rows
from clipmatch_services.index.storage.chunks import ChunkReader
from clipmatch_services.index.storage.content_table import ContentTable
from clipmatch_services.index.storage.table import rereading

MAX_CHUNKS = 60  # of a long video, spread evenly over it
MAX_LOST_SECONDS = 0.5  # at the end, where encoders round and pad
MAX_GREY_ERROR = 8.0  # in the worst cell of a typical frame
MIN_CORRELATION = 0.8  # of the changes over time, which tell apart two takes on one set
# A track whose root mean square change is less than this shows only the encoder's noise.
MIN_GREY_CHANGE = 0.5
MIN_DECIBEL_CHANGE = 2.0
SOUND_RANGE_DECIBELS = 40  # encoders differ in what they keep of anything that is this far below the loudest

Track = NDArray[np.floating]  # one row for each moment


def is_same_footage(chunks: ContentTable, old: tuple[Video, int], new: tuple[Video, int]) -> bool:
    """Each is a video and its ingest. The new one may be longer, or another encode."""
    (before, old_ingest), (after, new_ingest) = old, new
    if before.header.kind != after.header.kind or after.summary.duration < before.summary.duration - MAX_LOST_SECONDS:
        return False
    reader = ChunkReader(chunks, rows.TRACK_COLUMNS)
    count = min(len(reader.numbers(ingest, [TimeRange()])) for ingest in (old_ingest, new_ingest))
    numbers = np.linspace(0, count - 1, min(count, MAX_CHUNKS)).round().astype(int).tolist()
    pairs = rereading(lambda: zip(reader.read(old_ingest, numbers), reader.read(new_ingest, numbers), strict=True))
    return count > 0 and all(chunks_agree(*pair) for pair in pairs)


def chunks_agree(old: Chunk, new: Chunk) -> bool:
    """Sound decides only where the picture cannot, so that a video keeps its annotations through a new mix."""
    if old.frame_times and new.frame_times:
        first, second = _pictures(old, new)
        if np.median(np.abs(first - second).max(axis=1)) > MAX_GREY_ERROR:
            return False
        if (verdict := _change_alike(first, second, MIN_GREY_CHANGE)) is not None:
            return verdict
    return _change_alike(*_sounds(old, new), MIN_DECIBEL_CHANGE) is not False


def _pictures(*chunks: Chunk) -> tuple[Track, Track]:
    """The frames of the chunk that has fewer, and the other's frames that are nearest to them in time."""
    sparse, dense = sorted(chunks, key=lambda chunk: len(chunk.frame_times))
    times, others = np.array(sparse.frame_times), np.array(dense.frame_times)
    nearest = np.interp(times, others, np.arange(len(others))).round().astype(int)
    first, second = (
        tracks.unpack_motion(chunk.motion_track).reshape(-1, tracks.GRID**2).astype(np.float32) / tracks.STEPS_PER_GREY
        for chunk in (sparse, dense)
    )
    return first, second[nearest]


def _sounds(*chunks: Chunk) -> tuple[Track, Track]:
    """Levels in decibels, averaged over a fifth of a second, since encoders delay sound by different amounts."""
    levels = [tracks.unpack_sound(chunk.sound_track).astype(np.float32) / tracks.STEPS_PER_DECIBEL for chunk in chunks]
    step = tracks.SOUND_RATE // 5
    length = min(map(len, levels)) // step * step
    first, second = (
        np.maximum(each[:length], each.max(initial=0) - SOUND_RANGE_DECIBELS)
        .reshape(-1, step, tracks.SOUND_BANDS)
        .mean(axis=1)
        for each in levels
    )
    return first, second


def _change_alike(first: Track, second: Track, min_change: float) -> bool | None:
    """None if neither changes enough to tell."""
    if len(first) < 2:
        return None
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    if max(first.std(), second.std()) < min_change:
        return None
    return bool((first * second).mean() > MIN_CORRELATION * first.std() * second.std())
