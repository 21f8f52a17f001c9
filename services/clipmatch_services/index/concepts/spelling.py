"""The vocabulary of a library, and the terms in it that are near an unknown one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

import numpy as np

from clipmatch.concepts.expression import Term
from clipmatch.concepts.words import SOURCES, WORDED, quoted, words
from clipmatch_services.common.vocabulary import built_in_terms
from clipmatch_services.index.concepts.finding import phrases_of
from clipmatch_services.index.concepts.lexicon import Key
from clipmatch_services.index.concepts.snapshot import ConceptFile, ConceptSnapshot

_SUGGESTIONS = 3
MIN_SIMILARITY = 0.65


def count_terms(snapshot: ConceptSnapshot, prefixes: Sequence[str]) -> tuple[Counter[str], Counter[str]]:
    """For each stored term that begins so, how many contents have it, and how many postings."""
    contents: Counter[str] = Counter()
    postings: Counter[str] = Counter()
    for file in snapshot.files:
        rows = np.concatenate([file.rows(Key(prefix, is_prefix=True)) for prefix in prefixes])
        codes = file.lexicon.codes[rows]
        in_contents = np.bincount(np.unique(file.owners(rows) << 32 | codes) & 0xFFFFFFFF)
        in_postings = np.bincount(codes, file.fragment.columns["count"][rows])
        for code in np.flatnonzero(in_contents).tolist():
            contents[file.lexicon.terms[code]] += int(in_contents[code])
            postings[file.lexicon.terms[code]] += int(in_postings[code])
    return contents, postings


def is_known(snapshot: ConceptSnapshot, term: Term) -> bool:
    return any(all(_has(snapshot, key) for key in phrase) for phrase in phrases_of(term))


def suggestions(snapshot: ConceptSnapshot, term: Term) -> list[str]:
    """As they are written in an expression."""
    sources = [term.source] if term.source else SOURCES
    parts = words(term.text)
    names = _names(snapshot, [source for source in sources if source not in WORDED], "")
    worded = [source for source in sources if source in WORDED]
    if len(parts) == 1:
        names |= _names(snapshot, worded, parts[0][0])
    elif parts and worded:
        mended = [_nearest(part, _names(snapshot, worded, part[0]))[:1] for part in parts]
        if all(mended):
            names.add(" ".join(word for [word] in mended))
    names.discard(term.text)
    padded = f" {term.text} "
    longer = sorted((name for name in names if padded in f" {name} "), key=lambda name: (len(name), name))
    nearest = list(dict.fromkeys(longer[:2] + _nearest(term.text, names)))[:_SUGGESTIONS]
    return [f"{term.source}:{quoted(name)}".removeprefix(":") for name in nearest]


def _has(snapshot: ConceptSnapshot, key: Key) -> bool:
    is_built_in = any(term.startswith(key.term) if key.is_prefix else term == key.term for term in built_in_terms())
    return is_built_in or any(len(file.rows(key)) for file in snapshot.files)


def _names(snapshot: ConceptSnapshot, sources: Sequence[str], initial: str) -> set[str]:
    prefixes = tuple(f"{source}:{initial}" for source in sources)
    terms = {term for file in snapshot.files for prefix in prefixes for term in _held(file, prefix)}
    terms.update(term for term in built_in_terms() if term.startswith(prefixes))
    return {term.partition(":")[2] for term in terms}


def _held(file: ConceptFile, prefix: str) -> Iterator[str]:
    """A removed video's rows may still be in the file, and its words must not show."""
    key = Key(prefix, is_prefix=True)
    is_all = file.is_wanted.all()
    codes = file.lexicon.codes_of(key) if is_all else np.unique(file.lexicon.codes[file.rows(key)]).tolist()
    return map(file.lexicon.terms.__getitem__, codes)


def _nearest(text: str, names: set[str]) -> list[str]:
    letters = sorted(text)
    alike = [name for name in names if abs(len(name) - len(text)) <= 1 + len(text) // 4]
    close = get_close_matches(text, alike, 10 * _SUGGESTIONS, MIN_SIMILARITY)
    return sorted(close, key=lambda name: sorted(name) != letters)  # swapped letters are the commonest slip
