"""The gRPC face of segmentation. It loads no decoder: the workers do."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress
from itertools import chain
from typing import BinaryIO

import grpc

from clipmatch._util.cpu import memory_limit, usable_cores
from clipmatch.errors import InvalidInputError, PermissionDeniedError
from clipmatch.rpc.scope import current_scope
from clipmatch.v1 import segmentation_pb2_grpc
from clipmatch.v1.images_pb2 import SegmentImagesRequest, SegmentImagesResponse
from clipmatch.v1.media_pb2 import Upload
from clipmatch.v1.segmentation_pb2 import SegmentOptions, SegmentRequest, SegmentResponse
from clipmatch_services.common.streams import split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.workers.live import follow
from clipmatch_services.segmentation.workers.pool import Pool
from clipmatch_services.segmentation.workers.spool import Spool, open_file


class SegmentationServicer(segmentation_pb2_grpc.SegmentationServiceServicer):
    def __init__(self, pool: Pool, spool: Spool, embedded: bool) -> None:
        self._pool = pool
        self._spool = spool
        self._embedded = embedded

    def Segment(
        self, request_iterator: Iterator[SegmentRequest], context: grpc.ServicerContext
    ) -> Iterator[SegmentResponse]:
        options, upload = split(request_iterator)
        if options.live:
            pieces = (piece.data for piece in upload)
            with closing(follow(pieces, self._pool.limits, context.is_active)) as parts:
                yield from (SegmentResponse(part=part) for part in parts)
            return
        queue = _queue()
        with self._pool.admit(queue), self._open(first := next(upload, Upload()), upload) as file:
            options.program = options.program or first.program
            before = _state(file)
            parts = self._pool.segment(queue, file.fileno(), options, context.is_active)
            with closing(parts):
                for part in parts:
                    if options.hash_content and _state(file) != before:  # the pictures might not be the hash's
                        raise InvalidInputError("the file changed while it was read", "CHANGED")
                    yield SegmentResponse(part=part)

    def SegmentImages(self, request: SegmentImagesRequest, context: grpc.ServicerContext) -> SegmentImagesResponse:
        response, options, queue = SegmentImagesResponse(), SegmentOptions(hash_content=True, image_only=True), _queue()
        with self._pool.admit(queue):
            for image in request.images:
                with suppress(InvalidInputError), self._spool.hold([image.data]) as file:
                    parts = list(self._pool.segment(queue, file.fileno(), options, context.is_active))
                    response.images.add(entry=image.entry, parts=parts)
        return response

    def _open(self, first: Upload, rest: Iterator[Upload]) -> AbstractContextManager[BinaryIO]:
        if not first.HasField("path"):
            return self._spool.hold(piece.data for piece in chain([first], rest))
        if not self._embedded:
            raise PermissionDeniedError("a server reads no paths: send the file's bytes", "PATH_NOT_ALLOWED")
        return open_file(first.path)


def _queue() -> str:
    return scope.queue if (scope := current_scope.get()) else ""


def _state(file: BinaryIO) -> tuple[int, int, int]:
    stat = os.fstat(file.fileno())
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def register(server: grpc.Server, wiring: Wiring) -> None:
    limits = LIMITS.within(memory_limit(), wiring.scratch_bytes)
    pool = wiring.cleanup.enter_context(closing(Pool(limits, usable_cores())))
    servicer = SegmentationServicer(pool, Spool(limits), wiring.embedded)
    segmentation_pb2_grpc.add_SegmentationServiceServicer_to_server(servicer, server)
