"""Lance's approximate index over a column of unit vectors: inverted lists of two-bit RaBitQ codes."""

import math
from typing import Any, NamedTuple

import lance
import numpy as np
from lance.optimize import OptimizeIndices
from numpy.typing import NDArray

from clipmatch_services.index.storage.table import Table

_BITS = 2  # about 85 bytes a vector, and cosines within about 0.02
LIST_ROWS = 4096  # when trained; the lists are trained again once they have doubled
_TRAINING: dict[str, Any] = {"sample_rate": 64, "max_iters": 10}
# A call costs about the same however many vectors it has, so a short clip, which has few, is searched more widely.
PROBES_A_CALL = 2048
MIN_PROBES = 16
FULL_EFFORT_ROWS = 11_000_000  # 1,000 hours, on which the number of probes was chosen
MIN_EFFORT = 0.5

Vectors = NDArray[np.float32]


class Hits(NamedTuple):
    query: NDArray[np.int64]
    address: NDArray[np.int64]  # as in a RowMap
    cosine: NDArray[np.float32]

    def at(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Hits":
        return Hits(self.query[chosen], self.address[chosen], self.cosine[chosen])


def effort_of_shard(rows: int) -> float:
    """The share of the probes for one of several collections. With all, dividing a library would multiply its cost.

    Fewer lists are coarser, so a collection gets more than its proportion: a quarter of the rows gets half the probes.
    """
    return min(max(math.sqrt(rows / FULL_EFFORT_ROWS), MIN_EFFORT), 1)


def probe(
    dataset: lance.LanceDataset,
    column: str,
    queries: Vectors,
    count: int,
    min_cosine: float,
    probes: int,
    effort: float = 1,
) -> Hits:
    """Searches the indexed rows alone. The queries share `probes` lists between them."""
    nearest = {
        "column": column,
        "q": queries,
        "k": count,
        "nprobes": round(effort * max(probes // len(queries), MIN_PROBES)),
        "distance_range": (None, 1 - min_cosine),
    }
    found = dataset.to_table(columns=["_distance"], with_row_id=True, nearest=nearest, fast_search=True)
    return Hits(
        found["query_index"].to_numpy().astype(np.int64),
        found["_rowid"].to_numpy().astype(np.int64),
        np.minimum(1 - found["_distance"].to_numpy(), 1),
    )


def update(table: Table, column: str) -> None:
    """Brings every row into the index. Writers wait only for the commit."""
    dataset = table.own_handle()
    name, lists = f"{column}_index", max(dataset.count_rows() // LIST_ROWS, 1)
    if dataset.describe_indices() and lists < 2 * dataset.stats.index_stats(name)["indices"][0]["num_partitions"]:
        plan = OptimizeIndices.plan(dataset, {"num_indices_to_merge": 1})
        built = [task.execute(dataset) for task in plan.tasks]
        merged = [merge.execute(dataset, built) for merge in plan.merges]
        table.commit_index(lambda latest: OptimizeIndices.commit(latest, merged))
    else:
        segment = dataset.create_index_uncommitted(
            column,
            "IVF_RQ",
            name,
            metric="dot",
            replace=True,
            num_partitions=lists,
            num_bits=_BITS,
            fragment_ids=[fragment.fragment_id for fragment in dataset.get_fragments()],
            **_TRAINING,
        )
        table.commit_index(lambda latest: latest.commit_existing_index_segments(name, column, [segment]))
