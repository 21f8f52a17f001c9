"""The SDK's fingerprint files and searches across peers."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from clipmatch import convert
from clipmatch.drafts import replacing
from clipmatch.errors import InvalidInputError
from clipmatch.looks import DEFAULT_TOP, MOST_RESULTS, Profile
from clipmatch.peers.records import DEFAULT_HOPS, MOST_HOPS, HeldLookAlike, HeldMatch, Holder, PeerReport, Traffic
from clipmatch.records import InLibrary, Media
from clipmatch.results import Results, records_of
from clipmatch.similar import Marks, SimilarMethods, similar_options
from clipmatch.uploads import File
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


class SharingMethods(SimilarMethods):
    def export(self, video: File | InLibrary, output: str | os.PathLike[str], *, timeout: float | None = None) -> Media:
        """Writes a video's fingerprint to a .clipmatch file, which every method takes in the video's place.

        The file appears whole or not at all. It holds small keyframes.
        """
        path = Path(output)
        if path.suffix.lower() != SUFFIX:  # so that a slip of the hand cannot overwrite a video
            raise InvalidInputError(f"The name of a fingerprint ends in {SUFFIX}, and {path} does not.", "SUFFIX")
        with replacing(path) as file:
            for response in self._ask("ExportFingerprint", ExportFingerprintRequest, ExportOptions(), video, timeout):
                file.seek(response.offset)  # a retry starts again from 0
                file.write(response.data)
            file.truncate()
        return convert.report(response.report).query

    def search_peers(
        self,
        clip: File | InLibrary,
        *,
        start: float = 0,
        end: float | None = None,
        ttl: int = DEFAULT_HOPS,
        timeout: float | None = None,
    ) -> PeerResults[HeldMatch]:
        """As `search`, in the server's own library and in those of the peers within `ttl` hops of it."""
        options = pb.AskPeersOptions(search=MatchOptions(query_range=convert.range_message(start, end)), ttl=_hops(ttl))
        return self._ask_peers(options, clip, timeout)

    def similar_at_peers(
        self,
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
        timeout: float | None = None,
    ) -> PeerResults[HeldLookAlike]:
        """As `similar`, by one descriptor, and with marks only on the server's own videos.

        Up to `community` peers that answered such a query well are asked, or if none is known or with `flood`, all
        within `ttl` hops. `auto` learns at the server from the peers' results; `agent` learns at the peers.
        """
        question = similar_options(query, by, top, whole, feedback, auto or agent, start, end)
        if len(question.by) > 1:
            raise InvalidInputError("Peers compare by one descriptor, as fused ranks cannot be merged.", "BAD_BY")
        if not 0 <= community <= MOST_RESULTS:
            raise InvalidInputError(f"A community has at most {MOST_RESULTS} peers.", "BAD_TOP")
        self._set_marks(question, like, unlike, timeout)
        options = pb.AskPeersOptions(similar=question, ttl=_hops(ttl), flood=flood, agent=agent, community=community)
        return self._ask_peers(options, None if isinstance(query, Profile) else query, timeout)

    def _ask_peers(
        self, options: pb.AskPeersOptions, query: File | InLibrary | None, timeout: float | None
    ) -> PeerResults[Any]:
        responses = self._ask("AskPeers", pb.AskPeersRequest, options, query, timeout)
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
