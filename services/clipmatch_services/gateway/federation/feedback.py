"""Automatic feedback across peers. Each round adds one peer's best results; the modes differ in where it is learned."""

import secrets
from collections.abc import Sequence
from functools import partial

from clipmatch.v1 import peers_pb2 as pb
from clipmatch_services.gateway.federation.local_shard import TAUGHT_BY, Holdings
from clipmatch_services.gateway.federation.neighbours import FAILURES, Neighbours, add, problem, together, within


def lesson(agent: pb.Agent) -> pb.PeerLook:
    """What a round asks of a peer."""
    return pb.PeerLook(facet=agent.look.facet, top=TAUGHT_BY, whole=agent.look.whole, with_vectors=True)


def at_query_node(neighbours: Neighbours, holdings: Holdings, agent: pb.Agent, traffic: pb.Traffic) -> None:
    """Pulls each stop's results home, and learns here."""
    for stop in agent.stops:
        request = pb.AskRequest(id=secrets.token_bytes(16), look=lesson(agent))
        for news in together([partial(neighbours.ask, stop, request)], neighbours.settings.patience):
            add(traffic, news.traffic)
            if news.HasField("problem"):
                agent.problems.append(news.problem)
            elif news.HasField("answer"):
                try:
                    holdings.teach(agent, news.answer.results)
                except FAILURES as failure:
                    agent.problems.append(problem(stop, failure))


def as_agent(neighbours: Neighbours, holdings: Holdings, agent: pb.Agent, traffic: pb.Traffic) -> None:
    """Sends the agent out, and again whenever it comes back from a peer that knows none of its remaining stops."""
    while pass_on(neighbours, holdings, agent, (), neighbours.settings.patience, traffic):
        pass


def pass_on(
    neighbours: Neighbours,
    holdings: Holdings,
    agent: pb.Agent,
    route: Sequence[str],
    seconds: float,
    traffic: pb.Traffic,
) -> bool:
    """Sends the agent to the first of its stops that is a neighbour, if any is, and takes over what it learned."""
    stop = next((name for name in agent.stops if name in neighbours and name not in route), None)
    if stop is None:
        return False
    agent.stops.remove(stop)
    try:
        back = within(seconds).run(lambda: neighbours.send(stop, agent, route, traffic))
        # Only the examples are taken on trust: the query stays ours, and fitting it again checks their numbers.
        learned = pb.Agent(look=agent.look, examples=back.examples)
        holdings.teach(learned, ())
    except FAILURES as failure:
        agent.problems.append(problem(stop, failure))
        return True
    learned.stops.extend(name for name in agent.stops if name in back.stops)
    learned.problems.extend(back.problems)
    agent.CopyFrom(learned)
    return True
