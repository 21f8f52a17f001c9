"""Makes one list of the peers' answers."""

from collections.abc import Hashable, Mapping, Sequence

from clipmatch.v1.peers_pb2 import Held, Holder
from clipmatch_services.gateway.federation.disclosure import result_of

# The chapter's w_D and w_N. A second holder is worth as much as 0.056 of likeness, and all further ones as much again.
FEATURE_WEIGHT, OCCURRENCE_WEIGHT = 0.9, 0.1


def merged(answers: Mapping[str, Sequence[Held]]) -> list[Held]:
    """Best first, with each result once. The first peer's account of a result is the one that is kept."""
    results: list[Held] = []
    known: dict[Hashable, Held] = {}
    for peer, found in answers.items():
        for held in found:
            result = result_of(held)
            marks = filter(None, (result.video.header.content_hash, held.digest))
            keys = [(mark, round(result.start, 3), round(result.end, 3)) for mark in marks]
            first = next((known[key] for key in keys if key in known), None)
            if first is None:
                results.append(first := Held(**{held.WhichOneof("result") or "": result}))  # type: ignore[arg-type]
            first.holders.append(Holder(peer=peer, video=result.video.entry.name))
            known.update(dict.fromkeys(keys, first))
    for held in results:
        if held.HasField("look_alike"):
            held.look_alike.score = 1 - distance(held.look_alike.score, len({each.peer for each in held.holders}))
    return sorted(results, key=lambda held: -result_of(held).score)


def distance(likeness: float, holders: int) -> float:
    return FEATURE_WEIGHT * (1 - likeness) + OCCURRENCE_WEIGHT / holders
