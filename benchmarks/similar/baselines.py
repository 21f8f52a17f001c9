"""The methods that ours are measured against. A learner scores all the vectors, given the liked and the unliked."""

from pathlib import Path

import av
import cv2
import numpy as np
import pywt
from scipy.fft import dct
from scipy.signal import stft

from clipmatch_services.features.similar.laplacian import fit_mixture
from clipmatch_services.matching.similar.rbf import squared_distances

_SAMPLE_RATE = 22050
_OLS_TOLERANCE = 0.01  # of the targets' energy, left unexplained


def standardised(rows):
    rows = np.array(rows, np.float64)
    return (rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-9)


def wavelet_moments(grey):
    approximation, *levels = pywt.wavedec2(grey.astype(np.float32), "db2", level=3)
    bands = [approximation, *(np.abs(band) for level in levels for band in level)]
    return [moment for band in bands for moment in (band.mean(), band.std())]


def query_modification(vectors, liked, unliked):
    """With the city-block distance, as the chapter uses it on wavelet moments."""
    centre = liked.mean(axis=0)
    if len(unliked):
        centre = centre + 1.5 * len(unliked) / (len(liked) + len(unliked)) * (centre - unliked.mean(axis=0))
    return -np.abs(vectors - centre).sum(axis=1)


def edls(vectors, liked, unliked, width):
    """Exact design: every sample is a centre, and the weights make the error on them zero."""
    samples, targets = _training_set(liked, unliked)
    return _gaussians(vectors, samples, width) @ np.linalg.lstsq(_gaussians(samples, samples, width), targets)[0]


def ols(vectors, liked, unliked, width):
    """Orthogonal least squares: centres are taken one by one, each the sample that reduces the error most."""
    samples, targets = _training_set(liked, unliked)
    design = _gaussians(samples, samples, width)
    columns, residual, chosen = design.copy(), targets.copy(), []
    while residual @ residual > _OLS_TOLERANCE * (targets @ targets) and len(chosen) < len(samples):
        reduction = (residual @ columns) ** 2 / np.maximum(np.square(columns).sum(axis=0), 1e-12)
        reduction[chosen] = -1
        chosen.append(int(reduction.argmax()))
        direction = columns[:, chosen[-1]] / max(np.linalg.norm(columns[:, chosen[-1]]), 1e-12)
        residual -= (direction @ residual) * direction
        columns -= np.outer(direction, direction @ columns)
    return _gaussians(vectors, samples[chosen], width) @ np.linalg.lstsq(design[:, chosen], targets)[0]


def _training_set(liked, unliked):
    return np.vstack([liked, unliked]), np.append(np.ones(len(liked)), np.zeros(len(unliked)))


def _gaussians(vectors, centres, width):
    return np.exp(-squared_distances(vectors, centres) / (2 * width**2))


def colour_histogram(jpegs):
    frames = [cv2.cvtColor(cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1), cv2.COLOR_BGR2HSV) for jpeg in jpegs]
    counts = sum(cv2.calcHist([frame], [0, 1, 2], None, [8, 3, 2], [0, 180, 0, 256, 0, 256]) for frame in frames)
    return counts.ravel() / counts.sum()


def waveform(path: Path):
    resampler = av.AudioResampler("flt", "mono", _SAMPLE_RATE)
    with av.open(str(path)) as container:
        return np.hstack(
            [mono.to_ndarray()[0] for each in container.decode(audio=0) for mono in resampler.resample(each)]
        )


def mfcc(samples):
    """The mean and the deviation over time of 13 coefficients of 40 mel bands."""
    hertz, _, spectrum = stft(samples, _SAMPLE_RATE, nperseg=1024)
    edges = 700 * (10 ** np.linspace(0, np.log10(1 + hertz[-1] / 700), 42) - 1)
    bands = np.array([np.interp(hertz, edges[at : at + 3], [0, 1, 0]) for at in range(40)])
    decibels = 10 * np.log10(bands @ np.abs(spectrum) ** 2 + 1e-20)
    coefficients = dct(np.maximum(decibels, decibels.max() - 80), axis=0, norm="ortho")[:13]
    return np.append(coefficients.mean(axis=1), coefficients.std(axis=1))


def waveform_mixture(samples):
    """The chapter's 29 numbers, from the waveform itself; the scales as logarithms, which does better."""
    approximation, *details = pywt.wavedec(samples, "db4", level=9)
    mixtures = np.hstack([fit_mixture(band[None], least_scale=1e-5) for band in details])
    return np.hstack([mixtures[0], *np.log(mixtures[1:]), approximation.mean(), np.log(approximation.std() + 1e-5)])
