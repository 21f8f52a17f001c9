"""python -m benchmarks.describe.fit FOOTAGE WORK

Fits the scores and the threshold of `seen:` on the development sets, and writes them into the features service. Of the
strengths of whitening, it keeps the pair with the best recall at the precision wanted. Each set counts the same.
"""

import sys
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from benchmarks.describe.common import LABELS, described, films, other_films, shows, stored_pictures
from clipmatch.descriptions import DEFAULT_MODELS, PICTURES
from clipmatch_services.common.vectors import unit
from clipmatch_services.common.vocabulary import object_classes
from clipmatch_services.features.describe import calibration
from clipmatch_services.features.describe.downloads import ModelFiles
from clipmatch_services.features.describe.pictures import PictureModel

PRECISION = 0.95  # of the labelled stretches, to leave a margin above 0.9 for other descriptions
STRENGTHS = (0, 10, 20, 40, 80)
AXES = 64  # the others vary too little to matter


class DevelopmentSet(NamedTuple):
    texts: np.ndarray
    pictures: np.ndarray
    mean_picture: np.ndarray  # for all pictures, or one for each
    truth: np.ndarray  # a row for each description


def main(footage: Path, work: Path) -> None:
    files = ModelFiles(None)
    model = PictureModel(files.fetch(files.resolve(PICTURES, DEFAULT_MODELS[PICTURES])), threads=1)
    common = _embedded(model, Path(__file__).with_name("common_descriptions.txt").read_text().splitlines(), work)
    objects = _embedded(model, [f"a {term.removeprefix('object:')}" for term in object_classes()], work)
    photos = [_pictures(sorted((footage / name).iterdir()), work / name)[1] for name in ("corel", "actions")]
    mean_picture, sets = _development_sets(model, footage, work, np.mean([each.mean(axis=0) for each in photos], 0))
    mean_description = common.mean(axis=0)
    of_texts = _covariance([unit(each - mean_description) for each in (common, objects)])
    of_pictures = _covariance([each - each.mean(axis=0) for each in photos])

    scale, bias = model.scale_and_bias()
    min_logit, recall = _threshold([scale * each.texts @ each.pictures.T + bias for each in sets], sets)
    print(f"the model's own log-odds: threshold {min_logit:.3f}, recall {recall:.3f}")
    fits = []
    for for_texts, for_pictures in product(STRENGTHS, repeat=2):
        axes = _whitening_axes(for_texts * of_texts + for_pictures * of_pictures)
        fit = calibration.Calibration(model.probe, mean_description, mean_picture, axes, 0, 0, 0, min_logit)
        min_score, recall = _threshold(_scores(fit, sets, for_ranking=False), sets)
        print(f"whitening {for_texts} and {for_pictures}: threshold {min_score:.3f}, recall {recall:.3f}")
        fits.append((recall, replace(fit, min_score=min_score)))
    _, best = max(fits, key=lambda each: each[0])
    ranking = _scores(best, sets, for_ranking=True)
    even_odds, _ = _threshold(ranking, sets)
    best = replace(best, ranking_min_score=even_odds, ranking_slope=_slope(ranking, even_odds, sets))
    np.savez(Path(calibration.__file__).with_name(calibration.FILE_NAME), **asdict(best))
    print(f"kept: threshold {best.min_score:.3f}; for ranking {even_odds:.3f}, slope {best.ranking_slope:.1f}")


def _development_sets(
    model: PictureModel, footage: Path, work: Path, mean_photo: np.ndarray
) -> tuple[np.ndarray, list[DevelopmentSet]]:
    """Also returns the mean picture. The films alone have too few subjects, so half of it comes from the photos."""

    def labelled(name: str, stretches: list, pictures: np.ndarray, mean: np.ndarray) -> DevelopmentSet:
        truth = np.array([[shows(labels, *each) for each in stretches] for labels in LABELS[name].values()])
        return DevelopmentSet(_embedded(model, list(LABELS[name]), work), pictures, mean, truth)

    stretches, pictures = _pictures(other_films(footage), work / "kinds")
    _, film = np.unique([name for name, _, _ in stretches], return_inverse=True)
    means = np.array([pictures[film == each].mean(axis=0) for each in range(film.max() + 1)])
    mean_picture = (means.mean(axis=0) + mean_photo) / 2
    # A film's own pictures are left out of the mean that it is scored by.
    of_the_others = (means.sum(axis=0) - means) / (len(means) - 1)
    sets = [labelled("calibration", stretches, pictures, (of_the_others[film] + mean_photo) / 2)]
    stretches, pictures = _pictures(films(footage), work / "films")
    sets += [labelled(name, stretches, pictures, mean_picture) for name in ("first test", "second test")]
    return mean_picture, sets


def _pictures(files: list[Path], location: Path) -> tuple[list, np.ndarray]:
    with described(files, location, PICTURES):
        return stored_pictures(location)


def _embedded(model: PictureModel, texts: list[str], work: Path) -> np.ndarray:
    """WORK keeps the vectors, as it does those of the pictures."""
    kept = work / "descriptions.npz"
    known = dict(zip(*np.load(kept).values(), strict=True)) if kept.exists() else {}
    known |= {text: model.text_vector(text) for text in texts if text not in known}
    work.mkdir(exist_ok=True)
    np.savez(kept, texts=list(known), vectors=list(known.values()))
    return np.array([known[text] for text in texts])


def _covariance(groups: list[np.ndarray]) -> np.ndarray:
    """Of centred vectors, with a trace of 1. Each group counts the same."""
    return np.mean([group.T @ group / np.square(group).sum() for group in groups], axis=0)


def _whitening_axes(covariance: np.ndarray) -> np.ndarray:
    """The rows A for which I - A'A is nearly the inverse of I + covariance."""
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[-AXES:], axes[:, -AXES:]
    return (axes * np.sqrt(variances / (1 + variances))).T.astype(np.float16)


def _scores(fit: calibration.Calibration, sets: list[DevelopmentSet], for_ranking: bool) -> list[np.ndarray]:
    return [fit.direction(each.texts, for_ranking) @ (each.pictures - each.mean_picture).T for each in sets]


def _threshold(scores: list[np.ndarray], sets: list[DevelopmentSet]) -> tuple[float, float]:
    """The lowest at which the sets' mean precision is high enough, and their mean recall there."""
    thresholds = np.sort(np.concatenate([score[each.truth] for score, each in zip(scores, sets, strict=True)]))
    precisions, recalls = [], []
    for score, each in zip(scores, sets, strict=True):
        found, right = (
            values.size - np.searchsorted(np.sort(values, axis=None), thresholds)
            for values in (score, score[each.truth])
        )
        precisions.append(np.where(found, right / np.maximum(found, 1), 1))
        recalls.append(right / each.truth.sum())
    lowest = np.flatnonzero(np.mean(precisions, axis=0) >= PRECISION)[0]
    return float(thresholds[lowest]), float(np.mean(recalls, axis=0)[lowest])


def _slope(scores: list[np.ndarray], threshold: float, sets: list[DevelopmentSet]) -> float:
    """By logistic regression, with even odds at the threshold."""
    pairs = zip(scores, sets, strict=True)
    margins = np.concatenate([(score - threshold) * np.where(each.truth, 1, -1) for score, each in pairs], None)
    return minimize_scalar(lambda slope: np.logaddexp(0, -slope * margins).sum(), bounds=(1, 500)).x


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
