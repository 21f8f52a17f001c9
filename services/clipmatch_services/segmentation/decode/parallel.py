"""Decodes and shrinks the frames of a stream on several cores, and gives them back in order.

Where a stream can be entered afresh every few seconds, each core takes whole stretches with a decoder of its own.
FFmpeg's threads, which pass every frame from core to core, cost more CPU time: they serve the other streams.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, cast

import av

from clipmatch_services.segmentation.decode.downscale import Sample, Shrinker, Shrunk, shrink
from clipmatch_services.segmentation.decode.idr_points import IdrPoints
from clipmatch_services.segmentation.decode.pictures import Display

_BATCH_FRAMES = 32  # handed over at once: waking a thread costs more than shrinking a frame
_BATCH_PACKETS = 256  # of all streams
_BATCH_BYTES = 4 * 2**20
_BATCHES_A_THREAD = 10  # in hand at once; enough for the 250 frames between the keyframes of x264
_MIN_STRETCH = 24  # frames


class Frame(NamedTuple):
    pts: int | None
    dts: int | None
    duration: int
    is_corrupt: bool
    is_key: bool
    shrunk: Shrunk
    display: Display | None  # of a decoder's first frame


class Fault:
    """Something could not be read or decoded here."""


@dataclass
class Skip:
    """Stands for frames whose packets were left out. The decoder starts afresh after it."""

    stamps: list[int]  # ascending
    last_duration: int
    samples: list[int]  # the stamps of the frames that are decoded all the same
    resumes_at: int | None = None  # the stamp of the next frame, if all that follow are decoded
    frames: list[Frame] = field(default_factory=list)  # of the samples


Read: TypeAlias = "av.Packet[Any] | Fault | Skip"
Decoded: TypeAlias = "av.Packet[Any] | Fault | Skip | Frame"  # the packets of other streams pass through
_Sampled: TypeAlias = tuple[tuple[int | None, int | None, int, bool, bool], Sample, Display | None]  # a Frame to be


@dataclass
class _Batch:
    reads: list[Read] = field(default_factory=list)
    frames: int = 0
    size: int = 0
    ends_stretch: bool = False


class _DecoderThread:
    def __init__(self, video: av.VideoStream, codec: av.VideoCodecContext, shrinker: Shrinker) -> None:
        self._index = video.index
        self._pixel_aspect = float(video.sample_aspect_ratio or 1)
        self._codec = codec
        self._shrinker = shrinker
        self._is_new, self._is_fed = True, False
        self.thread = ThreadPoolExecutor(1)

    def decode(self, reads: Iterable[Read]) -> Iterator[Decoded]:
        """Each frame as soon as it can be had."""
        return map(_finish, self._sample(chain(reads, [None])))

    def decode_batch(self, batch: _Batch) -> list[Decoded]:
        sampled = list(self._sample([*batch.reads, None] if batch.ends_stretch else batch.reads))
        return list(map(_finish, sampled))

    def _sample(self, reads: Iterable[Read | None]) -> Iterator[Read | _Sampled]:
        """None ends a stretch."""
        for read in reads:
            if isinstance(read, Skip):
                yield from self._sample([None] if self._is_fed else [])
                yield read
                continue
            if isinstance(read, Fault) or (read is not None and read.stream_index != self._index):
                yield read
                continue
            if read is not None and read.is_corrupt:
                yield Fault()
            self._is_fed = read is not None
            try:
                frames = self._codec.decode(read)
            except MemoryError:
                raise
            except av.FFmpegError:
                frames = []
                yield Fault()
            while frames:  # a frame that is let go at once is decoded into again while it is still in the cache
                yield self._sampled(frames.pop(0))
            if read is None:
                self._codec.flush_buffers()

    def _sampled(self, frame: av.VideoFrame) -> _Sampled:
        display = Display.of(frame, self._pixel_aspect) if self._is_new else None
        self._is_new = False
        facts = frame.pts, frame.dts, frame.duration, frame.is_corrupt, frame.key_frame
        return facts, self._shrinker.sample(frame), display


def _finish(item: Read | _Sampled) -> Decoded:
    if not isinstance(item, tuple):
        return item
    facts, sample, display = item
    return Frame(*facts, shrink(sample), display)


def decode_frames(
    video: av.VideoStream,
    reads: Iterator[Read],
    options: dict[str, str],
    new_shrinker: Callable[[], Shrinker],
    cores: int,
) -> Generator[Decoded]:
    """With one core, nothing is read ahead, as a live stream needs."""
    codecs = [video.codec_context]
    batches = _batches(video, reads)
    opening = [batch for _, batch in zip(range(_BATCHES_A_THREAD if cores > 1 else 0), batches, strict=False)]
    if any(batch.ends_stretch for batch in opening[:-1]):
        codecs += [_twin(video.codec_context) for _ in range(cores - 1)]
    for codec in codecs:
        codec.options, codec.thread_type, codec.thread_count = dict(options), "AUTO", cores // len(codecs)
    decoders = [_DecoderThread(video, codec, new_shrinker()) for codec in codecs]
    if cores == 1:
        yield from decoders[0].decode(reads)
    else:
        yield from _share_out(chain(opening, batches), deque(decoders))


def _share_out(batches: Iterator[_Batch], decoders: deque[_DecoderThread]) -> Iterator[Decoded]:
    in_hand: deque[Future[list[Decoded]]] = deque()
    try:
        for batch in batches:
            in_hand.append(decoders[0].thread.submit(decoders[0].decode_batch, batch))
            decoders.rotate(batch.ends_stretch)
            if len(in_hand) > _BATCHES_A_THREAD * len(decoders):
                yield from in_hand.popleft().result()
        while in_hand:
            yield from in_hand.popleft().result()
    finally:
        for decoder in decoders:
            decoder.thread.shutdown(cancel_futures=True)


def _batches(video: av.VideoStream, reads: Iterator[Read]) -> Iterator[_Batch]:
    starts = IdrPoints(video.codec_context)
    batch, stretch = _Batch(), 0
    for read in reads:
        is_frame = isinstance(read, av.Packet) and read.stream_index == video.index
        if is_frame and starts.is_idr_point(cast("av.Packet[Any]", read)) and stretch >= _MIN_STRETCH:
            batch.ends_stretch, stretch = True, 0
        is_full = batch.frames >= _BATCH_FRAMES or batch.size >= _BATCH_BYTES or len(batch.reads) >= _BATCH_PACKETS
        if batch.ends_stretch or is_full:
            yield batch
            batch = _Batch()
        batch.reads.append(read)
        batch.size += read.size if isinstance(read, av.Packet) else 0
        batch.frames += is_frame
        stretch += is_frame
    batch.ends_stretch = True
    yield batch


def _twin(codec: av.VideoCodecContext) -> av.VideoCodecContext:
    twin = cast(av.VideoCodecContext, av.CodecContext.create(codec.name, "r"))
    twin.extradata, twin.color_range, twin.reorder_depth = codec.extradata, codec.color_range, codec.reorder_depth
    twin.colorspace, twin.color_primaries, twin.color_trc = codec.colorspace, codec.color_primaries, codec.color_trc
    return twin
