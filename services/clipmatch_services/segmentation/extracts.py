"""A file's sound or frames, in the detail that recognising speech and text needs, on the clock of its fingerprint."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from io import FileIO

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch.descriptions import SPEECH
from clipmatch.v1.media_pb2 import Extract, Header, Part
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.descriptions import SPEECH_RATE
from clipmatch_services.segmentation.chunker import SOUND_LAG_SECONDS
from clipmatch_services.segmentation.decode.audio import Sound
from clipmatch_services.segmentation.decode.pictures import Detail, Picture, Plane
from clipmatch_services.segmentation.decode.reading import AnyDecoder, open_decoder
from clipmatch_services.segmentation.fingerprint import content_hash
from clipmatch_services.segmentation.limits import Limits

MAX_SOUND_SECONDS = 120
_PAUSE_SEARCH_SECONDS, _PAUSE_SECONDS = 10, 0.25  # sound is cut at its quietest, so that no word is halved

FRAME_SIDE = 1280  # pixels
FRAME_SECONDS = 1.0  # a caption that is meant to be read stays longer than this
MAX_STILL_SECONDS = 30.0  # that one frame may stand for, so that progress shows
_JPEG_QUALITY = 85
_CELL_PIXELS = 4  # smaller than a letter, and large enough to average noise away
_MIN_CHANGE = 16  # grey levels, in any cell


def extracts(file: FileIO, options: SegmentOptions, limits: Limits) -> Iterator[Part]:
    """The header has only the hash, by which the caller checks that this is the file that it means."""
    yield Part(header=Header(content_hash=content_hash(file, options.program)))
    is_speech, start = options.extract_for == SPEECH, options.range.start
    detail = Detail(sample_rate=SPEECH_RATE) if is_speech else Detail(side=FRAME_SIDE)
    with open_decoder(file, limits, program=options.program, detail=detail) as decoder:
        decoder.pass_over(start - SOUND_LAG_SECONDS)
        with closing(iter(decoder)) as items:
            if is_speech:
                made = _sound((item for item in items if isinstance(item, Sound)), start)
            else:
                made = _frames(_sampled((item for item in items if isinstance(item, Picture)), decoder, start), decoder)
            yield from (Part(extract=extract) for extract in made)


def _sound(blocks: Iterable[Sound], start: float) -> Iterator[Extract]:
    held: list[Sound] = []
    for block in (block for block in blocks if block.end > start):
        held.append(block)
        while block.end >= start + MAX_SOUND_SECONDS:
            samples = _laid_out(held, start, MAX_SOUND_SECONDS)
            extract = _sound_extract(start, samples[: _last_pause(samples)])
            yield extract
            start = extract.end
            held = [each for each in held if each.end > start]
    if held:
        yield _sound_extract(start, _laid_out(held, start, max(block.end for block in held) - start))


def _laid_out(blocks: Iterable[Sound], start: float, seconds: float) -> NDArray[np.float32]:
    """Where there is no block, there is silence."""
    samples = np.zeros(round(seconds * SPEECH_RATE), np.float32)
    for block in blocks:
        offset = round((block.time - start) * SPEECH_RATE)
        inside = block.samples[max(-offset, 0) : max(len(samples) - offset, 0)]
        samples[max(offset, 0) :][: len(inside)] = inside
    return samples


def _last_pause(samples: NDArray[np.float32]) -> int:
    searched, step = _PAUSE_SEARCH_SECONDS * SPEECH_RATE, round(_PAUSE_SECONDS * SPEECH_RATE)
    quietest = int(np.square(samples[-searched:]).reshape(-1, step).sum(axis=1).argmin())
    return len(samples) - searched + quietest * step + step // 2


def _sound_extract(start: float, samples: NDArray[np.float32]) -> Extract:
    packed = np.clip(samples * 32768, -32768, 32767).astype("<i2").tobytes()
    return Extract(start=start, end=start + len(samples) / SPEECH_RATE, samples=packed)


def _sampled(pictures: Iterable[Picture], decoder: AnyDecoder, start: float) -> Iterator[tuple[float, Picture]]:
    """The start of each second, and the frame that is showing in its middle."""
    showing, first = None, start
    for picture in pictures:
        while showing and picture.time > start + FRAME_SECONDS / 2:
            yield start, showing
            start += FRAME_SECONDS
        showing = picture
    while showing and (start + FRAME_SECONDS / 2 < decoder.end or start == first < decoder.end):
        yield start, showing
        start += FRAME_SECONDS


def _frames(samples: Iterable[tuple[float, Picture]], decoder: AnyDecoder) -> Iterator[Extract]:
    """A frame stands for the following seconds too, for as long as nothing in the picture changes."""
    extract, cells = None, np.zeros(0)
    for time, picture in samples:
        assert picture.still
        frame = picture.still.bgr(picture.display, FRAME_SIDE)
        now = _cells(frame)
        if extract and time - extract.start < MAX_STILL_SECONDS and _is_same(cells, now):
            continue
        if extract:
            extract.end = time
            yield extract
        jpeg = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
        extract, cells = Extract(start=time, jpeg=jpeg), now
    if extract:
        extract.end = decoder.end
        yield extract


def _cells(frame: Plane) -> Plane:
    size = [max(side // _CELL_PIXELS, 1) for side in frame.shape[1::-1]]
    return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)


def _is_same(before: Plane, after: Plane) -> bool:
    return before.shape == after.shape and cv2.norm(before, after, cv2.NORM_INF) < _MIN_CHANGE
