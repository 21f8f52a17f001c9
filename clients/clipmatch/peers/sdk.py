"""The SDK's fingerprint files and searches across peers."""

import os
import secrets
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any, TypeVar, cast

from clipmatch import convert, uploads
from clipmatch.errors import InvalidInputError
from clipmatch.looks import DEFAULT_TOP, MOST_RESULTS, Profile
from clipmatch.peers.records import DEFAULT_HOPS, MOST_HOPS, HeldLookAlike, HeldMatch, Holder, PeerReport, Traffic
from clipmatch.records import InLibrary, Media, Video
from clipmatch.results import Results
from clipmatch.rpc.connection import Connection
from clipmatch.similar import Marks, listed_marks, look_alike, profile_message
from clipmatch.uploads import File
from clipmatch.v1 import looks_pb2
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


class SharingMethods:
    """A part of `Library`."""

    _connection: Connection
    _collection: str
    _limit: Callable[[float | None], float | None]
    _pieces: Callable[[File | InLibrary], AbstractContextManager[uploads.Pieces]]
    _mark: Callable[..., looks_pb2.Mark]
    get: Callable[..., Video]

    def export(self, video: File | InLibrary, output: str | os.PathLike[str], *, timeout: float | None = None) -> Media:
        """Writes a video's fingerprint to a .clipmatch file, which every method takes in the video's place.

        The file appears whole or not at all. It holds small keyframes.
        """
        path = Path(output)
        if path.suffix.lower() != SUFFIX:  # so that a slip of the hand cannot overwrite a video
            raise InvalidInputError(f"The name of a fingerprint ends in {SUFFIX}, and {path} does not.", "SUFFIX")
        draft = path.with_name(f".{secrets.token_hex(8)}.part")
        try:
            with draft.open("xb") as file:
                for response in self._put(
                    "ExportFingerprint", ExportFingerprintRequest, ExportOptions(), video, timeout
                ):
                    file.seek(response.offset)  # a retry starts again from 0
                    file.write(response.data)
                file.truncate()
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise InvalidInputError(f"Cannot write {path}: {error.strerror}.", "UNWRITABLE") from None
        finally:
            if os.path.lexists(draft):
                draft.unlink()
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
        return PeerResults(_records(self._put("AskPeers", pb.AskPeersRequest, options, clip, timeout)))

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
        names = [by] if isinstance(by, str) else list(dict.fromkeys(by))
        if len(names) > 1:
            raise InvalidInputError("Peers compare by one descriptor, as fused ranks cannot be merged.", "BAD_BY")
        if not (1 <= top <= MOST_RESULTS and 0 <= community <= MOST_RESULTS):
            raise InvalidInputError(f"Ask for 1 to {MOST_RESULTS} results, and as many peers at most.", "BAD_TOP")
        question = looks_pb2.SimilarOptions(
            query_range=convert.range_message(start, end),
            profile=profile_message(query) if isinstance(query, Profile) else None,
            by=map(convert.text, names),
            top=top,
            whole=whole,
            liked=[self._mark(each, timeout) for each in listed_marks(like)],
            unliked=[self._mark(each, timeout) for each in listed_marks(unlike)],
            feedback=convert.text(feedback),
            auto=auto or agent,
        )
        options = pb.AskPeersOptions(similar=question, ttl=_hops(ttl), flood=flood, agent=agent, community=community)
        return PeerResults(_records(self._put("AskPeers", pb.AskPeersRequest, options, query, timeout)))

    def _put(
        self,
        method: str,
        request: Callable[..., object],
        options: Any,
        query: File | InLibrary | Profile,
        timeout: float | None,
    ) -> Iterator[Any]:
        options.collection = self._collection
        if isinstance(query, InLibrary):
            options.query_video = self.get(query.name, timeout=timeout).name
        with nullcontext(lambda: iter(())) if isinstance(query, Profile) else self._pieces(query) as pieces:
            responses = self._connection.stream(
                lambda stub: getattr(stub, method)(uploads.requests(request, options, pieces)), self._limit(timeout)
            )
            with closing(responses):
                yield from responses


def _hops(ttl: int) -> int:
    if not 1 <= ttl <= MOST_HOPS:
        raise InvalidInputError(f"A query may go 1 to {MOST_HOPS} hops.", "BAD_TTL")
    return ttl


def _records(responses: Iterable[pb.AskPeersResponse]) -> Generator[Any, None, None]:
    seen = set()  # a retry starts again from the first
    for response in responses:
        if response.HasField("report"):
            yield _report(response.report)
        elif (identity := response.held.SerializeToString(deterministic=True)) not in seen:
            seen.add(identity)
            yield _held(response.held)


def _held(held: pb.Held) -> HeldMatch | HeldLookAlike:
    holders = tuple(Holder(each.peer, each.video) for each in held.holders)
    if held.HasField("match"):
        return HeldMatch(**vars(convert.match(held.match)), holders=holders)
    return HeldLookAlike(**vars(look_alike(held.look_alike)), holders=holders)


def _report(message: pb.PeerReport) -> PeerReport:
    own, problems = convert.report(message.own), {each.peer: each.cause for each in message.problems}
    missing = ", ".join(f"{peer} ({cause})" for peer, cause in problems.items())
    notice = " ".join(filter(None, [own.notice, missing and f"warning: no answer from {missing}."]))
    costs = (
        Traffic(each.messages, each.size_bytes, each.own_bytes) for each in (message.traffic, message.feedback_traffic)
    )
    return PeerReport(own.query, notice, own.stages, tuple(message.answered), problems, message.flooded, *costs)
