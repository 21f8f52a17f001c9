"""Chooses the frames of a range, and writes them with their sound as one MP4."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import IO

import av
from av.container import OutputContainer

from clipmatch._util.formatting import clock
from clipmatch.cutting.files import Piece, Written
from clipmatch.cutting.picture import PictureWriter
from clipmatch.cutting.reading import Timed, read
from clipmatch.cutting.sound import SoundWriter
from clipmatch.cutting.source import open_media
from clipmatch.errors import InvalidInputError
from clipmatch.media.source import Source

_TOLERANCE = 0.0006  # seconds; times are printed to the millisecond


@dataclass(frozen=True)
class Encoding:
    picture_options: Mapping[str, str]
    container_options: Mapping[str, str]
    max_side: int | None  # pixels
    max_overhang: float  # seconds; a frame that stays longer than this across an end of the range is cut there


CLIP = Encoding({"preset": "veryfast", "crf": "18"}, {"movie_timescale": "120000"}, None, 0.5)

# Previews of adjoining ranges fit together exactly, and keep their timestamps, as a browser's MediaSource needs.
PREVIEW = Encoding(
    {"preset": "ultrafast", "crf": "21", "g": "12"},
    {"movflags": "empty_moov+default_base_moof+frag_discont+frag_custom", "avoid_negative_ts": "disabled"},
    960,
    _TOLERANCE,
)


def write(pieces: Sequence[Piece], file: IO[bytes], encoding: Encoding, at: float = 0) -> Written:
    """The first piece's file sets the streams. `at` is the output's timestamp for the start of the first piece."""
    try:
        with ExitStack() as cleanup:
            sources = [cleanup.enter_context(open_media(piece.file, piece.program)).first for piece in pieces]
            output = cleanup.enter_context(
                av.open(file, "w", "mp4", container_options=dict(encoding.container_options))
            )
            writer = _Writer(output, sources[0], encoding, at)
            for source, piece in zip(sources, pieces, strict=True):
                with closing(read(source, piece)) as frames:
                    writer.add_piece(frames, piece)
            return writer.finish()
    except av.FFmpegError as error:
        raise InvalidInputError(f"it cannot be cut: {error.strerror}", "DAMAGED") from None


class _Writer:
    def __init__(self, output: OutputContainer, source: Source, encoding: Encoding, at: float) -> None:
        self._picture = source.video and PictureWriter(
            output, source.frame_rate, encoding.picture_options, encoding.max_side
        )
        self._sound = source.audio and SoundWriter(output)
        self._max_overhang = encoding.max_overhang
        self._began_at = self._at = at
        self._start: float | None = None  # on the first piece's clock
        self._frame_times: list[float] = []  # in the output

    def add_piece(self, frames: Iterable[Timed], piece: Piece) -> None:
        end = math.inf if piece.end is None else piece.end
        first: float | None = None
        last = file_end = 0.0
        for time, file_end, frame, pixel_aspect in self._leading(frames, piece.start):
            if not (shown := self._clipped(time, file_end, piece.start, end)):
                continue
            if first is None:
                first = shown[0]
                if self._sound:
                    self._sound.begin_piece(first, self._at)
            last = shown[1]
            if self._picture and isinstance(frame, av.VideoFrame):
                self._frame_times.append(self._at + time - first)
                self._picture.add(frame, self._at + shown[0] - first, self._at + last - first, pixel_aspect)
            if self._sound and (not self._picture or self._picture.has_started):
                self._sound.write_until(last)
        if first is None:
            cause = f"it ends at {clock(file_end)}" if file_end <= piece.start + _TOLERANCE else "no frame begins there"
            raise InvalidInputError(f"nothing can be cut from {clock(piece.start)}: {cause}", "RANGE")
        if self._picture:
            self._picture.end_piece()
        if self._sound:
            self._sound.end_piece(last)
        self._start = first if self._start is None else self._start
        self._at += last - first

    def finish(self) -> Written:
        if self._picture:
            self._picture.finish()
        if self._sound:
            self._sound.finish()
        shift = (self._start or 0) - self._began_at
        times = tuple(round(time + shift, 6) for time in self._frame_times)
        return Written(round(self._start or 0, 6), round(self._at + shift, 6), bool(self._sound), times)

    def _leading(self, frames: Iterable[Timed], start: float) -> Iterator[Timed]:
        """The frames that set the clock, each lasting until the next. Sound goes to its writer on the way."""
        previous = None
        for each in frames:
            is_sound = isinstance(each.frame, av.AudioFrame)
            if self._sound and isinstance(each.frame, av.AudioFrame) and each.end > start - _TOLERANCE:
                self._sound.add(each.frame, each.time)
            if is_sound and self._picture:
                continue
            if previous:
                yield previous._replace(end=each.time)
            previous = each
        if previous:
            yield previous

    def _clipped(self, time: float, until: float, start: float, end: float) -> tuple[float, float] | None:
        """When a frame is shown in the clip, if it is. Sound is cut to the sample."""
        overhang = self._max_overhang if self._picture else 0
        begins_before = time < start - _TOLERANCE
        if time >= end - _TOLERANCE or (begins_before and until - start <= overhang):
            return None
        return start if begins_before else time, end if until - end > overhang else until
