"""Fits the two models of matching by sound: python -m benchmarks.sound.fit WORK SPEECH SOURCE...

SPEECH is a folder of voice-overs. It edits queries from the sources, and looks for each in a small library and in one
with distractors. The models that are fitted on everything go into the package. Each fold of sources is judged by models
that have seen none of them, which are kept in WORK.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.sound.edits import Piece, Query, held_part, make_query, read, read_sources, track_of
from benchmarks.sound.memory import MemorySounds, window_of
from benchmarks.sound.songs import song
from benchmarks.verifier.fit import PACKAGE, Design, Table, fit, summary
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.matching.align.sound import RowEvidence, SoundAlignment, agreeing_parts
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.sound import SoundCandidate, TimeMap
from clipmatch_services.matching.sound_pipeline import aligned
from clipmatch_services.matching.verify.sound import MODEL_FILES, SoundEvidence, measure

FOLDS = 3
BOUNDARIES = Design(RowEvidence._fields, PACKAGE / MODEL_FILES[0], 8, 1, 1.0, 80_000)
VERIFIER = Design(SoundEvidence._fields, PACKAGE / MODEL_FILES[1], 5, 3, 0.5, 60_000)
TOLERANCE = 0.15  # seconds, for a line to be the true one
DISTRACTOR = -1  # the fold of what is made from all sources

Search = tuple[Query, MemorySounds, list[SoundCandidate]]


def piece_on(line: TimeMap, name: str, query: Query) -> Piece | None:
    """The piece that a line lays on its true place."""
    for piece in query.pieces:
        if (
            piece.is_held
            and piece.source == name
            and abs(line.ref_span(piece.query).middle - piece.ref.middle) < TOLERANCE
        ):
            return piece
    return None


def alignments(search: Search, only_true: bool) -> Iterator[tuple[str, SoundAlignment]]:
    query, library, candidates = search
    if only_true:
        held = {piece.source for piece in query.pieces if piece.is_held}
        candidates = [each for each in candidates if each.content.id in held]
    return ((content.id, whole) for content, whole in aligned(window_of(query.track), candidates, library))


def boundary_table(searches: list[Search], folds: dict[str, int]) -> Table:
    rows, labels, owners = [], [], []
    for search in searches:
        for name, whole in alignments(search, only_true=True):
            if piece := piece_on(whole.line, name, search[0]):
                rows.append(np.transpose(whole.row_evidence()))
                labels.append((whole.times >= piece.query.start) & (whole.times < piece.query.end))
                owners.append(np.full((len(whole.times), 2), folds[name]))
    truth = np.concatenate(labels).astype(float)
    return Table(np.concatenate(rows), truth, np.ones(len(truth)), np.concatenate(owners))


def verifier_table(searches: list[Search], folds: dict[str, int], boundaries: list[Model]) -> tuple[Table, np.ndarray]:
    """Also says which segments are repeats within a source. A query's false segments weigh at most five."""
    rows, repeats = [], []
    for search in searches:
        query, found = search[0], []
        for name, whole in alignments(search, only_true=False):
            for part in agreeing_parts(whole, boundaries[folds[query.pieces[0].source]]):
                span, piece = whole.query.span_of(part.rows), piece_on(part.line, name, query)
                played = max(query.pieces, key=lambda each: each.query.overlap(span))
                owners = folds[played.source], folds.get(name, DISTRACTOR)
                repeats.append(piece is not played and name == played.source)
                found.append((measure(part, whole), piece is played, owners))
        false = sum(not label for _, label, _ in found)
        rows += [(row, label, 1 if label else min(1, 5 / false), owners) for row, label, owners in found]
    return Table(*(np.array(column, float) for column in zip(*rows, strict=True))), np.array(repeats)


def validate(table: Table, design: Design, work: Path) -> tuple[list[Model], np.ndarray]:
    """Writes the final model. Returns each fold's model, and the log odds that these give to the rows left out."""
    odds, models = np.zeros(len(table.rows)), []
    for fold in range(FOLDS):
        text = fit(table[(table.folds != fold).all(axis=1)], design)
        (work / f"{design.path.stem}-{fold}.json").write_text(text)
        models.append(Model.parse(text))
        held_out = table.folds[:, 0] == fold
        odds[held_out] = models[-1].log_odds(table.rows[held_out])
    print(f"{design.path.stem}, on sources left out: {summary(table, odds)}")
    design.path.write_text(fit(table, design))
    return models, odds


def print_reliability(table: Table, odds: np.ndarray, is_repeat: np.ndarray) -> None:
    edges = [0, 0.1, 0.3, 0.7, SOUND.threshold, 0.99]
    bins = np.digitize(0.5 + 0.5 * np.tanh(odds / 2), edges) - 1
    for number, edge in enumerate(edges):
        labels = table.labels[bins == number]
        repeats = np.count_nonzero(is_repeat[bins == number])
        print(
            f"confidence from {edge}: of {len(labels)}, {labels.sum():.0f} true and {repeats} elsewhere in the source"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--distractor-hours", type=float, default=100)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    sources, speech, rng = read_sources(args.sources), read(args.speech), np.random.default_rng(0)
    folds = {name: number % FOLDS for number, name in enumerate(sorted(sources))}
    for number in range(2 * FOLDS):
        sources[f"song {number}"], folds[f"song {number}"] = song(number), number // 2
    (args.work / "sound-folds.json").write_text(json.dumps(folds))
    tracks = {name: track_of(held_part(samples)) for name, samples in sources.items()}
    libraries = MemorySounds(tracks), MemorySounds(tracks, args.distractor_hours)
    searches = []
    for number in range(args.queries):
        query, library = make_query(sources, speech, rng), libraries[number % 2]
        searches.append((query, library, library.similar_sounds(window_of(query.track))[0][:16]))
    boundaries, _ = validate(boundary_table(searches, folds), BOUNDARIES, args.work)
    table, repeats = verifier_table(searches, folds, boundaries)
    print_reliability(table, validate(table, VERIFIER, args.work)[1], repeats)


if __name__ == "__main__":
    main()
