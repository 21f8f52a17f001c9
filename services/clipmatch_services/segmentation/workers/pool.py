"""Decodes in worker processes, so that a decoder that crashes or hangs fails its own file alone."""

import fcntl
import os
import socket
import subprocess
import sys
import termios
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from clipmatch.errors import CancelledError, ExhaustedError, InvalidInputError
from clipmatch.v1 import media_pb2
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.segmentation.limits import Limits

_POLL_SECONDS = 0.1  # between looks at whether the caller still waits
_LIVE_POLL_SECONDS = 1.0  # there are dozens of streams, and each mostly waits
_MAX_CORES = 8  # each holds frames of its own, and more add little
_EXIT_SECONDS = 2.0
_LARGE_BYTES = 16 * 2**20
_ENVIRONMENT = {
    # A worker's arrays are small: thread pools would only spin.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # Each chunk's arrays reuse the memory of the last, instead of faulting in fresh pages.
    "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    # A decoder leaps between frames, which huge pages make cheaper. Only the first arena gets them.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_ARENA_MAX": "1",
}


@dataclass(frozen=True)
class Job:
    options: bytes
    limits: Limits
    cores: int
    is_live: bool = False


class Worker:
    def __init__(self) -> None:
        self._link, far_end = socket.socketpair()
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(far_end.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                env=os.environ | _ENVIRONMENT,
                # Ctrl-C is for the parent to handle. In a session of its own, Linux would give each worker as large a
                # share of the processor as all the services together.
                process_group=0,
            )
        self._connection = Connection(os.dup(self._link.fileno()))
        self.is_idle = True

    def run(self, descriptor: int, job: Job, is_wanted: Callable[[], bool]) -> Iterator[media_pb2.Part]:
        self.is_idle = False
        try:
            socket.send_fds(self._link, [b"."], [descriptor])
            self._connection.send(job)
            while isinstance(answer := self._receive(descriptor, job, is_wanted), bytes):
                yield media_pb2.Part.FromString(answer)
        except (EOFError, OSError) as error:
            self._check_exit_status()
            raise InvalidInputError("the decoder crashed on it; it may be damaged", "DECODER_CRASHED") from error
        self.is_idle = True
        if answer:
            raise answer

    def _check_exit_status(self) -> None:
        """A file crashes a decoder with a signal. An exit status is Python's, so the fault is not the file's."""
        with suppress(subprocess.TimeoutExpired):
            if (status := self.process.wait(_EXIT_SECONDS)) > 0:
                raise RuntimeError(
                    f"the decoding worker exited with status {status}; its traceback is on standard error"
                )

    def _receive(self, descriptor: int, job: Job, is_wanted: Callable[[], bool]) -> bytes | Exception | None:
        interval, patience = _LIVE_POLL_SECONDS if job.is_live else _POLL_SECONDS, job.limits.stall_seconds
        position, polls = None, 0
        while not self._connection.poll(interval):
            _check_wanted(is_wanted)
            # The worker is at work while the position that it shares with us moves, or while it keeps a pipe empty.
            before, position = position, _unread(descriptor) if job.is_live else os.lseek(descriptor, 0, os.SEEK_CUR)
            polls = polls + 1 if position == before and (position or not job.is_live) else 0
            if polls * interval >= patience:
                raise InvalidInputError(f"the decoder hung on it for {patience:g} s; it may be damaged", "DECODER_HUNG")
        answer: bytes | Exception | None = self._connection.recv()
        return answer

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._connection.close()
        self._link.close()


class Pool:
    """Workers, started when first needed. A file that has the pool to itself gets every core.

    Each of the gateway's queues has a worker a core of its own, so that long files being added never hold up a search.
    """

    def __init__(self, limits: Limits, cores: int) -> None:
        self.limits = limits
        self._cores = cores
        self._queue_size = max(cores, 2)  # with one, a long file or a slow reader would hold up every other
        self._is_open = True
        self._changed = threading.Condition()
        self._admitted: Counter[str] = Counter()
        self._idle = [Worker()]  # it loads its libraries while the other services load theirs
        self.busy: dict[Worker, str] = {}  # with its queue

    @contextmanager
    def admit(self, queue: str) -> Iterator[None]:
        """A place in the queue, taken before the upload is read."""
        with self._changed:
            if self._admitted[queue] >= self._queue_size + self.limits.waiting_files:
                raise ExhaustedError("too many files are waiting to be decoded; try again shortly", "OVERLOADED")
            self._admitted[queue] += 1
        try:
            yield
        finally:
            with self._changed:
                self._admitted[queue] -= 1

    def segment(
        self, queue: str, descriptor: int, options: SegmentOptions, is_wanted: Callable[[], bool]
    ) -> Generator[media_pb2.Part]:
        worker = self._take(queue, is_wanted)
        try:
            job = Job(options.SerializeToString(), self.limits, self._share_of_cores(os.fstat(descriptor).st_size))
            yield from worker.run(descriptor, job, is_wanted)
        finally:
            self._give_back(worker)

    def close(self) -> None:
        with self._changed:
            self._is_open = False
            while self._idle:
                self._idle.pop().stop()
            for worker in self.busy:
                worker.process.kill()

    def _share_of_cores(self, size: int) -> int:
        least = 2 if size > _LARGE_BYTES else 1  # it may well outlast the files that it shares with now
        return min(max(self._cores // max(self._admitted.total(), 1), least), self._cores, _MAX_CORES)

    def _take(self, queue: str, is_wanted: Callable[[], bool]) -> Worker:
        with self._changed:
            while list(self.busy.values()).count(queue) >= self._queue_size:
                _check_wanted(is_wanted)
                self._changed.wait(_POLL_SECONDS)
            while self._idle and self._idle[-1].process.poll() is not None:
                self._idle.pop().stop()
            worker = self._idle.pop() if self._idle else Worker()
            self.busy[worker] = queue
            return worker

    def _give_back(self, worker: Worker) -> None:
        with self._changed:
            del self.busy[worker]
            if worker.is_idle and self._is_open:
                self._idle.append(worker)
            else:
                worker.stop()
            self._changed.notify_all()


def _unread(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def _check_wanted(is_wanted: Callable[[], bool]) -> None:
    if not is_wanted():
        raise CancelledError("the call ended before the file was decoded")
