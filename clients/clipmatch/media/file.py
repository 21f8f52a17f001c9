"""A media file, as the sources that have to be read one after another to see all of it."""

import os
from collections.abc import Generator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import BinaryIO

import av
from av.container import InputContainer

from clipmatch.errors import InvalidInputError
from clipmatch.media.source import Source, choose_streams, open_container
from clipmatch.media.tables import ProgramMap
from clipmatch.media.transport import Multiplex
from clipmatch.media.window import Window
from clipmatch.records import Omission

_JPEG_HEADER_BYTES = 12
_MAX_JPEG_RUN_BYTES = 16 * 2**20
_MAX_PICTURES_IN_A_PHOTO = 8  # with its previews, depth maps and gain maps


class MediaFile:
    """Most files are one source. A transport stream is a new one wherever its PIDs, programme or codecs change.

    `program` chooses a programme of a transport stream. Other files have none, and are read whatever it is.
    """

    def __init__(self, file: BinaryIO, program: int = 0) -> None:
        self._file = file
        self._is_program_chosen = bool(program)
        self._left_out: list[Omission] = []
        self._multiplex = Multiplex.of(file, program)
        self._parts = self._multiplex.parts() if self._multiplex else iter(())
        self._number = 0
        self.first = self._open_first_part() if self._multiplex else self._open_whole()
        self._left_out += self.first.left_out

    def close(self) -> None:
        self.first.container.close()

    @property
    def program(self) -> int:
        """The number of the programme that is read, if there are several. Otherwise 0."""
        return self._number if self._multiplex and self._multiplex.has_several else 0

    def later_sources(self) -> Generator[Source]:
        """Those after the first. Each is closed when the next is asked for."""
        for window, program in self._parts:
            source = self._open_part(window, program)
            with source.container if source else ExitStack():
                if not source or bool(source.video) != bool(self.first.video):
                    self._leave_out(window)
                    continue
                self._left_out += source.left_out
                if source.audio and not self.first.audio:
                    self._left_out.append(Omission("sound", "its sound was left out, since it begins only midway"))
                yield Source(source.container, source.video, source.audio if self.first.audio else None)

    def left_out(self) -> list[Omission]:
        """The programmes, streams and parts that were passed over so far."""
        left_out = list(dict.fromkeys(self._left_out))
        if self._multiplex and not self._is_program_chosen and (others := self._multiplex.others()):
            numbers = ", ".join(map(str, others))
            text = f"only programme {self._number} was read, and not {numbers}; choose another with --program"
            left_out.insert(0, Omission("program", text))
        return left_out

    def measured_duration(self) -> float:
        """The length by the packets' timestamps, read from the last keyframe on. Some files claim days they lack."""
        last = 0.0
        with suppress(av.FFmpegError, IndexError), open_container(Window(self._file)) as container:
            start = container.start_time or 0
            if container.duration:
                with suppress(av.FFmpegError):
                    container.seek(start + container.duration)
            for packet in container.demux((self.first.video or self.first.audio or container.streams[0]).index):
                if packet.pts is not None:
                    last = float(packet.pts * packet.time_base) - start / av.time_base
        return last

    def _open_whole(self) -> Source:
        format = "mjpeg" if _is_motion_jpeg(self._file) else None
        return self._source(open_container(Window(self._file), format))

    def _source(self, container: InputContainer, pids: set[int] | None = None) -> Source:
        try:
            return choose_streams(container, self._has_one_frame, pids)
        except BaseException:
            container.close()
            raise

    def _has_one_frame(self, stream: av.VideoStream) -> bool:
        """It is put to the test, since a fragmented file counts only its first fragment, and Ogg counts nothing."""
        if stream.frames != 1 and stream.container.format.name != "ogg":
            return False
        with suppress(av.FFmpegError), open_container(Window(self._file)) as container:
            return len(list(islice((packet for packet in container.demux(stream.index) if packet.size), 2))) < 2
        return True

    def _open_first_part(self) -> Source:
        """A channel may be off the air when its recording starts, so the first part with a picture leads."""
        skipped: list[tuple[Window, ProgramMap]] = []
        for window, program in self._parts:
            source = self._open_part(window, program)
            if source and source.video:
                for each, _ in skipped:
                    self._leave_out(each)
                self._number = program.number
                return source
            if source:
                source.container.close()
            skipped.append((window, program))
        (window, program), self._parts = skipped[0], iter(skipped[1:])
        self._number = program.number
        return self._source(_open_transport_stream(window), _pids(program))

    def _open_part(self, window: Window, program: ProgramMap) -> Source | None:
        with suppress(InvalidInputError):
            return self._source(_open_transport_stream(window), _pids(program))
        return None

    def _leave_out(self, window: Window) -> None:
        size = window.seek(0, os.SEEK_END)
        self._left_out.append(Omission("data", f"a part of {size:,} bytes has no picture that can be read"))


def _is_motion_jpeg(file: BinaryIO) -> bool:
    """FFmpeg takes a run of large JPEG pictures for one photo. Every picture of such a run begins alike."""
    file.seek(0)
    start = file.read(_JPEG_HEADER_BYTES)
    return start.startswith(b"\xff\xd8\xff") and file.read(_MAX_JPEG_RUN_BYTES).count(start) >= _MAX_PICTURES_IN_A_PHOTO


def _open_transport_stream(window: Window) -> InputContainer:
    window.seek(0)
    return open_container(window, "mpegts")


def _pids(program: ProgramMap) -> set[int]:
    return {stream.pid for stream in program.streams}
