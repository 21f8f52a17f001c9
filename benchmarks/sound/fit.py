"""Fits the two models of matching by sound: python -m benchmarks.sound.fit WORK SPEECH SOURCE...

SPEECH is a folder of voice-overs. It edits queries from the sources, and looks for each in a small library or in one
with distractors. The models that are fitted on everything go into the package. Each fold of sources is judged by models
that have seen none of them, which are kept in WORK.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.sound.broadcasts import AIRINGS
from benchmarks.sound.corpus import Corpus, Relation
from benchmarks.sound.edits import Query, make_query, read, read_sources
from benchmarks.sound.memory import MemorySounds, window_of
from benchmarks.sound.songs import song
from benchmarks.verifier.fit import PACKAGE, Design, Table, fit, summary
from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.matching.align.sound import RowEvidence, agreeing_parts
from clipmatch_services.matching.model import Model
from clipmatch_services.matching.retrieve.sound import SoundCandidate
from clipmatch_services.matching.sound_pipeline import aligned
from clipmatch_services.matching.verify.refrains import Periodicity, Rivalry
from clipmatch_services.matching.verify.sound import MODEL_FILES, Agreement, measure

FOLDS, SONGS = 3, 18
AGREEMENT = (
    *("rhythm", "detail", "duration", "significance", "peak_margin", "worst_moments", "best_detail"),
    *("loop_margin", "rival_margin", "refrain_margin", "unique_agreement"),
)
DOUBTS = (
    *("best_misfit", "worst_misfit", "plain_misfit", "lesser_excess", "inner_edges"),
    *("rivals", "shared_period", "query_residual_period", "ref_residual_period"),
)
INPUTS = *Agreement._fields, *Periodicity._fields, *Rivalry._fields
BOUNDARIES = Design(RowEvidence._fields, PACKAGE / MODEL_FILES[0], 8, 1, 1.0, 80_000)
VERIFIER = Design(INPUTS, PACKAGE / MODEL_FILES[1], 12, 4, 3.0, 60_000, AGREEMENT, DOUBTS)
DISTRACTOR = -1  # the fold of what is made from all sources
STRANGERS_EVERY = 3  # other sources' places are many and easy, so only one query in so many keeps them
MAX_WEIGHTS = {
    Relation.COPY: np.inf,
    Relation.AIRING: AIRINGS,
    Relation.REPEAT: 2,
    Relation.IDENTICAL: 0,
    Relation.STRANGER: 5,
}
ABSENT_WEIGHT = 8  # where the library lacks a passage, its repeat would be the best result and not a further one
NOISY_AIRING_WEIGHT = 0.25  # other sound on both sides is rare in a copy, and usual in a refrain
REPITCHED_EFFECTS = "speed", "pitch"  # few people change the pitch of what is not a copy
NOISY_EFFECTS = "noise", "voice-over", "mixed", "room"

Search = tuple[Query, MemorySounds, list[SoundCandidate]]


def searches_of(corpus: Corpus, speech: np.ndarray, count: int, distractor_hours: float) -> Iterator[Search]:
    libraries = MemorySounds(corpus.tracks), MemorySounds(corpus.tracks, distractor_hours)
    rng = np.random.default_rng(0)
    for number in range(count):
        query, library = make_query(corpus.sources, speech, rng), libraries[number % 2]
        played = {piece.source for piece in query.pieces}
        found = library.similar_sounds(window_of(query.track))[0][: SOUND.max_rivals]
        keeps_strangers = not number % STRANGERS_EVERY
        yield query, library, [each for each in found if keeps_strangers or corpus.source_of(each.content.id) in played]


def boundary_table(searches: list[Search], corpus: Corpus, folds: dict[str, int]) -> Table:
    rows, labels, owners = [], [], []
    for query, library, candidates in searches:
        held = {piece.source for piece in query.pieces if piece.is_held}
        likely = [each for each in candidates if each.content.id in held]
        for content, whole, _ in aligned(window_of(query.track), likely, library):
            for piece in query.pieces:
                if corpus.is_on_its_place(piece, whole.line, content.id):
                    rows.append(np.transpose(whole.row_evidence()))
                    labels.append((whole.times >= piece.query.start) & (whole.times < piece.query.end))
                    owners.append(np.full((len(whole.times), 2), folds[piece.source]))
    truth = np.concatenate(labels).astype(float)
    return Table(np.concatenate(rows), truth, np.ones(len(truth)), np.concatenate(owners))


def importance(relation: Relation, effect: str, is_held: bool) -> float:
    if relation == Relation.REPEAT and not is_held and effect not in REPITCHED_EFFECTS:
        return ABSENT_WEIGHT
    return NOISY_AIRING_WEIGHT if relation == Relation.AIRING and effect in NOISY_EFFECTS else 1


def verifier_table(
    searches: list[Search], corpus: Corpus, folds: dict[str, int], boundaries: list[Model]
) -> tuple[Table, np.ndarray]:
    """Also gives each segment's relation to its query. The many segments of one query share a limited weight."""
    rows, relations = [], []
    for query, library, candidates in searches:
        found = []
        for content, whole, rivals in aligned(window_of(query.track), candidates, library):
            for part in agreeing_parts(whole, boundaries[folds[query.pieces[0].source]]):
                span = whole.query.span_of(part.rows)
                played = max(query.pieces, key=lambda each: each.query.overlap(span))
                owners = folds[played.source], folds.get(corpus.source_of(content.id), DISTRACTOR)
                inputs = list(measure(part, whole, rivals).by_name().values())
                relation = corpus.relation(played, span, part.line, content.id)
                found.append((inputs, relation, importance(relation, query.effect, played.is_held), owners))
        counts = Counter(relation for _, relation, _, _ in found)
        for inputs, relation, weight, owners in found:
            is_true = relation in (Relation.COPY, Relation.AIRING)
            rows.append((inputs, is_true, weight * min(1, MAX_WEIGHTS[relation] / counts[relation]), owners))
            relations.append(relation)
    return Table(*(np.array(column, float) for column in zip(*rows, strict=True))), np.array(relations)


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


def print_reliability(odds: np.ndarray, relations: np.ndarray) -> None:
    edges = [0, 0.5, SOUND.threshold, 0.99]
    bins = np.digitize(0.5 + 0.5 * np.tanh(odds / 2), edges) - 1
    for number, edge in enumerate(edges):
        counts = Counter(relations[bins == number].tolist())
        print(f"confidence from {edge}: " + ", ".join(f"{counts[each]} {each.name.lower()}" for each in Relation))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--queries", type=int, default=3000)
    parser.add_argument("--distractor-hours", type=float, default=100)
    parser.add_argument("--keep-boundaries", action="store_true", help="fit only the verifier")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    sources, speech = read_sources(args.sources), read(args.speech)
    folds = {name: number % FOLDS for number, name in enumerate(sorted(sources))}
    for number in range(SONGS):
        sources[f"song {number}"], folds[f"song {number}"] = song(number), number * FOLDS // SONGS
    (args.work / "sound-folds.json").write_text(json.dumps(folds))
    corpus = Corpus(sources, speech)
    searches = list(searches_of(corpus, speech, args.queries, args.distractor_hours))
    if args.keep_boundaries:
        boundaries = [Model.parse(BOUNDARIES.path.read_text())] * FOLDS
    else:
        boundaries, _ = validate(boundary_table(searches, corpus, folds), BOUNDARIES, args.work)
    table, relations = verifier_table(searches, corpus, folds, boundaries)
    print_reliability(validate(table, VERIFIER, args.work)[1], relations)


if __name__ == "__main__":
    main()
