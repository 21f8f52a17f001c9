"""Subtitles and annotations that come after the video. They join its rows, and so are backed up and removed with it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipmatch.concepts.words import folded, words
from clipmatch.errors import InvalidInputError
from clipmatch.v1.concepts_pb2 import Annotation
from clipmatch_services.index.catalogue.catalogue import Record
from clipmatch_services.index.catalogue.entries import MAX_NAME_BYTES
from clipmatch_services.index.concepts import editing
from clipmatch_services.index.concepts.lexicon import Key
from clipmatch_services.index.concepts.postings import LINES, Postings, subtitle
from clipmatch_services.index.concepts.snapshot import ConceptSnapshot
from clipmatch_services.index.descriptions import recognised
from clipmatch_services.index.storage.content_table import ContentTable, Fragment
from clipmatch_services.index.storage.table import rereading

MOMENT_SECONDS = 1.0
MAX_TAG_LENGTH = 200  # characters; a longer one is prose, and is found by its words alone

_NOT_ATTACHED = ["", *recognised.ATTACHMENTS.values()]  # these come from the file itself, and can be made again
_IS_CONCEPT = ~pc.starts_with(pc.field("term"), LINES)

_sizes: WeakKeyDictionary[Fragment, dict[int, dict[str, int]]] = WeakKeyDictionary()  # by ingest, and then by name


def attach(content: ContentTable, record: Record, name: str, annotations: Sequence[Annotation]) -> int:
    """Returns the number of terms that the name now holds."""
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES:
        raise InvalidInputError(f"An attachment needs a name of 1 to {MAX_NAME_BYTES} bytes.", "BAD_NAME")
    if name in _NOT_ATTACHED:
        raise InvalidInputError(f"The name {name} is kept for `clipmatch describe`. Choose another.", "BAD_NAME")
    duration = record.video.summary.duration
    rows = pa.Table.from_batches([_postings(annotations, duration).rows(name)])
    _store(content, record.ingest, duration, [name], rows)
    return len(rows.filter(_IS_CONCEPT))


def carry_over(content: ContentTable, source: int, target: int, duration: float) -> None:
    """Gives one ingest those attachments of another that it does not have."""
    if names := list(of_content(content, source).keys() - of_content(content, target).keys()):
        rows = editing.rows_of(content, source).filter(pc.field("attachment").isin(names))
        _store(content, target, duration, names, rows)


def of_content(content: ContentTable, ingest: int) -> Mapping[str, int]:
    """The number of terms in each attachment of one ingest. An add asks this for every file, so it is kept."""

    def read() -> Mapping[str, int]:
        if not ((row_map := content.row_map()) and (place := row_map.place(ingest))):
            return {}
        if (fragment := place[0]) not in _sizes:
            rows = content.table.read(fragment.file, ["ingest", "attachment", "term"])
            rows = rows.filter(~pc.field("attachment").isin(_NOT_ATTACHED) & _IS_CONCEPT)
            sizes: dict[int, dict[str, int]] = {}
            for row in rows.group_by(["ingest", "attachment"]).aggregate([([], "count_all")]).to_pylist():
                sizes.setdefault(row["ingest"], {})[row["attachment"]] = row["count_all"]
            _sizes[fragment] = sizes
        return _sizes[fragment].get(ingest, {})

    return rereading(read)


def attachments(snapshot: ConceptSnapshot) -> Iterator[tuple[str, str, int]]:
    """Each one's video, name and number of terms."""
    for file in snapshot.files:
        lexicon = file.lexicon
        sizes = np.diff(lexicon.runs, append=len(file.fragment))
        np.subtract.at(sizes, np.searchsorted(lexicon.runs, lexicon.rows(Key(LINES, is_prefix=True)), "right") - 1, 1)
        for owner, name, size in zip(file.owners(lexicon.runs), lexicon.attachments, sizes.tolist(), strict=True):
            if name not in _NOT_ATTACHED:
                yield from ((record.name, name, size) for record in snapshot.slots[file.first_slot + owner])


def _postings(annotations: Sequence[Annotation], duration: float) -> Postings:
    postings = Postings(duration)
    cues = []
    for number, each in enumerate(annotations, 1):
        if not 0 <= each.start <= each.end < math.inf:
            raise InvalidInputError(
                f"Annotation {number} must start at 0 or later, and not end before it starts.", "BAD_ANNOTATIONS"
            )
        start, end = each.start, each.end if each.end > each.start else each.start + MOMENT_SECONDS
        for tag in filter(None, dict.fromkeys(map(folded, each.tags))):
            if len(tag) <= MAX_TAG_LENGTH:
                postings.add(f"tag:{tag}", start, end)
            if " " in tag or len(tag) > MAX_TAG_LENGTH:
                postings.add_words("note", words(tag), start, end)
        postings.add_words("note", words(each.note), start, end)
        if each.said:
            cues.append(subtitle(start, end, each.said))
    postings.add_speech(cues)
    return postings


def _store(content: ContentTable, ingest: int, duration: float, names: list[Any], new: pa.Table) -> None:
    def edit(rows: pa.Table) -> pa.Table:
        return recognised.after_new_subtitles(rows, editing.replaced(rows, names, new), duration)

    editing.edit_rows(content, ingest, duration, edit)
