"""A user's query of the federation: the own library, then the community or a flood, and one ranked answer."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from clipmatch.errors import InvalidInputError
from clipmatch.looks import DEFAULT_TOP
from clipmatch.peers.records import DEFAULT_HOPS, MAX_HOPS
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1.match_pb2 import MATCH_BY_SOUND, MatchReport
from clipmatch.v1.media_pb2 import MEDIA_KIND_SOUND, Part, Upload
from clipmatch_services.gateway.federation import disclosure, feedback
from clipmatch_services.gateway.federation.community import Community, best, credit
from clipmatch_services.gateway.federation.local_shard import LocalShard
from clipmatch_services.gateway.federation.motion import moves
from clipmatch_services.gateway.federation.neighbours import PeerLinks, add, together
from clipmatch_services.gateway.federation.ranking import merged
from clipmatch_services.gateway.fingerprints import Fingerprints

MIN_COMMUNITY_SHARE = 0.75  # of a flood's results
_UNVERIFIABLE = (
    "Peers cannot verify a still or a clip that hardly moves, as its keyframes are not sent. "
    "Set send_keyframes in the peers file, or try `similar`."
)


@dataclass
class _Poll:
    """What has come back for one query."""

    name: str
    own: Sequence[pb.Held] = ()
    answers: dict[str, Sequence[pb.Held]] = field(default_factory=dict)
    problems: dict[str, pb.PeerProblem] = field(default_factory=dict)
    partial: set[str] = field(default_factory=set)  # the peers whose own answers are incomplete
    report: pb.PeerReport = field(default_factory=pb.PeerReport)

    def receive(self, responses: Iterable[pb.AskResponse]) -> None:
        for each in responses:
            add(self.report.traffic, each.traffic)
            if each.HasField("problem"):
                self.problems.setdefault(each.problem.peer, each.problem)
            elif each.HasField("answer") and each.answer.peer != self.name:
                self.answers.setdefault(each.answer.peer, each.answer.results)
                if each.answer.incomplete:
                    self.partial.add(each.answer.peer)

    def results(self) -> list[pb.Held]:
        return merged({self.name: self.own} | dict(sorted(self.answers.items())))

    def responses(self, own: MatchReport, top: int | None = None) -> Iterator[pb.AskPeersResponse]:
        yield from (pb.AskPeersResponse(held=held) for held in self.results()[:top])
        self.report.own.CopyFrom(own)
        self.report.answered.extend(sorted(self.answers))
        self.report.problems.extend(each for peer, each in sorted(self.problems.items()) if peer not in self.answers)
        self.report.own.incomplete.extend(
            f"The peer {each.peer} did not answer ({each.cause})." for each in self.report.problems
        )
        self.report.own.incomplete.extend(
            f"The peer {peer} gave an incomplete answer." for peer in sorted(self.partial)
        )
        yield pb.AskPeersResponse(report=self.report)


class QueryNode:
    def __init__(self, links: PeerLinks, shard: LocalShard, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self._links, self._shard, self._settings = links, shard, links.settings
        self._community = Community()

    def ask(self, options: pb.AskPeersOptions, upload: Iterable[Upload]) -> Iterator[pb.AskPeersResponse]:
        self._check(options)
        if options.HasField("search"):
            return self._search(options, self._fingerprints.for_matching(options.search, upload))
        return self._similar(options, upload)

    @staticmethod
    def _check(options: pb.AskPeersOptions) -> None:
        """Refuses what peers cannot be asked, and tells the question whose library it is put to."""
        if not (kind := options.WhichOneof("question")):
            raise InvalidInputError("The options must hold a question.", "PROTOCOL")
        question = getattr(options, kind)
        question.collection, question.query_video = options.collection, options.query_video
        if not 0 < _hops(options) <= MAX_HOPS or options.community < 0:
            raise InvalidInputError(f"A query may go 1 to {MAX_HOPS} hops, and to 1 or more of a community.", "BAD_TTL")
        if question.HasField("filter"):
            raise InvalidInputError(
                "Peers keep their paths, labels and dates to themselves, so give no filter.", "FILTER"
            )
        if options.similar.auto and (options.similar.liked or options.similar.unliked):
            raise InvalidInputError("With peers, give either marks or automatic feedback.", "BAD_FEEDBACK")

    def _search(self, options: pb.AskPeersOptions, parts: Iterable[Part]) -> Iterator[pb.AskPeersResponse]:
        """Any peer may have an occurrence, so the community is asked directly and the query is flooded too."""
        poll = _Poll(self._settings.name, report=pb.PeerReport(flooded=True))
        with self._fingerprints.scratch.spool() as (write, read):
            write(parts)
            needed = disclosure.sound_of(read()) if options.search.by == MATCH_BY_SOUND else read()
            shown = disclosure.of_query(needed, self._settings.send_keyframes)
            clip = pb.PeerClip(parts=shown, range=options.search.query_range, by=options.search.by)
            request = pb.AskRequest(ttl=_hops(options) - 1, clip=clip)
            responses = self._ask(
                [*self._known(self._community.for_clip(), options.community), *self._links.flooded], request
            )
            poll.own, report = self._shard.matches(options.search, read())
        poll.receive(responses)
        self._community.note_matches([peer for peer, found in poll.answers.items() if found and peer in self._links])
        has_picture = shown[0].header.kind != MEDIA_KIND_SOUND
        lacks_keyframes = has_picture and not self._settings.send_keyframes
        if poll.answers and lacks_keyframes and not (report.notice or moves(shown, request.clip.range)):
            report.notice = _UNVERIFIABLE
            report.incomplete.append(_UNVERIFIABLE)
        return poll.responses(report)

    def _similar(self, options: pb.AskPeersOptions, upload: Iterable[Upload]) -> Iterator[pb.AskPeersResponse]:
        own, top = options.similar, options.similar.top or DEFAULT_TOP
        auto, own.auto = own.auto, False
        found, report = self._shard.look_alikes(own, upload)
        poll = _Poll(self._settings.name, found)
        if len(own.profile.facets) > 1:
            raise InvalidInputError("Peers compare by one descriptor, as fused ranks cannot be merged.", "BAD_BY")
        look = pb.PeerLook(facet=own.profile.facets[0], top=top, whole=own.whole)
        if not look.facet.looks:
            return poll.responses(report)
        members = self._survey(poll, look, options)
        if auto:
            look = self._learn(poll, look, options)
            own.profile.facets[0].CopyFrom(look.facet)
            missing = list(poll.problems.keys() - poll.answers.keys())
            poll.answers.clear()  # scores under two networks cannot be compared
            if poll.report.flooded:
                responses = self._flood(look, options, but=missing)
            else:
                responses = self._ask(members, pb.AskRequest(look=look))
            poll.own, _ = self._shard.look_alikes(own)
            poll.receive(responses)
        return poll.responses(report, top)

    def _survey(self, poll: _Poll, look: pb.PeerLook, options: pb.AskPeersOptions) -> list[str]:
        """Asks the community, and floods if there is none or it falls short. Returns the community."""
        members = [] if options.flood else self._known(self._community.for_look(look.facet), options.community)
        poll.receive(self._ask(members, pb.AskRequest(look=look)))
        if not members or poll.problems or len(poll.results()) < look.top:
            poll.report.flooded = True
            poll.receive(self._flood(look, options, but=list(poll.problems)))
            self._remember(look, poll.results()[: look.top], partial=bool(poll.problems))
        return members

    def _learn(self, poll: _Poll, look: pb.PeerLook, options: pb.AskPeersOptions) -> pb.PeerLook:
        agent = pb.Agent(look=look, stops=self._known(best(credit(poll.results()[: look.top])), options.community))
        self._shard.learn(agent, poll.own)
        mode = feedback.as_agent if options.agent else feedback.at_query_node
        mode(self._links, self._shard, agent, poll.report.feedback_traffic)
        add(poll.report.traffic, poll.report.feedback_traffic)
        poll.receive(pb.AskResponse(problem=each) for each in agent.problems)
        return agent.look

    def _remember(self, look: pb.PeerLook, results: Sequence[pb.Held], partial: bool) -> None:
        """A community may stand in for a flood only if it held most of what the flood found."""
        at_hand = {self._settings.name, *self._known(best(credit(results)))}
        covered = sum(any(each.peer in at_hand for each in held.holders) for held in results)
        if results and covered >= MIN_COMMUNITY_SHARE * len(results):
            self._community.note_look_alikes(look.facet, results, partial)

    def _known(self, peers: Sequence[str], most: int = 0) -> list[str]:
        return [name for name in peers if name in self._links][: most or self._settings.community]

    def _flood(self, look: pb.PeerLook, options: pb.AskPeersOptions, but: Sequence[str]) -> Iterator[pb.AskResponse]:
        peers = [name for name in self._links.flooded if name not in but]
        return self._ask(peers, pb.AskRequest(ttl=_hops(options) - 1, look=look))

    def _ask(self, peers: Sequence[str], request: pb.AskRequest) -> Iterator[pb.AskResponse]:
        request.id = secrets.token_bytes(16)
        responders = [partial(self._links.ask, name, request) for name in dict.fromkeys(peers)]
        return together(responders, self._settings.patience)


def _hops(options: pb.AskPeersOptions) -> int:
    return options.ttl or DEFAULT_HOPS
