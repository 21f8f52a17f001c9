"""Centralised, clustered and federated look-alike search on Corel-1000, over loopback.

    python -m benchmarks.federation COREL_FOLDER WORK_FOLDER

Twenty peers each collect one of the ten classes, and a fifth of the photographs lie with any peer at all. They form a
ring with chords. A further server, which holds nothing, asks: it floods three of them, and has tokens for all.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans2

import clipmatch
from benchmarks.federation_servers import Federation, behind
from benchmarks.similar.common import library_of, vectors_of
from clipmatch.looks import Profile
from clipmatch_services.hosting.host import Host

PEERS, CLUSTERS, TOP, TTL = 20, 10, 16, 4
FLOODS = 15  # each costs nearly the same number of messages
STRAYS = 0.2
SIZES = (1, 2, 4, 8)


def prepare(photos: Sequence[Path], location: Path, by: str) -> tuple[list[Profile], np.ndarray]:
    """Labels each photograph with its peer and its cluster. Returns their profiles and their nearest clusters."""
    random = np.random.default_rng(1)
    with library_of(photos, location) as library:
        profiles = [library.similar(clipmatch.InLibrary(str(photo)), by=by, top=1).profile for photo in photos]
        _, clusters = kmeans2(vectors_of(profiles), CLUSTERS, iter=50, minit="++", rng=random)
        collectors = random.permutation(PEERS).reshape(10, -1)
        held = {video.name: video.labels for video in library.videos()}
        for photo, cluster in zip(photos, clusters, strict=True):
            peer = random.choice(PEERS if random.random() < STRAYS else collectors[int(photo.name[0])])
            if held[str(photo)] != (labels := {"peer": f"p{peer}", "cluster": f"c{cluster}"}):
                library.update(photo, labels=labels)
    return profiles, clusters


def assemble(folder: Path, host: Host) -> Federation:
    peers = [f"p{number}" for number in range(PEERS)]
    federation = Federation(folder, behind(host), ["home", "central", *peers])
    federation.link((peers[at], peers[(at + step) % PEERS]) for at in range(PEERS) for step in (1, 5))
    federation.link(("home", peer) for peer in peers[::7])
    federation.link(combinations(["home", *peers], 2), flood=False)
    for peer in peers:
        federation.settings[peer]["share"] = {"collection": "default", "labels": {"peer": peer}}
    return federation


class Scoreboard:
    def __init__(self, photos: Sequence[Path], queries: Sequence[int]) -> None:
        self._photos, self.queries = photos, queries
        self.flooded: set[int] = set()
        self._central: dict[int, set[str]] = {}  # the answers of the first row

    def row(self, name: str, ask: Callable[[int], Sequence]) -> tuple[float, float]:
        """Prints and returns the precision in points, and the messages of a query."""
        with ThreadPoolExecutor(2) as pool:
            rows = list(pool.map(lambda query: self._measure(query, ask(query)), self.queries))
        precision, overlap, messages, floods, *sizes = np.mean(rows, axis=0)
        columns = precision, overlap, messages, 100 * floods, *(size / 1000 for size in sizes)
        print(f"{name:34}" + "".join(f"{value:12.1f}" for value in columns), flush=True)
        return precision, messages

    def _measure(self, query: int, results: Sequence) -> list[float]:
        own = self._photos[query].name
        others = [name for result in results if (name := Path(result.video).name) != own][:TOP]
        precision, report = 100 * sum(name[0] == own[0] for name in others) / TOP, results.report
        overlap = 100 * len(self._central.setdefault(query, set(others)).intersection(others)) / TOP
        if not hasattr(report, "traffic"):
            return [precision, overlap, 1, 0]
        if report.flooded:
            self.flooded.add(query)
        if report.problems:
            raise RuntimeError(report.notice)
        sizes = report.traffic.size_bytes, report.feedback_traffic.size_bytes, report.feedback_traffic.own_bytes
        return [precision, overlap, report.traffic.messages, report.flooded, *sizes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corel", type=Path)
    parser.add_argument("work", type=Path, help="keeps the library between runs")
    parser.add_argument("--by", default="neural")
    parser.add_argument("--earlier", type=int, default=100, help="queries that the community is learned from")
    parser.add_argument("--queries", type=int, default=100, help="other queries, which are measured")
    options = parser.parse_args()
    photos = sorted(options.corel.resolve().iterdir())
    profiles, clusters = prepare(photos, options.work / "corel", options.by)
    order = np.random.default_rng(2).permutation(len(photos)).tolist()
    board, earlier = Scoreboard(photos, order[: options.queries]), order[len(order) - options.earlier :]

    with Host(str((options.work / "corel").absolute()), None) as host, assemble(options.work, host) as federation:
        federation.start()
        central, home = federation.connect("central"), federation.connect("home", "empty")

        def alone(query: int, **how: object) -> Sequence:
            return central.similar(profiles[query], top=TOP + 1, **how)

        def together(query: int, **how: object) -> Sequence:
            return home.similar_at_peers(profiles[query], top=TOP + 1, ttl=TTL, **how)

        columns = "precision", "same as 1st", "messages", "flooded %", "kB", "feedback kB", "at home kB"
        print(f"Top {TOP} by {options.by}, without the query; means of {len(board.queries)} queries")
        print(f"{'':34}" + "".join(f"{column:>12}" for column in columns))
        best, _ = board.row("centralised", alone)
        board.row(
            "clustered, the nearest of ten",
            lambda query: alone(query, where=clipmatch.Filter(labels={"cluster": f"c{clusters[query]}"})),
        )
        for query in earlier:
            list(together(query))
        precision, messages = board.row("community", together)
        # A query that flooded is remembered, which would flatter it when it is asked again.
        board.queries = [query for query in board.queries if query not in board.flooded]
        print(f"The {len(board.queries)} of them that did not flood")
        board.row("centralised", alone)
        board.row("centralised, --auto", partial(alone, auto=True))
        for size in SIZES:
            board.row(f"community of up to {size}", partial(together, community=size))
        board.row("community, feedback at query node", partial(together, auto=True))
        board.row("community, feedback by agent", partial(together, agent=True))
        board.queries = board.queries[:FLOODS]
        print(f"The first {len(board.queries)} of those")
        _, flooding = board.row("flooding", partial(together, flood=True))
    passed = precision >= best - 2 and messages <= flooding / 3
    print(f"Community search: {precision - best:+.1f} points, {messages / flooding:.2f} of flooding's messages.")
    sys.exit(0 if passed else "Wanted: within 2 points of centralised, with at most a third of the messages.")


if __name__ == "__main__":
    main()
