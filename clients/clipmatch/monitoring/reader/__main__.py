"""Reads one source until it ends or drops. A file or a pipe is opened again whenever its streams change."""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import av

from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.reader.demux import NothingToWatchError, Programme, cause_of, open_source
from clipmatch.monitoring.reader.inputs import FileInput, Input, PipeInput
from clipmatch.monitoring.reader.messages import Closed, Job, Notice, Opened
from clipmatch.monitoring.reader.remux import Remuxer

_CHECK_SECONDS = 0.5  # of the stream, between looks at its codecs
_MAX_SILENCE = 2.0  # after this long without sound, a new sound track is taken up
_CHANGED = "its streams changed"


class Reader:
    def __init__(self, job: Job, connection: Connection) -> None:
        self._job, self._connection = job, connection
        self._remuxer = Remuxer(connection.send, job.earlier)
        self._input: Input | None = None
        if job.kind != "url":
            self._input = FileInput(0, job.wait) if job.kind == "file" else PipeInput(0)
        self._is_transport_stream = False
        self._is_finished = isinstance(self._input, FileInput) and not self._input.was_growing

    def run(self) -> Closed:
        threading.Thread(target=self._listen, daemon=True).start()
        try:
            self._read_all()
        except (av.FFmpegError, OSError) as error:
            return _broken(cause_of(error))
        except _ChangedError:
            return _broken(_CHANGED)
        except InvalidInputError as error:
            return Closed(str(error).rstrip("."), error)
        return Closed("it ended")

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while self._connection.recv():
                self._remuxer.wants_new_leg.set()
        os._exit(0)  # the watch has gone, and the main thread may be deep in FFmpeg

    def _read_all(self) -> None:
        while True:
            try:
                self._read_once()
            except (InvalidInputError, _ChangedError) as error:
                may_pass = isinstance(error, NothingToWatchError | _ChangedError) or error.reason == "UNREADABLE"
                if not (may_pass and self._is_transport_stream):
                    raise
            if not (self._input and self._is_transport_stream and self._input.resume()):
                return

    def _read_once(self) -> None:
        with open_source(self._input or self._job.source) as container:
            if self._input:
                watched = container.streams.audio if self._job.by_sound else container.streams.video
                self._is_transport_stream |= container.format.name == "mpegts" and bool(watched)
            else:
                self._is_finished = bool(container.duration)
            # A file or a pipe is opened further on instead, since the picture may come back with another PID.
            programme = Programme(container, may_await_picture=not self._input, by_sound=self._job.by_sound)
            self._connection.send(Opened(self._is_finished, programme.is_playlist, programme.is_broadcast))
            if programme.rivals and programme.is_transport_stream:
                kind, pid = "sound tracks" if self._job.by_sound else "pictures", programme.leader.id
                count = programme.rivals + 1
                self._connection.send(Notice(f"It has {count} {kind}. Only the one with PID {pid} is watched."))
            try:
                self._pass_on(programme)
            finally:
                self._remuxer.close_source()
            if programme.has_changed(lacking="Audio" if self._job.by_sound else "Video"):
                raise _ChangedError

    def _pass_on(self, programme: Programme) -> None:
        # A playlist offers its last segments again to each new connection.
        replayed = {(each.stamp, each.size) for each in self._job.earlier} if programme.is_playlist else set()
        may_pause = self._is_finished and not programme.is_broadcast
        checked: float | None = None
        heard: float | None = None
        for packet in programme.packets():
            if (ticks := packet.pts if packet.dts is None else packet.dts) is None:
                continue
            stamp = float(ticks * packet.time_base)
            if packet.stream_index != programme.leader.index:
                heard = stamp
                self._remuxer.add_sound(packet, stamp)
                continue
            if checked is None or not -_CHECK_SECONDS < stamp - checked < _CHECK_SECONDS:
                checked, is_silent = stamp, heard is None or abs(stamp - heard) > _MAX_SILENCE
                if programme.has_changed(lacking="Audio" if is_silent and not self._job.by_sound else ""):
                    raise _ChangedError
            if (stamp, packet.size) in replayed:
                continue
            replayed.clear()
            if self._input and programme.is_transport_stream:
                self._input.note_picture(packet.pos)
            elif self._input:
                self._input.release()
            at = self._input.received_at if self._input else time.time()
            self._remuxer.add_picture(programme, packet, stamp, at, may_pause)


class _ChangedError(Exception):
    """The source has other streams than when it was opened."""


def _broken(cause: str) -> Closed:
    return Closed(cause, InvalidInputError(f"The stream broke off: {cause}.", "UNREADABLE"))


def main() -> None:
    logging.getLogger("libav").addHandler(logging.NullHandler())
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    connection = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        connection.send(Reader(connection.recv(), connection).run())


if __name__ == "__main__":
    main()
