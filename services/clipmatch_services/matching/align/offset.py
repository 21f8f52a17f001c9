"""Places a shot that moves steadily, or faintly under a codec's noise.

Such a shot changes alike from frame to frame at any offset. Each cell's departure from its own mean over the whole
shot still tells its moments apart.
"""

import numpy as np

from clipmatch_services.matching.align.signals import Signals, Ticks, detail, sampled, soften
from clipmatch_services.matching.config import ALIGN
from clipmatch_services.matching.transform import Floats


def best_shift(query: Signals, ref: Signals, ticks: Ticks, paired: Ticks, shifts: range) -> int:
    """Of some shifts of the reference's `paired` ticks, the one that clearly fits the query's `ticks` best, or 0."""
    if len(ticks) <= 2 * query.reach:
        return 0
    choices = np.union1d(shifts, [0]).astype(np.intp)
    places = (sampled(paired) + choices[:, None]).clip(0, len(ref) - 1)
    first, last = places.min(), places.max()
    fits = _fits(detail(query.cells[sampled(ticks)]), detail(ref.cells[first : last + 1])[places - first])
    return int(choices[(fits - ALIGN.min_gain * (choices != 0)).argmax()])


def _fits(query: Floats, choices: Floats) -> Floats:
    """A log likelihood for (frames, cells) against each of (choices, frames, cells)."""
    mean, means = query.mean(axis=0), choices.mean(axis=1)
    gains = means @ mean / (np.vecdot(means, means) + 1e-6)
    difference = np.abs(mean - gains[:, None] * means).mean(axis=1)
    query, choices = query - mean, choices - means[:, None]
    trend = np.linspace(-1, 1, len(query), dtype=np.float32)[:, None]
    trend /= np.linalg.norm(trend)
    from_mean = _correlations(query, choices)
    from_trend = _correlations(query - trend * (trend.T @ query), choices - trend * (trend.T @ choices))
    unexplained = np.prod(1 + 1e-4 - np.maximum([from_mean, from_trend], 0) ** 2, axis=0)
    # The mean pictures count for half, since a slight error in the transform passes for another moment of a pan.
    return np.asarray(-np.log(unexplained) - 0.5 * np.log(difference + 1e-3))


def _correlations(query: Floats, choices: Floats) -> Floats:
    query, choices = soften(query), soften(choices)
    energies = np.einsum("tc,tc->c", query, query) * np.einsum("otc,otc->oc", choices, choices)
    return np.asarray(choices.reshape(len(choices), -1) @ query.ravel() / (np.sqrt(energies).sum(axis=1) + 1e-6))
