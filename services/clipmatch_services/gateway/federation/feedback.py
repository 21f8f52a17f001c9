"""Automatic feedback across peers. Each round adds one peer's best results; the modes differ in where it is learned."""

import secrets
from collections.abc import Sequence
from functools import partial

from clipmatch.v1 import peers_pb2 as pb
from clipmatch_services.common.vectors import FEEDBACK_RESULTS
from clipmatch_services.gateway.federation.local_shard import LocalShard
from clipmatch_services.gateway.federation.neighbours import FAILURES, PeerLinks, add, problem, together, within


def round_query(agent: pb.Agent) -> pb.PeerLook:
    """What a round asks of a peer."""
    return pb.PeerLook(facet=agent.look.facet, top=FEEDBACK_RESULTS, whole=agent.look.whole, with_vectors=True)


def at_query_node(links: PeerLinks, shard: LocalShard, agent: pb.Agent, traffic: pb.Traffic) -> None:
    """Pulls each stop's results home, and learns here."""
    for stop in agent.stops:
        request = pb.AskRequest(id=secrets.token_bytes(16), look=round_query(agent))
        for response in together([partial(links.ask, stop, request)], links.settings.patience):
            add(traffic, response.traffic)
            if response.HasField("problem"):
                agent.problems.append(response.problem)
            elif response.HasField("answer"):
                try:
                    shard.learn(agent, response.answer.results)
                except FAILURES as failure:
                    agent.problems.append(problem(stop, failure))


def as_agent(links: PeerLinks, shard: LocalShard, agent: pb.Agent, traffic: pb.Traffic) -> None:
    """Sends the agent out, and again whenever it comes back from a peer that knows none of its remaining stops."""
    while pass_on(links, shard, agent, (), links.settings.patience, traffic):
        pass


def pass_on(
    links: PeerLinks,
    shard: LocalShard,
    agent: pb.Agent,
    route: Sequence[str],
    seconds: float,
    traffic: pb.Traffic,
) -> bool:
    """Sends the agent to the first of its stops that is a neighbour, if any is, and takes over what it learned."""
    stop = next((name for name in agent.stops if name in links and name not in route), None)
    if stop is None:
        return False
    agent.stops.remove(stop)
    try:
        back = within(seconds).run(lambda: links.send(stop, agent, route, traffic))
        # Only the examples are taken on trust: the query stays ours, and fitting it again checks their numbers.
        learned = pb.Agent(look=agent.look, examples=back.examples)
        shard.learn(learned, ())
    except FAILURES as failure:
        agent.problems.append(problem(stop, failure))
        return True
    learned.stops.extend(name for name in agent.stops if name in back.stops)
    learned.problems.extend(back.problems)
    agent.CopyFrom(learned)
    return True
