"""Decodes a live stream in a worker of its own, which it keeps for as long as it lasts."""

import math
import os
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace

import grpc

from clipmatch.v1.media_pb2 import Part
from clipmatch_services.segmentation.limits import Limits
from clipmatch_services.segmentation.workers.pool import Job, Worker

_NICENESS = 5  # the services take turns in one process, so every stream is late if they wait for the decoders


def follow(pieces: Iterable[bytes], limits: Limits, is_wanted: Callable[[], bool]) -> Generator[Part]:
    job = Job(b"", replace(limits, seconds=math.inf), cores=1, is_live=True)
    with ExitStack() as cleanup:
        worker = Worker()
        cleanup.callback(worker.stop)
        os.setpriority(os.PRIO_PROCESS, worker.process.pid, os.nice(0) + _NICENESS)
        outlet, inlet = os.pipe()
        cleanup.callback(os.close, outlet)
        threading.Thread(target=_feed, args=(pieces, inlet), name="clipmatch-feed", daemon=True).start()
        yield from worker.run(outlet, job, is_wanted)


def _feed(pieces: Iterable[bytes], inlet: int) -> None:
    """A full pipe holds the sender back. If either end leaves, the call itself says why."""
    with suppress(BrokenPipeError, grpc.RpcError), os.fdopen(inlet, "wb") as pipe:
        for piece in pieces:
            pipe.write(piece)
            pipe.flush()
