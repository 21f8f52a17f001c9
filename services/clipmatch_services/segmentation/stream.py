"""A live stream's fingerprint, in chunks so short that an airing is known within seconds of its end."""

from collections.abc import Iterator
from contextlib import closing
from io import FileIO
from itertools import chain, islice

import av

from clipmatch.errors import InvalidInputError
from clipmatch.media.source import Source
from clipmatch.v1 import media_pb2
from clipmatch_services.segmentation.chunker import Chunker
from clipmatch_services.segmentation.decode.audio import Sound
from clipmatch_services.segmentation.decode.decoder import Decoder
from clipmatch_services.segmentation.limits import Limits

CHUNK_SECONDS = 0.8  # a whole number of the sound track's rows
_DELAY_SAMPLES = 20  # half of what a file waits: enough for any cut, though a long dissolve may be misplaced
_MIN_LOST_SECONDS = 0.5
_OPTIONS = {"protocol_whitelist": "none", "analyzeduration": "500000"}


def fingerprint_stream(pipe: FileIO, limits: Limits) -> Iterator[media_pb2.Part]:
    with av.open(pipe, "r", "nut", container_options=_OPTIONS, metadata_errors="replace") as container:
        video = next((stream for stream in container.streams.video if stream.codec_context), None)
        audio = next((stream for stream in container.streams.audio if stream.codec_context), None)
        if audio and not container.streams.video:
            yield from _sound_alone(Decoder(Source(container, None, audio), limits))
            return
        if not video:
            raise InvalidInputError("it has no picture that can be decoded", "NOT_MEDIA")
        limits.check_picture(video.codec_context.width, video.codec_context.height)
        decoder = Decoder(Source(container, video, audio), limits)
        with closing(iter(decoder)) as items:
            first = list(islice(items, 1))
            if not (display := decoder.display):
                raise InvalidInputError("none of its picture can be decoded: it is damaged or encrypted", "DAMAGED")
            header = media_pb2.Header(kind=media_pb2.MEDIA_KIND_VIDEO, width=display.width, height=display.height)
            yield media_pb2.Part(header=header)
            chunker = Chunker(has_pictures=True, has_sound=bool(audio), seconds=CHUNK_SECONDS, delay=_DELAY_SAMPLES)
            for item in chain(first, items):
                yield from (media_pb2.Part(chunk=chunk) for chunk in chunker.add(item))
            yield from (media_pb2.Part(chunk=chunk) for chunk in chunker.finish(decoder.end))


def _sound_alone(decoder: Decoder) -> Iterator[media_pb2.Part]:
    yield media_pb2.Part(header=media_pb2.Header(kind=media_pb2.MEDIA_KIND_SOUND, has_sound=True))
    chunker = Chunker(has_pictures=False, has_sound=True, seconds=CHUNK_SECONDS)
    lost: list[media_pb2.TimeRange] = []
    heard = 0.0

    def parts(chunks: Iterator[media_pb2.Chunk]) -> Iterator[media_pb2.Part]:
        for chunk in chunks:
            chunk.lost.extend(lost)
            lost.clear()
            yield media_pb2.Part(chunk=chunk)

    with closing(iter(decoder)) as items:
        for block in (item for item in items if isinstance(item, Sound)):
            if block.time - heard > _MIN_LOST_SECONDS:
                lost.append(media_pb2.TimeRange(start=heard, end=block.time))
            heard = block.end
            yield from parts(chunker.add(block))
    if not heard:
        raise InvalidInputError("none of its sound can be decoded: it is damaged or encrypted", "DAMAGED")
    yield from parts(chunker.finish(decoder.end))
