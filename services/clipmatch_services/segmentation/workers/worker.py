"""A process that decodes one file after another for the pool. It ends when the pool hangs up."""

import errno
import gc
import os
import resource
import socket
import sys
import traceback
from contextlib import suppress
from io import FileIO
from multiprocessing.connection import Connection

import av
import cv2

from clipmatch.errors import ClipmatchError, InvalidInputError
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.segmentation.extracts import extracts
from clipmatch_services.segmentation.fingerprint import fingerprint_file
from clipmatch_services.segmentation.limits import GIB, Limits
from clipmatch_services.segmentation.stream import fingerprint_stream
from clipmatch_services.segmentation.workers.pool import Job


def serve(link: socket.socket) -> None:
    """Answers each job with its parts, serialised, and then with None or the error that ended it."""
    connection = Connection(os.dup(link.fileno()))
    while descriptors := socket.recv_fds(link, 1, 1)[1]:
        job: Job = connection.recv()
        _cap_memory(job.limits)
        with FileIO(descriptors[0]) as file:
            connection.send(_answer(job, file, connection))


def _answer(job: Job, file: FileIO, connection: Connection) -> Exception | None:
    try:
        options, limits = SegmentOptions.FromString(job.options), job.limits
        if job.is_live:
            parts = fingerprint_stream(file, limits)
        elif options.extract_for:
            parts = extracts(file, options, limits)
        else:
            parts = fingerprint_file(file, options, limits, job.cores)
        for part in parts:
            connection.send(part.SerializeToString())
    except ClipmatchError as error:
        return error
    except ConnectionError:
        raise
    except Exception as error:
        return _explained(error, job.limits)
    return None


def _explained(error: Exception, limits: Limits) -> Exception:
    """Only what FFmpeg refuses is the file's fault. Anything else is ours, and the service logs it as unexpected."""
    if isinstance(error, MemoryError) or (isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem):
        limit = limits.worker_bytes / GIB
        return InvalidInputError(f"decoding it needs more than {limit:g} GiB of memory; scale it down", "TOO_LARGE")
    if isinstance(error, av.FFmpegError):
        return InvalidInputError(f"the decoder failed on it: {error.strerror}", "DECODER_FAILED")
    if isinstance(error, OSError) and error.errno in (errno.EIO, errno.ESTALE):
        return InvalidInputError(f"cannot read it: {error.strerror}", "UNREADABLE")
    # A traceback cannot be sent to another process, so it goes as text.
    return RuntimeError("the decoding worker failed:\n" + "".join(traceback.format_exception(error)))


def _cap_memory(limits: Limits) -> None:
    with suppress(ValueError):  # the system's own limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (limits.worker_bytes, resource.getrlimit(resource.RLIMIT_DATA)[1]))


if __name__ == "__main__":
    gc.freeze()  # the libraries' objects are never garbage
    with suppress(ConnectionError, EOFError):
        serve(socket.socket(fileno=int(sys.argv[1])))
