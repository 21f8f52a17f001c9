"""Whether a run's motion proves it, and if not, how well its pictures would have to agree."""

import math

from clipmatch_services.matching.align.runs import AlignedRun
from clipmatch_services.matching.config import Settings

_STILL_ACTIVITY = 0.25
_LENGTHY_SECONDS = 4.0
_SHORTEST_SECONDS = 0.3  # a flash or a cut agrees with another for about this long
_BRIEF_SECONDS = 0.8
_USUAL_LIKENESS, _POOR_LIKENESS, _PLAIN_LIKENESS = 0.7, 0.6, 0.96  # of a true copy
_MIN_SPREAD = 0.25  # of the correlation; a ticker moves alike over different footage
_ADJOINING_CORRELATION = 0.6
_MIN_CONFIDENCE_FOR_PICTURES = 1.5


def confidence(run: AlignedRun) -> float:
    """Significance, less what makes a chance agreement likelier. The weights were fitted on the trial's seeds 1, 2."""
    brevity = max(0.0, _BRIEF_SECONDS / run.seconds - 1)
    unlikeness = max(0.0, _USUAL_LIKENESS - run.appearance)
    # Where little moves, a codec's noise holds even a true copy's correlation down.
    surplus = run.correlation - min(0.7, 0.4 + 0.5 * run.activity)
    return run.significance + 4 * surplus - 3 * unlikeness - 1.5 * brevity - 1.5 * run.retimed


def moves_alike(run: AlignedRun, settings: Settings) -> bool:
    return (
        run.seconds >= _SHORTEST_SECONDS
        and _correlates(run, settings)
        and confidence(run) >= settings.least_confidence
        and run.lead >= settings.least_lead  # a loop or a steady pan fits at many offsets
    )


def fits_its_place(run: AlignedRun) -> bool:
    """For a run that follows on from proven footage in the video."""
    return is_still(run) or run.correlation >= _ADJOINING_CORRELATION


def is_still(run: AlignedRun) -> bool:
    return run.activity < _STILL_ACTIVITY


def agreement_needed(run: AlignedRun, settings: Settings) -> float:
    """The weaker the motion's evidence, the more the keyframes must agree; infinite if they cannot make up for it."""
    lengthy = run.seconds >= _LENGTHY_SECONDS
    shortfall = settings.least_confidence - confidence(run)
    if (run.appearance < _POOR_LIKENESS or run.retimed) and shortfall > (1.8 if lengthy else 1.0):
        return math.inf
    drowned = (
        lengthy and run.appearance >= _PLAIN_LIKENESS and run.significance >= 3
    )  # faint motion under noise adds up
    needed = settings.still_agreement if is_still(run) or drowned else math.inf
    if _correlates(run, settings) and confidence(run) >= _MIN_CONFIDENCE_FOR_PICTURES:
        return min(needed, max(0.35, 1.25 - 0.28 * confidence(run)))
    return needed


def _correlates(run: AlignedRun, settings: Settings) -> bool:
    return run.correlation >= settings.least_correlation and run.spread >= _MIN_SPREAD * run.correlation
