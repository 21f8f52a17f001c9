"""What the benchmarks share: libraries, vectors and the printing of rows."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import clipmatch
from clipmatch.looks import Profile
from clipmatch.v1 import looks_pb2


@contextmanager
def library_of(files: Iterable[Path], location: Path) -> Iterator[clipmatch.Library]:
    with clipmatch.open(location) as library:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(library.add, files))
        yield library


def vectors_of(queries: Sequence[Profile]) -> np.ndarray:
    packed = (looks_pb2.Profile.FromString(query.data).facets[0].looks[0].vector for query in queries)
    return np.array([np.frombuffer(vector, "<f2") for vector in packed], np.float64)


def heading(text: str, *columns: str) -> None:
    print(f"\n{text}\n{'':52}" + "".join(f"{column:>10}" for column in columns), flush=True)


def row(name: str, *shares: float) -> None:
    print(f"{name:52}" + "".join(f"{100 * share:10.1f}" for share in shares), flush=True)
