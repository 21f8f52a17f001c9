"""A user's query of the federation: the own library, then the community or a flood, and one ranked answer."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from clipmatch.errors import InvalidInputError
from clipmatch.looks import DEFAULT_TOP
from clipmatch.peers.records import DEFAULT_HOPS, MOST_HOPS
from clipmatch.v1 import peers_pb2 as pb
from clipmatch.v1.match_pb2 import MatchReport
from clipmatch.v1.media_pb2 import MEDIA_KIND_IMAGE, Part, Upload
from clipmatch_services.gateway.federation import disclosure, feedback
from clipmatch_services.gateway.federation.community import Community, best, credit
from clipmatch_services.gateway.federation.local_shard import Holdings
from clipmatch_services.gateway.federation.neighbours import Neighbours, add, together
from clipmatch_services.gateway.federation.ranking import merged
from clipmatch_services.gateway.spool import spool

_LEAST_COVER = 0.75


@dataclass
class _Poll:
    """What has come back for one query."""

    name: str
    own: Sequence[pb.Held] = ()
    answers: dict[str, Sequence[pb.Held]] = field(default_factory=dict)
    problems: dict[str, pb.PeerProblem] = field(default_factory=dict)
    report: pb.PeerReport = field(default_factory=pb.PeerReport)

    def hear(self, news: Iterable[pb.AskResponse]) -> None:
        for each in news:
            add(self.report.traffic, each.traffic)
            if each.HasField("problem"):
                self.problems.setdefault(each.problem.peer, each.problem)
            elif each.HasField("answer") and each.answer.peer != self.name:
                self.answers.setdefault(each.answer.peer, each.answer.results)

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
        yield pb.AskPeersResponse(report=self.report)


class QueryNode:
    def __init__(self, neighbours: Neighbours, holdings: Holdings) -> None:
        self._neighbours, self._holdings, self._settings = neighbours, holdings, neighbours.settings
        self._community = Community()

    @staticmethod
    def check(options: pb.AskPeersOptions) -> None:
        """Refuses what peers cannot be asked, and tells the question whose library it is put to."""
        if not (kind := options.WhichOneof("question")):
            raise InvalidInputError("The options must hold a question.", "PROTOCOL")
        question = getattr(options, kind)
        question.collection, question.query_video = options.collection, options.query_video
        if not 0 < _hops(options) <= MOST_HOPS or options.community < 0:
            raise InvalidInputError(
                f"A query may go 1 to {MOST_HOPS} hops, and to 1 or more of a community.", "BAD_TTL"
            )
        if question.HasField("filter"):
            raise InvalidInputError(
                "Peers keep their paths, labels and dates to themselves, so give no filter.", "FILTER"
            )
        if options.similar.auto and (options.similar.liked or options.similar.unliked):
            raise InvalidInputError("With peers, give either marks or automatic feedback.", "BAD_FEEDBACK")

    def search(self, options: pb.AskPeersOptions, parts: Iterable[Part]) -> Iterator[pb.AskPeersResponse]:
        """Any peer may have an occurrence, so the community is asked directly and the query is flooded too."""
        poll = _Poll(self._settings.name, report=pb.PeerReport(flooded=True))
        with spool() as (write, read):
            write(parts)
            shown = disclosure.of_query(read(), self._settings.send_keyframes)
            request = pb.AskRequest(
                ttl=_hops(options) - 1, clip=pb.PeerClip(parts=shown, range=options.search.query_range)
            )
            news = self._ask(
                [*self._known(self._community.for_clip(), options.community), *self._neighbours.flooded], request
            )
            poll.own, report = self._holdings.matches(options.search, read())
        poll.hear(news)
        self._community.note_matches(
            [peer for peer, found in poll.answers.items() if found and peer in self._neighbours]
        )
        if report.query_header.kind == MEDIA_KIND_IMAGE and not self._settings.send_keyframes:
            report.notice = report.notice or "peers prove a still by its picture, which was not sent; try `similar`."
        return poll.responses(report)

    def similar(self, options: pb.AskPeersOptions, upload: Iterable[Upload]) -> Iterator[pb.AskPeersResponse]:
        own, top = options.similar, options.similar.top or DEFAULT_TOP
        auto, own.auto = own.auto, False
        found, report = self._holdings.look_alikes(own, upload)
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
                news = self._flood(look, options, but=missing)
            else:
                news = self._ask(members, pb.AskRequest(look=look))
            poll.own, _ = self._holdings.look_alikes(own)
            poll.hear(news)
        return poll.responses(report, top)

    def _survey(self, poll: _Poll, look: pb.PeerLook, options: pb.AskPeersOptions) -> list[str]:
        """Asks the community, and floods if there is none or it falls short. Returns the community."""
        members = [] if options.flood else self._known(self._community.for_look(look.facet), options.community)
        poll.hear(self._ask(members, pb.AskRequest(look=look)))
        if not members or poll.problems or len(poll.results()) < look.top:
            poll.report.flooded = True
            poll.hear(self._flood(look, options, but=list(poll.problems)))
            self._remember(look, poll.results()[: look.top], partial=bool(poll.problems))
        return members

    def _learn(self, poll: _Poll, look: pb.PeerLook, options: pb.AskPeersOptions) -> pb.PeerLook:
        agent = pb.Agent(look=look, stops=self._known(best(credit(poll.results()[: look.top])), options.community))
        self._holdings.teach(agent, poll.own)
        mode = feedback.as_agent if options.agent else feedback.at_query_node
        mode(self._neighbours, self._holdings, agent, poll.report.feedback_traffic)
        add(poll.report.traffic, poll.report.feedback_traffic)
        poll.hear(pb.AskResponse(problem=each) for each in agent.problems)
        return agent.look

    def _remember(self, look: pb.PeerLook, results: Sequence[pb.Held], partial: bool) -> None:
        """A community may stand in for a flood only if it held most of what the flood found."""
        at_hand = {self._settings.name, *self._known(best(credit(results)))}
        covered = sum(any(each.peer in at_hand for each in held.holders) for held in results)
        if results and covered >= _LEAST_COVER * len(results):
            self._community.note_look_alikes(look.facet, results, partial)

    def _known(self, peers: Sequence[str], most: int = 0) -> list[str]:
        return [name for name in peers if name in self._neighbours][: most or self._settings.community]

    def _flood(self, look: pb.PeerLook, options: pb.AskPeersOptions, but: Sequence[str]) -> Iterator[pb.AskResponse]:
        peers = [name for name in self._neighbours.flooded if name not in but]
        return self._ask(peers, pb.AskRequest(ttl=_hops(options) - 1, look=look))

    def _ask(self, peers: Sequence[str], request: pb.AskRequest) -> Iterator[pb.AskResponse]:
        request.id = secrets.token_bytes(16)
        sources = [partial(self._neighbours.ask, name, request) for name in dict.fromkeys(peers)]
        return together(sources, self._settings.patience)


def _hops(options: pb.AskPeersOptions) -> int:
    return options.ttl or DEFAULT_HOPS
