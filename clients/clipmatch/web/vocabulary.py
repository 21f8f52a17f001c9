"""The concepts that are worth offering as a start for a search."""

from clipmatch.concepts.records import Concept
from clipmatch.concepts.words import SOURCES, WORDED
from clipmatch.library import Library

_MAX_OFFERED = 40  # from each source
_MAX_WEIGHED = 5000
_FUNCTION_WORD_SHARE = 0.5  # in running text, "the", "is" and their like in any language make up about half
_MIN_LETTERS = 4  # of a word in plain Latin letters


def offered_concepts(library: Library) -> dict[str, list[Concept]]:
    """By source, so that thousands of spoken words cannot crowd out the objects and tags."""
    offered = {}
    for source in SOURCES:
        concepts = library.concepts(source=source, limit=_MAX_WEIGHED if source in WORDED else _MAX_OFFERED)
        if chosen := (_content_words(concepts) if source in WORDED else concepts)[:_MAX_OFFERED]:
            offered[source] = chosen
    return offered


def _content_words(words: list[Concept]) -> list[Concept]:
    """Leaves out the commonest words and the shortest."""
    words = sorted(words, key=lambda word: -word.ranges)
    room, limit = _FUNCTION_WORD_SHARE * sum(word.ranges for word in words), 0
    for word in words:
        limit, room = word.ranges, room - word.ranges
        if room < 0:
            break
    return [
        word for word in words if word.ranges <= limit and (len(word.name) >= _MIN_LETTERS or not word.name.isascii())
    ]
