"""The SDK's searches across peers."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

from clipmatch._client import convert, queries, similar
from clipmatch._client.results import Results, records_of
from clipmatch._client.session import Session
from clipmatch._client.similar import Marks, similar_options
from clipmatch._client.uploads import File
from clipmatch.errors import InvalidInputError
from clipmatch.looks import DEFAULT_TOP, MAX_RESULTS, Profile
from clipmatch.peers.records import DEFAULT_HOPS, MAX_HOPS, HeldLookAlike, HeldMatch, PeerReport
from clipmatch.records import InLibrary, MatchBy
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1.match_pb2 import MatchOptions

T = TypeVar("T")


class PeerResults(Results[T]):
    @property
    def report(self) -> PeerReport:
        """Also says which peers answered, which did not, and what asking them cost."""
        return cast(PeerReport, super().report)


def search_peers(
    session: Session,
    clip: File | InLibrary,
    *,
    by: MatchBy | None = None,
    start: float = 0,
    end: float | None = None,
    ttl: int = DEFAULT_HOPS,
) -> PeerResults[HeldMatch]:
    question = MatchOptions(by=convert.by_message(by), query_range=convert.range_message(start, end))
    return _ask_peers(session, pb.AskPeersOptions(search=question, ttl=_hops(ttl)), clip)


def similar_at_peers(
    session: Session,
    query: File | InLibrary | Profile,
    *,
    by: str | Sequence[str] = (),
    top: int = DEFAULT_TOP,
    whole: bool = False,
    like: Marks = (),
    unlike: Marks = (),
    auto: bool = False,
    feedback: str = "",
    agent: bool = False,
    start: float = 0,
    end: float | None = None,
    ttl: int = DEFAULT_HOPS,
    flood: bool = False,
    community: int = 0,
) -> PeerResults[HeldLookAlike]:
    question = similar_options(query, by, top, whole, feedback, auto or agent, start, end)
    if len(question.by) > 1:
        raise InvalidInputError("Peers compare by one descriptor, as fused ranks cannot be merged.", "BAD_BY")
    if not 0 <= community <= MAX_RESULTS:
        raise InvalidInputError(f"A community has at most {MAX_RESULTS} peers.", "BAD_TOP")
    similar.set_marks(session, question, like, unlike)
    options = pb.AskPeersOptions(similar=question, ttl=_hops(ttl), flood=flood, agent=agent, community=community)
    return _ask_peers(session, options, None if isinstance(query, Profile) else query)


def _ask_peers(session: Session, options: pb.AskPeersOptions, query: File | InLibrary | None) -> PeerResults[Any]:
    responses = queries.ask(session, lambda gateway: gateway.AskPeers, pb.AskPeersRequest, options, query)
    return PeerResults(records_of(responses, converters=convert.FROM_PEERS))


def _hops(ttl: int) -> int:
    if not 1 <= ttl <= MAX_HOPS:
        raise InvalidInputError(f"A query may go 1 to {MAX_HOPS} hops.", "BAD_TTL")
    return ttl
