"""Which peers answered well, and to what. It is kept in memory, and only ever learned from a flood."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clipmatch.v1.looks_pb2 import Facet
from clipmatch.v1.peers_pb2 import Held
from clipmatch_services.common.vectors import Vector, unit, unpack

_REMEMBERED = 2000  # queries
_LIFE_SECONDS = 24 * 3600  # libraries grow, so every topic is flooded afresh now and then
_PARTIAL_LIFE_SECONDS = 300  # of what was learned while a peer was missing
_CONSULTED = 3  # of the nearest earlier queries


@dataclass(frozen=True)
class _Memory:
    by: tuple[str, int]
    topic: Vector
    credit: Counter[str]
    until: float


class Community:
    def __init__(self) -> None:
        self._memories: deque[_Memory] = deque(maxlen=_REMEMBERED)
        self._finders: Counter[str] = Counter()
        self._lock = threading.Lock()

    def note_look_alikes(self, facet: Facet, results: Sequence[Held], partial: bool) -> None:
        until = time.time() + (_PARTIAL_LIFE_SECONDS if partial else _LIFE_SECONDS)
        with self._lock:
            self._memories.append(_Memory((facet.by, facet.kind.version), _topic(facet), credit(results), until))

    def for_look(self, facet: Facet) -> list[str]:
        """The peers that held the results of queries like this one, best first. None for a new topic."""
        now, by = time.time(), (facet.by, facet.kind.version)
        with self._lock:
            memories = [each for each in self._memories if each.by == by and each.until > now]
        if not memories:
            return []
        distances = np.linalg.norm(np.array([each.topic for each in memories]) - _topic(facet), axis=1)
        near = (at for at in np.argsort(distances)[:_CONSULTED] if distances[at] <= facet.kind.reach)
        return best(sum((memories[at].credit for at in near), Counter()))

    def note_matches(self, peers: Sequence[str]) -> None:
        with self._lock:
            self._finders.update(peers)

    def for_clip(self) -> list[str]:
        """The peers that have had occurrences most often."""
        with self._lock:
            return best(self._finders)


def credit(results: Sequence[Held]) -> Counter[str]:
    return Counter(holder.peer for held in results for holder in held.holders)


def best(credit: Counter[str]) -> list[str]:
    return [peer for peer, _ in credit.most_common()]


def _topic(facet: Facet) -> Vector:
    return unit(unpack(b"".join(look.vector for look in facet.looks), facet.kind.dimensions).mean(axis=0))
