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
from clipmatch_services.segmentation.decode.pictures import Picture
from clipmatch_services.segmentation.decode.reading import AnyDecoder, open_decoder
from clipmatch_services.segmentation.decode.skipping import not_skimmable
from clipmatch_services.segmentation.excerpts import RangeChunker, SampleChunker
from clipmatch_services.segmentation.limits import LIMITS, Limits
from clipmatch_services.segmentation.shots.contact_sheets import Illustrator
from clipmatch_services.segmentation.workers.spool import open_file

_RUN_UP_SECONDS = SOUND_LAG_SECONDS  # for sound that is stored early; more than the detector looks back
_MAX_OMISSIONS = 100  # the list is stored with the video


def fingerprint(path: str | os.PathLike[str], options: SegmentOptions) -> Iterator[media_pb2.Part]:
    """Decodes in this process. The service does the same in a worker, where a crash harms nothing else."""
    with open_file(path) as file:
        yield from fingerprint_file(file, options, LIMITS, cores=1)


def fingerprint_file(file: FileIO, options: SegmentOptions, limits: Limits, cores: int) -> Iterator[media_pb2.Part]:
    if options.HasField("excerpt"):
        yield from _excerpt(file, options, limits, cores)
        return
    shots_only = options.shots_only and not options.illustrate
    with open_decoder(file, limits, program=options.program, shots_only=shots_only, cores=cores) as decoder:
        passed_frames = decoder.pass_over(_unwanted_seconds(options))
        with closing(iter(decoder)) as items:
            opening = list(islice(items, 2))  # they tell a video from an image, and show how the picture is turned
            if not opening:
                raise InvalidInputError("none of it can be decoded: it is damaged, encrypted or too large", "DAMAGED")
            header = _header(decoder, is_single=len(opening) == 1 and not passed_frames)
            header.size_bytes = os.fstat(file.fileno()).st_size
            if options.image_only and header.kind != media_pb2.MEDIA_KIND_IMAGE:
                raise InvalidInputError("it is not a still image", "NOT_AN_IMAGE")
            if options.hash_content:
                header.content_hash = content_hash(file, header.program)
            yield media_pb2.Part(header=header)
            chunker = Chunker(bool(decoder.display), header.has_sound, shots_only, first_frame=passed_frames)
            yield from _body(chain(opening, items), decoder, chunker, options)


def _excerpt(file: FileIO, options: SegmentOptions, limits: Limits, cores: int) -> Iterator[media_pb2.Part]:
    with open_decoder(file, limits, program=options.program, cores=cores) as decoder:
        if not isinstance(decoder, Decoder):
            raise not_skimmable("it is an image")
        with closing(decoder.skim(options.excerpt)) as items:
            opening = list(islice(items, 1))  # it shows how the picture is turned
            if not decoder.display:
                raise not_skimmable("no picture can be decoded")
            header = _header(decoder, is_single=False)
            header.size_bytes = os.fstat(file.fileno()).st_size
            yield media_pb2.Part(header=header)
            gap = options.excerpt.sample_gap
            chunker = SampleChunker(gap) if gap else RangeChunker(header.has_sound)
            for item in chain(opening, items):
                yield from (media_pb2.Part(chunk=chunk) for chunk in chunker.add(item))
            yield from (media_pb2.Part(chunk=chunk) for chunk in chunker.finish(decoder.end))
        if not gap and options.excerpt.HasField("summary"):
            yield media_pb2.Part(summary=options.excerpt.summary)
        else:
            yield _summary(decoder, decoder.end, chunker.frames, chunker.shots)


def _unwanted_seconds(options: SegmentOptions) -> float:
    """Only a range with an end gives up knowing the shots before it, as it gives up those after it."""
    if options.illustrate or not options.range.end > options.range.start:
        return 0.0
    return options.range.start // CHUNK_SECONDS * CHUNK_SECONDS - _RUN_UP_SECONDS


def _body(
    items: Iterator[Picture | Sound], decoder: AnyDecoder, chunker: Chunker, options: SegmentOptions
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
    yield _summary(decoder, min(decoder.end, stop), chunker.frames, chunker.shots)


def _summary(decoder: AnyDecoder, duration: float, frames: int, shots: int) -> media_pb2.Part:
    summary = decoder.summary()
    summary.duration, summary.frames, summary.shots = duration, frames, shots
    summary.left_out.extend(media_pb2.Omission(**vars(each)) for each in decoder.left_out()[:_MAX_OMISSIONS])
    return media_pb2.Part(summary=summary)


def _header(decoder: AnyDecoder, is_single: bool) -> media_pb2.Header:
    header = decoder.header()
    header.kind = media_pb2.MEDIA_KIND_SOUND
    if display := decoder.display:
        header.kind = media_pb2.MEDIA_KIND_VIDEO
        header.width, header.height = display.width, display.height
        if is_single and not header.has_sound:
            header.kind = media_pb2.MEDIA_KIND_IMAGE
            header.frame_rate_numerator = header.frame_rate_denominator = 0
    return header


def content_hash(file: FileIO, program: int) -> str:
    """The library stores equal hashes once, so each programme of one file needs its own."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256")
    if program:
        digest.update(f"#{program}".encode())
    return digest.hexdigest()
