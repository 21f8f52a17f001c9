"""Fits the matcher's two models to what `record` wrote: python -m benchmarks.verifier.fit WORK

It writes the models that are fitted on everything into the package, and into WORK one pair for each fold of films that
has not seen those films. The search depends a little on the models, so record and fit twice after a large change.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.verifier.record import KEYFRAME_FIELDS
from benchmarks.verifier.trials import FOLDS, fold_of
from clipmatch_services import matching
from clipmatch_services.matching.align.subsegments import BoundaryEvidence
from clipmatch_services.matching.evidence import Evidence
from clipmatch_services.matching.model import Model

PACKAGE = Path(matching.__file__).parent
SAMPLE, SAMPLE_ROWS = Path(__file__).parents[2] / "tests/matching/evidence.csv", 1500  # the tests check the model


@dataclass(frozen=True)
class Design:
    inputs: tuple[str, ...]
    path: Path
    units: int  # in each network
    networks: int  # from different starts; their log odds are averaged
    decay: float
    max_rows: int
    rising: tuple[str, ...] = ()  # inputs that may only raise the probability
    falling: tuple[str, ...] = ()  # and those that may only lower it


AGREEMENT = (
    *("motion", "significance", "peak_margin", "peak_sharpness", "spatial_support", "local_motion", "mean_removed"),
    *("local_mean_removed", "robust_motion", "robust_mean_removed", "best_cells", "worst_cells", "worst_frames"),
    "shared_cuts",
    *("adjoining", "rest_found", "nearby", "shared_detail", "contained_detail", "coarse_detail"),
)
DOUBTS = (
    *("unmatched", "retimed", "warped", "drifts", "rivals", "rival_margin", "descriptor_margin", "conflicting_detail"),
    *("motion_shortfall", "appearance_shortfall", "reframing"),
)
DESIGNS = {
    "boundaries": Design(
        BoundaryEvidence._fields,
        PACKAGE / "align/boundaries.json",
        8,
        3,
        0.3,
        80_000,
        ("motion", "appearance", "plain"),
        ("shortfall",),
    ),
    "verifier": Design(Evidence._fields, PACKAGE / "verify/verifier.json", 8, 4, 4.0, 60_000, AGREEMENT, DOUBTS),
}


@dataclass(frozen=True)
class Table:
    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    folds: np.ndarray  # of the query's film and of the reference's

    def __getitem__(self, chosen: np.ndarray) -> "Table":
        return Table(*(column[chosen] for column in vars(self).values()))

    def __add__(self, other: "Table") -> "Table":
        return Table(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def load(records: list[dict], name: str) -> Table:
    labels, weights, films, others, rows, _ = zip(
        *(row for each in records for row in each["tables"][name]), strict=True
    )
    folds = np.array([list(map(fold_of, side)) for side in (films, others)]).T
    return Table(np.array(rows), np.array(labels, float), np.array(weights, float), folds)


def augmented(table: Table, rng: np.random.Generator) -> Table:
    """Adds what the trials lack: segments whose keyframes were not compared, and segments among others."""
    column = Evidence._fields.index
    # The trials' copies are whole, so a true segment that leaves much out is a fragment of a failed alignment.
    table = table[(table.labels == 0) | (table.rows[:, column("unmatched")] < 0.15)]
    # The trials change the speed far more often than people do, and each such freedom lets more look-alikes fit.
    table.weights[:] /= 2 ** (table.labels * table.rows[:, [column("retimed"), column("warped")]].sum(axis=1))
    bare = table[table.rows[:, column("has_keyframes")] > 0]
    bare.rows[:, list(map(column, KEYFRAME_FIELDS))] = 0
    table += bare
    # An advert airs many times, and some airings are better copies than others.
    repeated = table[(table.labels > 0) & (rng.random(len(table.labels)) < 0.15)]
    repeated.rows[:, column("rivals")] = np.log1p(rng.integers(1, 30, len(repeated.rows)))
    repeated.rows[:, column("rival_margin")] = rng.exponential(0.15, len(repeated.rows))
    # Some videos hold only a part of the query, as when episodes share an intro.
    partial = table[
        (table.labels > 0) & (table.rows[:, column("rest_found")] == 0) & (rng.random(len(table.labels)) < 0.05)
    ]
    partial.rows[:, column("unmatched")] = rng.uniform(0.1, 0.8, len(partial.rows))
    # Any footage at all may lie beside a true segment, as in a montage.
    beside = table[(table.labels == 0) & (rng.random(len(table.labels)) < 0.1)]
    beside.rows[:, [column("adjoining"), column("nearby")]] = np.array([[1, 1], [1, 0], [0, 1]])[
        rng.integers(3, size=len(beside.rows))
    ]
    # The trials' montages have one edit throughout, but an editor may reframe a single shot.
    reframed = table[
        (table.labels > 0) & (table.rows[:, column("rest_found")] > 0) & (rng.random(len(table.labels)) < 0.1)
    ]
    reframed.rows[:, column("reframing")] = np.log1p(rng.uniform(0.5, 6, len(reframed.rows)))
    return table + repeated + partial + beside + reframed


def with_replaced_shots(table: Table, rng: np.random.Generator) -> Table:
    """The trials seldom put other footage between two true shots, as an edition of an advert does."""
    column = BoundaryEvidence._fields.index
    replaced = table[(table.labels == 0) & (table.weights == 1) & (rng.random(len(table.labels)) < 0.1)]
    replaced.rows[:, [column("is_between"), column("beside")]] = replaced.rows[:, [column("line_appearance")]]
    return table + replaced[replaced.rows[:, column("duration")] > np.log(10)]  # briefer ones are mostly transitions


def fit(table: Table, design: Design) -> str:
    """Minimises the log loss under weight decay, and returns the model as JSON."""
    table = table[np.random.default_rng(0).permutation(len(table.rows))[: design.max_rows]]
    low, high = np.quantile(table.rows, [0.001, 0.999], axis=0)
    values = table.rows.clip(low, high)
    mean, scale = values.mean(axis=0), np.maximum(values.std(axis=0), 0.25)
    inputs = np.column_stack([(values - mean) / scale, np.ones(len(values))]).astype(np.float32)
    labels, weights, width = table.labels.astype(np.float32), table.weights.astype(np.float32), inputs.shape[1]

    def split(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first layer, whose last column is the linear part, and the weights of the hidden units."""
        return parameters[design.units :].reshape(width, -1), parameters[: design.units]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        first, output = split(parameters.astype(np.float32))
        sums = inputs @ first
        units = np.tanh(sums[:, :-1])
        odds = units @ output + sums[:, -1]
        errors = weights * (expit(odds) - labels)
        slopes = np.column_stack([(1 - units * units) * output, np.ones(len(odds), np.float32)]) * errors[:, None]
        gradient = np.concatenate([errors @ units, (inputs.T @ slopes).ravel()])
        total = float(weights.astype(float) @ (np.logaddexp(0, odds) - labels * odds))
        return total + design.decay * parameters @ parameters / 2, gradient + design.decay * parameters

    # With positive output weights, the sign of an input's weights is the direction in which it moves the result.
    limits = [
        (0, None) if name in design.rising else (None, 0 if name in design.falling else None) for name in design.inputs
    ]
    bounds = [(0, None)] * design.units + [limit for limit in [*limits, (None, None)] for _ in range(design.units + 1)]
    networks = []
    for seed in range(design.networks):
        start = np.random.default_rng(seed).normal(0, 0.2, design.units + width * (design.units + 1))
        start[: design.units] = 0.5
        networks.append(split(minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 150}).x))
    linear = np.mean([first[:, -1:] for first, _ in networks], axis=0)
    first = np.hstack([*(first[:, :-1] for first, _ in networks), linear])
    slopes, biases = first[:-1] / scale[:, None], first[-1] - (mean / scale) @ first[:-1]
    output = np.concatenate([output for _, output in networks]) / design.networks
    arrays = {"low": low, "high": high, "linear": slopes[:, -1], "hidden": slopes[:, :-1], "hidden_bias": biases[:-1]}
    fields = {name: array.round(5).tolist() for name, array in (arrays | {"output": output}).items()}
    return json.dumps({"inputs": design.inputs, "bias": round(biases[-1], 5), **fields}) + "\n"


def summary(table: Table, odds: np.ndarray) -> str:
    losses = np.logaddexp(0, odds) - table.labels * odds
    missed, false = (np.count_nonzero(((odds > 0) != label) & (table.labels == label)) for label in (1, 0))
    counts = f"{len(odds)} rows, {table.labels.sum():.0f} true; at even odds {missed} missed and {false} false"
    return f"{counts}; log loss {np.average(losses, weights=table.weights):.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=DESIGNS)
    parser.add_argument("--folds-only", action="store_true", help="leave the package's models as they are")
    args = parser.parse_args()
    records = [json.loads(path.read_text()) for path in sorted(args.work.glob("*.fit.json"))]
    for name, design in DESIGNS.items():
        if args.only not in (None, name):
            continue
        table = load(records, name)
        training = (augmented if name == "verifier" else with_replaced_shots)(table, np.random.default_rng(0))
        odds = np.zeros(len(table.rows))
        for fold in range(len(FOLDS)):
            text = fit(training[(training.folds != fold).all(axis=1)], design)
            (args.work / f"{name}-{fold}.json").write_text(text)
            held_out = table.folds[:, 0] == fold
            odds[held_out] = Model.parse(text).log_odds(table.rows[held_out])
        print(f"{name}, on films left out: {summary(table, odds)}")
        if args.folds_only:
            continue
        design.path.write_text(fit(training, design))
        if name == "verifier":
            sample = table[np.random.default_rng(0).permutation(len(table.rows))[:SAMPLE_ROWS]]
            rows, header = np.column_stack([sample.labels, sample.rows.round(2)]), ",".join(["same", *design.inputs])
            np.savetxt(SAMPLE, rows, "%g", ",", header=header, comments="")


if __name__ == "__main__":
    main()
