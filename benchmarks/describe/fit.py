"""python -m benchmarks.describe.fit FOOTAGE WORK

Fits the threshold of `seen:`, on other films and other descriptions than those that it is tested on, and writes it
into the features service. Half of the mean picture comes from the films, and half from photographs and short clips, as
the films alone have too few subjects. A film's own pictures are left out of the mean that it is scored by.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar

from benchmarks.describe.common import LABELS, described, other_films, shows, stored_pictures
from clipmatch.descriptions import DEFAULT_MODELS, PICTURES
from clipmatch_services.common.vectors import unit
from clipmatch_services.features.describe import calibration
from clipmatch_services.features.describe.downloads import ModelFiles
from clipmatch_services.features.describe.pictures import PictureModel

PRECISION = 0.97  # of the labelled stretches, to leave a margin above 0.9 on other footage


def main(footage: Path, work: Path) -> None:
    with described(other_films(footage), work / "kinds", PICTURES):
        stretches, pictures = stored_pictures(work / "kinds")
    elsewhere = np.mean([_mean_picture(footage, work, name) for name in ("corel", "actions")], axis=0)
    files = ModelFiles(None)
    model = PictureModel(files.fetch(files.resolve(PICTURES, DEFAULT_MODELS[PICTURES])), threads=1)
    common = Path(__file__).with_name("common_descriptions.txt").read_text().splitlines()
    mean_description = np.mean([model.text_vector(text) for text in common], axis=0)
    texts = np.array([model.text_vector(text) for text in LABELS["calibration"]])
    truth = np.array([[shows(labels, *each) for each in stretches] for labels in LABELS["calibration"].values()])

    _, film = np.unique([name for name, _, _ in stretches], return_inverse=True)
    means = np.array([pictures[film == each].mean(axis=0) for each in range(film.max() + 1)])
    of_the_others = (means.sum(axis=0) - means) / (len(means) - 1)
    scores = unit(texts - mean_description) @ (pictures - (of_the_others[film] + elsewhere) / 2).T
    min_score = _threshold("centred", scores, truth)
    margins = (scores - min_score) * np.where(truth, 1, -1)
    slope = minimize_scalar(lambda slope: np.logaddexp(0, -slope * margins).sum(), bounds=(1, 500)).x
    scale, bias = model.scale_and_bias()
    np.savez(
        Path(calibration.__file__).with_name(calibration.FILE_NAME),
        probe=model.probe,
        mean_description=mean_description,
        mean_picture=(means.mean(axis=0) + elsewhere) / 2,
        min_score=min_score,
        slope=slope,
        min_logit=_threshold("the model's own log-odds", scale * texts @ pictures.T + bias, truth),
    )
    print(f"slope {slope:.1f}")


def _mean_picture(footage: Path, work: Path, name: str) -> np.ndarray:
    with described(sorted((footage / name).iterdir()), work / name, PICTURES):
        return stored_pictures(work / name)[1].mean(axis=0)


def _threshold(name: str, scores: np.ndarray, truth: np.ndarray) -> float:
    """The lowest at which the precision is high enough."""
    order = np.argsort(-scores, axis=None)
    right = np.cumsum(truth.ravel()[order])
    last = np.flatnonzero(right / np.arange(1, len(order) + 1) >= PRECISION).max()
    threshold = float(scores.ravel()[order[last]])
    print(f"{name}: threshold {threshold:.3f}, recall {right[last] / truth.sum():.2f} at precision {PRECISION}")
    return threshold


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
