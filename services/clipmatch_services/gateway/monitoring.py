"""The gateway's calls for live streams and for duplicates."""
# ruff: noqa: N802

from collections.abc import Iterator

import grpc

from clipmatch.v1 import monitoring_pb2 as pb
from clipmatch.v1.monitoring_pb2_grpc import MonitorMatchingServiceStub
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.streams import after, split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.fingerprints import Fingerprints

Context = grpc.ServicerContext


class MonitoringCalls:
    _wiring: Wiring
    _fingerprints: Fingerprints

    @property
    def _monitor(self) -> MonitorMatchingServiceStub:
        return MonitorMatchingServiceStub(self._wiring.channel("matching"))

    def Watch(self, request_iterator: Iterator[pb.WatchRequest], context: Context) -> Iterator[pb.WatchResponse]:
        options, upload = split(request_iterator)
        decoded = self._fingerprints.decoded(upload, SegmentOptions(live=True))
        parts = self._fingerprints.described(decoded, as_query=False)  # no channel airs a clip on its side
        return self._monitor.FindAirings(after(options, parts, pb.FindAiringsRequest))

    def FindRepeats(self, request: pb.FindRepeatsRequest, context: Context) -> Iterator[pb.FindRepeatsResponse]:
        stored = self._fingerprints.stored(request.collection, request.video, None, pictures=True)
        parts = self._fingerprints.described(stored, as_query=True)  # the stored views would miss a turned copy
        return self._monitor.CompareVideo(after(request, parts, pb.CompareVideoRequest))
