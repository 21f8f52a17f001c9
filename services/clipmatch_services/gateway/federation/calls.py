"""The gateway's calls for sharing: exporting a fingerprint, and asking peers."""
# ruff: noqa: N802

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import grpc

from clipmatch.errors import PreconditionError
from clipmatch.v1.export_pb2 import ExportFingerprintRequest, ExportFingerprintResponse
from clipmatch.v1.match_pb2 import MatchOptions
from clipmatch.v1.media_pb2 import Part, Upload
from clipmatch.v1.peers_pb2 import AskPeersRequest, AskPeersResponse
from clipmatch.v1.peers_pb2_grpc import add_PeerServiceServicer_to_server
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.common.streams import split
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.fingerprint_file.files import exported
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.similar import SimilarSearch

if TYPE_CHECKING:
    from clipmatch_services.gateway.federation.query_node import QueryNode


class SharingCalls:
    _wiring: Wiring
    _fingerprints: Fingerprints
    _similar: SimilarSearch
    _query: Callable[[MatchOptions, Iterable[Upload]], Iterator[Part]]
    _node: "QueryNode | None" = None

    def join_peers(self, server: grpc.Server) -> None:
        """Without a peers file, the server does not even have the service that peers call."""
        if not self._wiring.peers:
            return
        from clipmatch_services.gateway.federation import (  # load NumPy
            local_shard,
            neighbours,
            query_node,
            servicer,
            settings,
        )

        chosen = settings.read_peers(self._wiring.peers)
        parts = (
            neighbours.Neighbours(chosen, self._wiring.cleanup),
            local_shard.Holdings(self._wiring, self._similar, chosen.share),
        )
        self._node = query_node.QueryNode(*parts)
        add_PeerServiceServicer_to_server(servicer.PeerServicer(*parts), server)

    def AskPeers(
        self, request_iterator: Iterator[AskPeersRequest], context: grpc.ServicerContext
    ) -> Iterator[AskPeersResponse]:
        if not self._node:
            raise PreconditionError("There are no peers: name a --server that was started with --peers.", "NO_PEERS")
        options, upload = split(request_iterator)
        self._node.check(options)
        if options.HasField("search"):
            return self._node.search(options, self._query(options.search, upload))
        return self._node.similar(options, upload)

    def ExportFingerprint(
        self, request_iterator: Iterator[ExportFingerprintRequest], context: grpc.ServicerContext
    ) -> Iterator[ExportFingerprintResponse]:
        options, upload = split(request_iterator)
        if options.query_video:
            parts = self._fingerprints.stored(options.collection, options.query_video, None, pictures=True)
        else:
            parts = self._fingerprints.decoded(upload, SegmentOptions(hash_content=True))
        return exported(self._fingerprints.described(parts, as_query=True))
