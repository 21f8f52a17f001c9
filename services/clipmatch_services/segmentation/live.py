"""Decodes a live stream in a worker of its own, which it keeps for as long as it lasts."""

import math
import os
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace

import grpc

from clipmatch.v1.media_pb2 import Part
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.pool import Job, Worker

_LIMITS = replace(LIMITS, seconds=math.inf, stall_seconds=math.inf)  # a stream may last, and pause, for any time


def follow(pieces: Iterable[bytes], options: SegmentOptions, is_wanted: Callable[[], bool]) -> Generator[Part]:
    with ExitStack() as cleanup:
        worker = Worker()
        cleanup.callback(worker.stop)
        outlet, inlet = os.pipe()
        cleanup.callback(os.close, outlet)
        threading.Thread(target=_feed, args=(pieces, inlet), name="clipmatch-feed", daemon=True).start()
        yield from worker.run(outlet, Job(options.SerializeToString(), _LIMITS, cores=1), is_wanted)


def _feed(pieces: Iterable[bytes], inlet: int) -> None:
    """A full pipe holds the sender back. If either end leaves, the call itself says why."""
    with suppress(BrokenPipeError, grpc.RpcError), os.fdopen(inlet, "wb") as pipe:
        for piece in pieces:
            pipe.write(piece)
            pipe.flush()
