"""A file's fingerprint, without views: its header, its chunks and its summary, from one pass in bounded memory."""

import hashlib
import math
import os
from collections.abc import Iterator
from contextlib import closing
from io import FileIO
from itertools import chain, islice, takewhile

import numpy as np

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import media_pb2
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.tracks import CHUNK_SECONDS
from clipmatch_services.segmentation.chunker import SOUND_LAG_SECONDS, Chunker
from clipmatch_services.segmentation.decode.audio import Sound
from clipmatch_services.segmentation.decode.decoder import Decoder
from clipmatch_services.segmentation.decode.pictures import Display, Picture
from clipmatch_services.segmentation.decode.source import Source, open_source
from clipmatch_services.segmentation.limits import LIMITS, Limits
from clipmatch_services.segmentation.shots.contact_sheets import Illustrator
from clipmatch_services.segmentation.workers.spool import open_file

_RUN_UP_SECONDS = SOUND_LAG_SECONDS  # for sound that is stored early; more than the detector looks back


def fingerprint(path: str | os.PathLike[str], options: SegmentOptions) -> Iterator[media_pb2.Part]:
    """Decodes in this process. The service does the same in a worker, where a crash harms nothing else."""
    with open_file(path) as file:
        yield from fingerprint_file(file, options, LIMITS, cores=1)


def fingerprint_file(file: FileIO, options: SegmentOptions, limits: Limits, cores: int) -> Iterator[media_pb2.Part]:
    with open_source(file, limits) as source:
        shots_only = options.shots_only and not options.illustrate
        decoder = Decoder(source, limits, shots_only, cores)
        passed_frames = decoder.pass_over(_unwanted_seconds(options))
        with closing(iter(decoder)) as items:
            opening = _opening(source, items)
            header = _header(
                source, decoder.display, is_image=len(opening) == 1 and not (source.audio or passed_frames)
            )
            header.size_bytes = os.fstat(file.fileno()).st_size
            if options.hash_content:
                header.content_hash = _sha256(file)
            yield media_pb2.Part(header=header)
            chunker = Chunker(bool(source.video), bool(source.audio), shots_only, first_frame=passed_frames)
            yield from _body(chain(opening, items), decoder, chunker, options)


def _unwanted_seconds(options: SegmentOptions) -> float:
    """Only a range with an end gives up knowing the shots before it, as it gives up those after it."""
    if options.illustrate or not options.range.end > options.range.start:
        return 0.0
    return options.range.start // CHUNK_SECONDS * CHUNK_SECONDS - _RUN_UP_SECONDS


def _opening(source: Source, items: Iterator[Picture | Sound]) -> list[Picture | Sound]:
    """The first two items, which tell a video from an image and show how the picture is turned."""
    opening = list(islice(items, 2))
    if not opening:
        kind = "picture" if source.video else "sound"
        raise InvalidInputError(f"none of its {kind} can be decoded: it is damaged, encrypted or too large", "DAMAGED")
    return opening


def _body(
    items: Iterator[Picture | Sound], decoder: Decoder, chunker: Chunker, options: SegmentOptions
) -> Iterator[media_pb2.Part]:
    illustrator = Illustrator()
    stop = float(np.ceil(options.range.end / CHUNK_SECONDS)) * CHUNK_SECONDS if options.range.end > 0 else math.inf

    def chunks() -> Iterator[media_pb2.Chunk]:
        for item in takewhile(lambda item: item.time < stop + SOUND_LAG_SECONDS, items):
            if item.time < stop:
                if options.illustrate and isinstance(item, Picture):
                    illustrator.see(item)
                yield from chunker.add(item)
        yield from chunker.finish(min(decoder.end, stop))

    for chunk in chunks():
        chunk.cues.extend(decoder.cues(chunk.end))
        if chunk.end > options.range.start:
            yield media_pb2.Part(chunk=chunk)
        if options.illustrate:
            yield from (media_pb2.Part(illustration=page) for page in illustrator.draw(chunk, chunker.opening))
    yield from (media_pb2.Part(illustration=page) for page in illustrator.finish())
    yield media_pb2.Part(
        summary=media_pb2.Summary(
            duration=min(decoder.end, stop),
            frames=chunker.frames,
            shots=chunker.shots,
            damaged=[media_pb2.TimeRange(start=start, end=end) for start, end in decoder.damage.stretches],
            partial=decoder.is_partial,
        )
    )


def _header(source: Source, display: Display | None, is_image: bool) -> media_pb2.Header:
    stream = source.video or source.audio
    assert stream
    header = media_pb2.Header(
        kind=media_pb2.MEDIA_KIND_SOUND,
        codec=stream.codec_context.codec.canonical_name,
        start_timecode=source.tag("timecode"),
        reel=source.tag("reel_name"),
        has_sound=bool(source.audio),
        claimed_duration=source.claimed_duration,
    )
    if display:
        header.kind = media_pb2.MEDIA_KIND_IMAGE if is_image else media_pb2.MEDIA_KIND_VIDEO
        header.width, header.height = display.width, display.height
        if not is_image:
            header.frame_rate_numerator, header.frame_rate_denominator = source.frame_rate.as_integer_ratio()
    return header


def _sha256(file: FileIO) -> str:
    position = file.tell()
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()
    file.seek(position)
    return digest
