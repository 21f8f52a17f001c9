"""Places footage that moves so steadily, or so little, that its motion agrees about as well a second earlier or later.

What tells the moments apart is how each cell strays from its own mean, and from its own steady drift.
"""

import numpy as np

from clipmatch_services.matching.footage import Footage
from clipmatch_services.matching.framing import Floats, detail_filter, resample
from clipmatch_services.matching.signals import on_one_grid, soften
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.stretch import Stretch

_FURTHEST_SECONDS = 2.0
_FEWEST_FRAMES, _MOST_FRAMES = 5, 48
_CLEAR_GAIN = 0.15  # a codec's noise makes a place fit this much better than the true one
_LOOK_WEIGHT = 0.25  # the pictures themselves count for little: a slight error in the framing passes for a drift


def placed(stretch: Stretch, query: Footage, video: Footage) -> Stretch:
    """The stretch, moved to where it fits best within its shot of the video."""
    times = query.frame_times[(query.frame_times > stretch.query.start) & (query.frame_times < stretch.query.end)][:-1]
    times = times[:: 1 + len(times) // _MOST_FRAMES]
    if len(stretch.pairs) > 1 or len(times) < _FEWEST_FRAMES:
        return stretch
    room = video.shot_around(stretch.video.middle)
    earliest, latest = (
        round(np.clip(edge - own, -_FURTHEST_SECONDS, _FURTHEST_SECONDS) / video.step)
        for edge, own in zip(room, stretch.video, strict=True)
    )
    shifts = np.arange(min(earliest, 0), max(latest, 0) + 1)
    ticks = np.array([video.tick_at(time) for time in stretch.video_time(times)]) + shifts[:, None]
    ticks = ticks.clip(0, len(video.track) - 1)
    clear = stretch.framing.clear(query.clear, video.clear)
    sides = query.thumbnails(times.tolist()), video.track[ticks.min() : ticks.max() + 1]
    own, theirs = map(_detail, on_one_grid(stretch.framing, *sides, clear))
    fits = _fits(own, theirs[ticks - ticks.min()]) - _CLEAR_GAIN * (shifts != 0)
    shift = int(shifts[fits.argmax()])
    span = Span(*(video.time_at(video.tick_at(edge) + shift) for edge in stretch.video))
    return stretch.moved_to(span, video.frames_in(span)) if shift else stretch


def _detail(cells: Floats) -> Floats:
    return resample(cells, *map(detail_filter, cells.shape[1:])).reshape(len(cells), -1)


def _fits(own: Floats, choices: Floats) -> Floats:
    """For (frames, cells) and each of (choices, frames, cells): a log likelihood, but for a constant."""
    look, looks = own.mean(axis=0), choices.mean(axis=1)
    gains = looks @ look / (np.einsum("oc,oc->o", looks, looks) + 1e-6)
    fits = -2 * _LOOK_WEIGHT * np.log(np.abs(look - gains[:, None] * looks).mean(axis=1) + 1e-3)
    own, choices = own - look, choices - looks[:, None]
    drift = np.linspace(-1, 1, len(own), dtype=np.float32)[:, None]
    drift /= np.linalg.norm(drift)
    for sides in (own, choices), (own - drift * (drift.T @ own), choices - drift * (drift.T @ choices)):
        fits -= np.log(1.0001 - np.maximum(_correlations(*map(soften, sides)), 0) ** 2)
    return np.asarray(fits)


def _correlations(own: Floats, choices: Floats) -> Floats:
    possible = np.sqrt(np.einsum("tc,tc->c", own, own) * np.einsum("otc,otc->oc", choices, choices)).sum(axis=1)
    return np.asarray(choices.reshape(len(choices), -1) @ own.ravel() / (possible + 1e-6))
