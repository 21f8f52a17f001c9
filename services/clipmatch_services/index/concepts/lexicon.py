"""What is kept in memory of one file of concepts: which rows each term has."""

from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from clipmatch_services.index.storage.content_table import ContentTable, Fragment, RowMap

Rows = NDArray[np.int64]


class Key(NamedTuple):
    """A stored term, or the beginning of some."""

    term: str
    is_prefix: bool = False


class Lexicon:
    def __init__(self, content: ContentTable, fragment: Fragment) -> None:
        table = content.table.read(fragment.file, ("term", "attachment"))
        encoded = table["term"].combine_chunks().dictionary_encode()
        self.terms = cast(list[str], encoded.dictionary.to_numpy(zero_copy_only=False).tolist())
        self.codes = np.array(encoded.indices, np.min_scalar_type(len(self.terms)))
        names = table["attachment"].combine_chunks()
        is_first = np.append(True, pc.not_equal(names[1:], names[:-1]).to_numpy(zero_copy_only=False))
        is_first[fragment.bounds[:-1]] = True
        self.runs = np.flatnonzero(is_first)  # the first row of each attachment of each content
        self.attachments = cast(list[str], names.take(self.runs).to_pylist())
        self.kept: dict[Key, tuple[Rows, NDArray[np.void]]] = {}  # some rows of a term, and their postings
        self._code_of = dict(zip(self.terms, range(len(self.terms)), strict=True))

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.terms)

    def codes_of(self, key: Key) -> list[int]:
        if not key.is_prefix:
            return [self._code_of[key.term]] if key.term in self._code_of else []
        first, stop = (bisect_left(self._sorted, bound) for bound in (key.term, key.term + "\U0010ffff"))
        return [self._code_of[term] for term in self._sorted[first:stop]]

    def rows(self, key: Key) -> Rows:
        codes = self.codes_of(key)
        if not codes:
            return np.zeros(0, np.int64)
        return np.flatnonzero(self.codes == codes[0] if len(codes) == 1 else np.isin(self.codes, codes))


_loaded: WeakKeyDictionary[Fragment, Lexicon] = WeakKeyDictionary()


def lexicons(content: ContentTable, row_map: RowMap) -> list[tuple[Fragment, Lexicon]]:
    """In the row map's order. Only new files are read."""
    new = [fragment for fragment in row_map.fragments.values() if fragment not in _loaded]
    _loaded.update(zip(new, content.table.store.each(lambda fragment: Lexicon(content, fragment), new), strict=True))
    return [(fragment, _loaded[fragment]) for fragment in row_map.fragments.values()]
