"""Recognised speech and text. Each is an attachment under a reserved name, so `find` reads it like any subtitles.

Besides its words and lines, it has one row that says how far which model has come, and whether from the file.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipmatch.concepts.words import words
from clipmatch.descriptions import SPEECH, TEXT
from clipmatch.errors import PreconditionError
from clipmatch.v1.description_services_pb2 import StoreLinesRequest
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch_services.index.concepts import editing, ranges
from clipmatch_services.index.concepts.lexicon import Key
from clipmatch_services.index.concepts.postings import LINES, POSTING, TICKS, Line, Postings, unpack_lines
from clipmatch_services.index.concepts.ranges import Ranges
from clipmatch_services.index.concepts.snapshot import ConceptSnapshot

ATTACHMENTS = {SPEECH: "describe:speech", TEXT: "describe:text"}
MAX_SUBTITLED_SHARE = 0.5  # of a recognised line, above which the subtitles take its place
_SUBTITLE_SLACK = TICKS // 2  # subtitles begin a little after the voice, and have gaps between them
_CHECKPOINT = "described:"
_OVERRULED = "overruled"  # the lines under subtitles are kept, in case those are removed


@dataclass(frozen=True)
class Checkpoint:
    revision: str = ""
    from_keyframes: bool = False
    finished: bool = False
    done: float = 0.0

    @classmethod
    def of_term(cls, term: str) -> Self:
        _, _, state, origin, revision = term.split(":", 4)
        return cls(revision, origin == "keyframes", state == "whole")

    def term(self, source: str) -> str:
        state, origin = "whole" if self.finished else "part", "keyframes" if self.from_keyframes else "file"
        return f"{_CHECKPOINT}{source}:{state}:{origin}:{self.revision}"

    def for_work(self, model: Model, from_keyframes: bool) -> "Checkpoint":
        """Where some work goes on. What was read from the file is never replaced by what the keyframes show."""
        is_better = bool(self.revision) and from_keyframes and not self.from_keyframes
        is_same = (self.revision, self.from_keyframes) == (model.revision, from_keyframes)
        return self if is_better or is_same else Checkpoint()


def checkpoints(snapshot: ConceptSnapshot, source: str) -> Iterator[tuple[int, Checkpoint]]:
    """By ingest, and without `done`, for which the rows would have to be read."""
    for file in snapshot.files:
        rows = file.rows(Key(f"{_CHECKPOINT}{source}:", is_prefix=True))
        codes = file.lexicon.codes[rows].tolist()
        parsed = {code: Checkpoint.of_term(file.lexicon.terms[code]) for code in set(codes)}
        yield from zip(file.fragment.ingests[file.owners(rows)].tolist(), map(parsed.__getitem__, codes), strict=True)


def checkpoint(rows: pa.Table, source: str) -> Checkpoint:
    for row in rows.filter(pc.starts_with(pc.field("term"), f"{_CHECKPOINT}{source}:")).to_pylist():
        done = int(np.frombuffer(row["postings"], POSTING)["end"][0]) / TICKS
        return replace(Checkpoint.of_term(row["term"]), done=done)
    return Checkpoint()


def subtitled(rows: pa.Table) -> Ranges:
    """In ticks."""
    said = rows.filter(pc.starts_with(pc.field("term"), "said:") & (pc.field("attachment") != ATTACHMENTS[SPEECH]))
    postings = np.frombuffer(b"".join(said["postings"].to_pylist()), POSTING)
    return ranges.union([Ranges(np.maximum(postings["start"] - _SUBTITLE_SLACK, 0), postings["end"] + _SUBTITLE_SLACK)])


def with_lines(rows: pa.Table, duration: float, request: StoreLinesRequest) -> pa.Table:
    source, start = request.model.source, request.range.start
    before = checkpoint(rows, source).for_work(request.model, request.from_keyframes)
    if before.finished or abs(before.done - min(start, duration)) > 1 / TICKS:
        raise PreconditionError("Another job has been describing this video. Run `describe` again.", "CHECKPOINT_MOVED")
    end = math.inf if request.finished else request.range.end
    kept = [line for line in _lines(rows, source) if not start <= line.start < end]
    lines = sorted([*kept, *(Line(each.start, each.end, each.text) for each in request.lines)])
    after = Checkpoint(request.model.revision, request.from_keyframes, request.finished, end)
    return _rebuilt(rows, duration, source, _joined(lines) if source == TEXT else lines, after)


def after_new_subtitles(before: pa.Table, rows: pa.Table, duration: float) -> pa.Table:
    """Subtitles win over recognised speech, whichever came first."""
    lines, reached = _lines(rows, SPEECH), checkpoint(rows, SPEECH)
    if not (lines or reached.revision):
        return rows
    if len(ranges.difference(subtitled(before), subtitled(rows))):  # what they covered may never have been listened to
        reached = Checkpoint()
    return _rebuilt(rows, duration, SPEECH, lines, reached)


def _lines(rows: pa.Table, source: str) -> list[Line]:
    own = rows.filter((pc.field("attachment") == ATTACHMENTS[source]) & pc.starts_with(pc.field("term"), LINES))
    return sorted(line for row in own.to_pylist() for line in unpack_lines(row["postings"], row["count"]))


def _rebuilt(rows: pa.Table, duration: float, source: str, lines: Sequence[Line], reached: Checkpoint) -> pa.Table:
    postings = Postings(duration)
    if source == SPEECH:
        cover = subtitled(rows)
        is_overruled = [_share(line, cover) > MAX_SUBTITLED_SHARE for line in lines]
        postings.add_speech(line for line, overruled in zip(lines, is_overruled, strict=True) if not overruled)
        for line in (line for line, overruled in zip(lines, is_overruled, strict=True) if overruled):
            postings.add_line(_OVERRULED, line)
    else:
        for line in lines:
            postings.add_words("written", words(line.text), line.start, line.end)
            postings.add_line("written", line)
    if reached.revision:
        postings.add(reached.term(source), 0, reached.done)
    name = ATTACHMENTS[source]
    return editing.replaced(rows, [name], pa.Table.from_batches([postings.rows(name)]))


def _share(line: Line, cover: Ranges) -> float:
    start, end = line.start * TICKS, line.end * TICKS
    return float((np.clip(cover.ends, start, end) - np.clip(cover.starts, start, end)).sum()) / max(end - start, 1)


def _joined(lines: Iterable[Line]) -> list[Line]:
    """Text that stays on the screen from one frame to the next is one line."""
    joined: list[Line] = []
    latest: dict[tuple[str, ...], int] = {}
    for line in lines:
        at = latest.get(key := tuple(words(line.text)))
        if at is not None and line.start <= joined[at].end + 1 / TICKS:
            joined[at] = joined[at]._replace(end=max(line.end, joined[at].end))
        else:
            latest[key] = len(joined)
            joined.append(line)
    return joined
