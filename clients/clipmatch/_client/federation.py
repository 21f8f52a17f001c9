"""The SDK's fingerprint files and searches across peers."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from clipmatch._client import convert, queries, similar
from clipmatch._client.results import Results, records_of
from clipmatch._client.session import Session
from clipmatch._client.similar import Marks, similar_options
from clipmatch._client.uploads import File
from clipmatch._util.atomic_write import replacing
from clipmatch.errors import InvalidInputError
from clipmatch.looks import DEFAULT_TOP, MOST_RESULTS, Profile
from clipmatch.peers.records import DEFAULT_HOPS, MOST_HOPS, HeldLookAlike, HeldMatch, Holder, PeerReport, Traffic
from clipmatch.records import InLibrary, Media
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1.export_pb2 import ExportFingerprintRequest, ExportOptions
from clipmatch.v1.match_pb2 import MatchOptions

SUFFIX = ".clipmatch"

T = TypeVar("T")


class PeerResults(Results[T]):
    @property
    def report(self) -> PeerReport:
        """Also says which peers answered, which did not, and what asking them cost."""
        return cast(PeerReport, super().report)


def export(session: Session, video: File | InLibrary, output: str | os.PathLike[str]) -> Media:
    path = Path(output)
    if path.suffix.lower() != SUFFIX:  # so that a slip of the hand cannot overwrite a video
        raise InvalidInputError(f"The name of a fingerprint ends in {SUFFIX}, and {path} does not.", "SUFFIX")
    with replacing(path) as file:
        for response in queries.ask(session, "ExportFingerprint", ExportFingerprintRequest, ExportOptions(), video):
            file.seek(response.offset)  # a retry starts again from 0
            file.write(response.data)
        file.truncate()
    return convert.report(response.report).query


def search_peers(
    session: Session,
    clip: File | InLibrary,
    *,
    start: float = 0,
    end: float | None = None,
    ttl: int = DEFAULT_HOPS,
) -> PeerResults[HeldMatch]:
    options = pb.AskPeersOptions(search=MatchOptions(query_range=convert.range_message(start, end)), ttl=_hops(ttl))
    return _ask_peers(session, options, clip)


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
    if not 0 <= community <= MOST_RESULTS:
        raise InvalidInputError(f"A community has at most {MOST_RESULTS} peers.", "BAD_TOP")
    similar.set_marks(session, question, like, unlike)
    options = pb.AskPeersOptions(similar=question, ttl=_hops(ttl), flood=flood, agent=agent, community=community)
    return _ask_peers(session, options, None if isinstance(query, Profile) else query)


def _ask_peers(session: Session, options: pb.AskPeersOptions, query: File | InLibrary | None) -> PeerResults[Any]:
    responses = queries.ask(session, "AskPeers", pb.AskPeersRequest, options, query)
    return PeerResults(records_of(responses, converters={"held": _held, "report": _report}))


def _hops(ttl: int) -> int:
    if not 1 <= ttl <= MOST_HOPS:
        raise InvalidInputError(f"A query may go 1 to {MOST_HOPS} hops.", "BAD_TTL")
    return ttl


def _held(held: pb.Held) -> HeldMatch | HeldLookAlike:
    holders = tuple(Holder(each.peer, each.video) for each in held.holders)
    if held.HasField("match"):
        return HeldMatch(**vars(convert.match(held.match)), holders=holders)
    return HeldLookAlike(**vars(convert.look_alike(held.look_alike)), holders=holders)


def _report(message: pb.PeerReport) -> PeerReport:
    own, problems = convert.report(message.own), {each.peer: each.cause for each in message.problems}
    missing = ", ".join(f"{peer} ({cause})" for peer, cause in problems.items())
    notice = " ".join(filter(None, [own.notice, missing and f"warning: no answer from {missing}."]))
    costs = (
        Traffic(each.messages, each.size_bytes, each.own_bytes) for each in (message.traffic, message.feedback_traffic)
    )
    return PeerReport(own.query, notice, own.stages, tuple(message.answered), problems, message.flooded, *costs)
