"""Holds a fingerprint from outside to what segmentation and features would make. The other services rely on that."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from clipmatch.v1 import media_pb2
from clipmatch.v1.media_pb2 import Chunk, Header, Keyframe, Part, Summary, View
from clipmatch_services.common import tracks, vectors
from clipmatch_services.common.pictures import decode_jpeg
from clipmatch_services.common.projection import DIMENSIONS, descriptor_version
from clipmatch_services.gateway.fingerprint_file.layout import damaged

MAX_SECONDS = 7 * 24 * 3600 + tracks.CHUNK_SECONDS
MAX_FRAMES = 11_000  # in a chunk
MAX_VIEWS, MAX_CONCEPTS = 16, 64  # of a keyframe
MAX_NAME_LENGTH = 1000
MAX_SIDE, MAX_KEYFRAME_SIDE = 1 << 20, 256
MAX_SOUND_LEVEL = 200 * tracks.STEPS_PER_DECIBEL
_BASELINE_FRAME = 0xC0
_MARKERS_BEFORE_FRAME = frozenset({0xC4, 0xDB, 0xDD, 0xE0})  # tables, the restart interval and JFIF's header


@dataclass
class _Position:
    time: float = 0
    frames: int = 0
    shots: int = 0
    frames_in_shots: int = 0


def checked(parts: Iterable[Part], whole: bool) -> Iterator[Part]:
    """Unless `whole`, they are a peer's query, which may lack its JPEGs and the chunks at either end.

    Views by another version of the descriptor are dropped, for the features service to make anew.
    """
    rest = iter(parts)
    first = next(rest, Part())
    _require(first.HasField("header"), "it does not start with a header")
    _check_header(first.header)
    keeps_views = first.header.descriptor_version == descriptor_version()
    yield first
    at, chunks, part = _Position(), 0, next(rest, Part())
    while part.HasField("chunk"):
        chunk = part.chunk
        if not (whole or chunks):
            at = _Position(chunk.start, chunk.first_frame)
        _check_frames(chunk, at)
        _check_shots(chunk, at, whole)
        _require(_ascending(keyframe.time for keyframe in chunk.keyframes), "its keyframes are out of order")
        times = set(chunk.frame_times)
        for keyframe in chunk.keyframes:
            if not keeps_views:
                keyframe.ClearField("views")
            _require(keyframe.time in times, "a keyframe is not one of its frames")
            _require(0 <= keyframe.shot <= (at.shots if whole else at.frames), "a keyframe has no shot")
            _check_keyframe(keyframe, whole)
        yield part
        chunks, part = chunks + 1, next(rest, Part())
    _require(part.HasField("summary") and next(rest, None) is None, "it does not end with one summary")
    _check_summary(part.summary, at, whole)
    yield part


def _require(holds: object, cause: str) -> None:
    if not holds:
        raise damaged(cause)


def _ascending(values: Iterable[float]) -> bool:
    """False too if any is not a number."""
    return all(before <= after for before, after in pairwise(values))


def _is_span(start: float, end: float) -> bool:
    return _ascending((0, start, end, MAX_SECONDS))


def _check_header(header: Header) -> None:
    _require(header.kind and header.kind in media_pb2.MediaKind.values(), "it is of no known kind of file")
    least = int(header.kind != media_pb2.MEDIA_KIND_SOUND)
    _require(all(least <= side <= MAX_SIDE for side in (header.width, header.height)), "its picture has no size")
    rate = header.frame_rate_numerator, header.frame_rate_denominator
    _require(min(rate) >= int(header.kind == media_pb2.MEDIA_KIND_VIDEO), "its frame rate is impossible")
    _require(0 <= header.claimed_duration < np.inf, "its length is impossible")
    texts = header.codec, header.start_timecode, header.reel, header.descriptor_version
    _require(max(map(len, texts)) <= MAX_NAME_LENGTH, "a name in its header is too long")


def _check_frames(chunk: Chunk, at: _Position) -> None:
    on_grid = chunk.start % tracks.CHUNK_SECONDS == 0 and 0 < chunk.end - chunk.start <= tracks.CHUNK_SECONDS
    follows = chunk.start == at.time and 0 <= chunk.first_frame == at.frames < 1 << 31
    _require(_is_span(chunk.start, chunk.end) and on_grid and follows, "its chunks are out of order")
    count = len(chunk.frame_times)
    _require(count <= MAX_FRAMES, "it has too many frames a second")
    _require(_ascending([chunk.start, *chunk.frame_times, chunk.end]), "its frames are out of order")
    _check_track(chunk.motion_track, tracks.unpack_motion, range(count, count + 1), 255 * tracks.STEPS_PER_GREY)
    _check_track(
        chunk.sound_track,
        tracks.unpack_sound,
        range(int(tracks.CHUNK_SECONDS * tracks.SOUND_RATE) + 2),
        MAX_SOUND_LEVEL,
    )
    _require(all(np.isfinite([cue.start, cue.end]).all() for cue in chunk.cues), "a subtitle has no time")
    at.time, at.frames = chunk.end, at.frames + count


def _check_track(packed: bytes, unpack: Callable[[bytes], NDArray[np.int16]], rows: range, highest: int) -> None:
    _require(int.from_bytes(packed[:2], "little") in rows, "a track does not fit its chunk")
    try:
        track = unpack(packed)
    except (OSError, ValueError):
        raise damaged("a track cannot be unpacked") from None
    _require(((track >= 0) & (track <= highest)).all(), "a track's values are out of range")


def _check_shots(chunk: Chunk, at: _Position, whole: bool) -> None:
    _require(_ascending(time for shot in chunk.shots for time in (shot.start, shot.end)), "its shots overlap")
    for shot in chunk.shots:
        follows = shot.first_frame == at.frames_in_shots or not (whole or at.shots)
        ends_here = max(shot.first_frame, chunk.first_frame) <= shot.last_frame < at.frames
        _require(follows and ends_here and _is_span(shot.start, shot.end), "its shots do not tile its frames")
        known = shot.transition in media_pb2.Transition.values() and shot.motion in media_pb2.CameraMotion.values()
        _require(known, "a shot is of no known kind")
        at.shots, at.frames_in_shots = at.shots + 1, shot.last_frame + 1


def _check_keyframe(keyframe: Keyframe, needs_picture: bool) -> None:
    if needs_picture or keyframe.jpeg:
        _require(0 < _long_side(keyframe.jpeg) <= MAX_KEYFRAME_SIDE, "a keyframe is not a small JPEG")
        decode_jpeg(keyframe.jpeg)
    _require(len(keyframe.views) <= MAX_VIEWS and len(keyframe.concepts) <= MAX_CONCEPTS, "a keyframe is too large")
    _require(all(0 < len(concept) <= MAX_NAME_LENGTH for concept in keyframe.concepts), "a concept has no usable name")
    _require(all(map(_is_view, keyframe.views)), "a descriptor is malformed")


def _long_side(jpeg: bytes) -> int:
    """Read from the frame header, since a decoder would first allocate whatever that claims. 0 if there is none."""
    at = 2 if jpeg.startswith(b"\xff\xd8") else len(jpeg)
    while at + 9 <= len(jpeg) and jpeg[at] == 0xFF:
        if jpeg[at + 1] == _BASELINE_FRAME:
            return max(int.from_bytes(jpeg[at + 5 : at + 7]), int.from_bytes(jpeg[at + 7 : at + 9]))
        if jpeg[at + 1] not in _MARKERS_BEFORE_FRAME:
            break
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4])
    return 0


def _is_view(view: View) -> bool:
    box = view.region
    inside = -1e-3 <= box.left < box.right <= 1.001 and -1e-3 <= box.top < box.bottom <= 1.001
    if not (inside and 0 <= view.quarter_turns <= 3 * view.query_only and len(view.vector) == 2 * DIMENSIONS):
        return False
    vector = vectors.view(view.vector, DIMENSIONS)
    return bool(np.isfinite(vector).all() and abs(np.linalg.norm(vector.astype(np.float32)) - 1) < 0.01)


def _check_summary(summary: Summary, at: _Position, whole: bool) -> None:
    _require(_is_span(0, summary.duration), "its length is impossible")
    _require(all(np.isfinite([each.start, each.end]).all() for each in summary.damaged), "its summary is malformed")
    counted = at.time, at.frames, at.frames_in_shots, at.shots
    claimed = summary.duration, summary.frames, summary.frames, summary.shots
    _require(not whole or (counted == claimed and at.time), "its summary does not agree with its chunks")
