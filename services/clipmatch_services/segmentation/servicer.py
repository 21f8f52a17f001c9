"""The gRPC face of segmentation. It loads no decoder: the workers do."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from itertools import chain
from typing import BinaryIO

import grpc

from clipmatch.errors import InvalidInputError, PermissionDeniedError
from clipmatch.rpc.scope import current_scope
from clipmatch.v1 import segmentation_pb2_grpc
from clipmatch.v1.segmentation_pb2 import SegmentRequest, SegmentResponse
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.live import follow
from clipmatch_services.segmentation.pool import Pool
from clipmatch_services.segmentation.spool import Spool, open_file


class SegmentationServicer(segmentation_pb2_grpc.SegmentationServiceServicer):
    def __init__(self, pool: Pool, spool: Spool, embedded: bool) -> None:
        self._pool = pool
        self._spool = spool
        self._embedded = embedded

    def Segment(
        self, request_iterator: Iterator[SegmentRequest], context: grpc.ServicerContext
    ) -> Iterator[SegmentResponse]:
        first = next(request_iterator, SegmentRequest())
        if not first.HasField("options"):
            raise InvalidInputError("the first message must hold the options", "BAD_REQUEST")
        if first.options.live:
            pieces = (request.upload.data for request in request_iterator)
            with closing(follow(pieces, LIMITS, context.is_active)) as parts:
                yield from (SegmentResponse(part=part) for part in parts)
            return
        lane = scope.lane if (scope := current_scope.get()) else ""
        with self._pool.admit(lane), self._open(request_iterator) as file:
            parts = self._pool.segment(lane, file.fileno(), first.options, context.is_active)
            with closing(parts):
                for part in parts:
                    yield SegmentResponse(part=part)

    def _open(self, requests: Iterator[SegmentRequest]) -> AbstractContextManager[BinaryIO]:
        upload = next(requests, SegmentRequest()).upload
        if not upload.HasField("path"):
            return self._spool.hold(chain([upload.data], (request.upload.data for request in requests)))
        if not self._embedded:
            raise PermissionDeniedError("a server reads no paths: send the file's bytes", "PATH_NOT_ALLOWED")
        return open_file(upload.path)


def register(server: grpc.Server, wiring: Wiring) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pool = wiring.cleanup.enter_context(closing(Pool(LIMITS, cores)))
    servicer = SegmentationServicer(pool, Spool(LIMITS), wiring.embedded)
    segmentation_pb2_grpc.add_SegmentationServiceServicer_to_server(servicer, server)
