import numpy as np
import pytest

from clipmatch.errors import InvalidInputError
from clipmatch.v1.looks_pb2 import Facet, Look, LookKind
from clipmatch.v1.peers_pb2 import LearnRequest
from clipmatch_services.common.vectors import pack, unit
from clipmatch_services.matching.similar.peer_feedback import PeerMatchingServicer

QUERY = np.eye(64)[0]
OTHERS = unit(QUERY + np.random.default_rng(1).normal(0, 0.12, (6, 64)))


def learned(examples):
    facet = Facet(by="neural", kind=LookKind(dimensions=64, reach=1.1), looks=[Look(vector=pack(QUERY))])
    return PeerMatchingServicer(None).Learn(LearnRequest(facet=facet, examples=map(pack, examples)), None)


def test_a_copy_of_the_query_teaches_nothing():
    assert learned([QUERY, *OTHERS]) == learned(OTHERS)
    assert len(learned(OTHERS).examples) == len(OTHERS)


@pytest.mark.parametrize("example", [QUERY * 50, QUERY * np.nan, QUERY[:5]])
def test_a_peers_examples_must_be_descriptors(example):
    with pytest.raises(InvalidInputError):
        learned([example])
