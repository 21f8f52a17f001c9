"""Puts together a gateway's two parts in a federation: asking its peers, and answering them."""

from pathlib import Path
from typing import NamedTuple

from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.federation.local_shard import LocalShard
from clipmatch_services.gateway.federation.neighbours import PeerLinks
from clipmatch_services.gateway.federation.query_node import QueryNode
from clipmatch_services.gateway.federation.servicer import PeerServicer
from clipmatch_services.gateway.federation.settings import read_peers
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.similar import SimilarSearch


class Federation(NamedTuple):
    query_node: QueryNode
    servicer: PeerServicer


def join(peers_file: Path, wiring: Wiring, fingerprints: Fingerprints, similar: SimilarSearch) -> Federation:
    settings = read_peers(peers_file)
    links, shard = PeerLinks(settings, wiring.cleanup), LocalShard(wiring, similar, settings.share)
    return Federation(QueryNode(links, shard, fingerprints), PeerServicer(links, shard))
