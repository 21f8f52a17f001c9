"""Motion tracks made of seeded noise, in which a test plants a copy, and segments made by hand. No video is decoded."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from clipmatch.v1.media_pb2 import Summary
from clipmatch.v1.video_pb2 import Video
from clipmatch_services.common.pictures import Box
from clipmatch_services.common.tracks import GRID, SOUND_BANDS, STEPS_PER_GREY
from clipmatch_services.matching.fingerprint import FingerprintWindow, View
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.retrieve.candidates import Candidate, Edge
from clipmatch_services.matching.segment import MatchedSegment, ShotPair
from clipmatch_services.matching.spans import Span
from clipmatch_services.matching.summary import QuerySummary

RATE = 25
FILM = Content("film", [Video(summary=Summary(duration=1e6, shots=10**5))])


def scene(seed, frames, side=64, set_seed=None):
    """Grey frames: a fixed set, and on it blotches that come and go. Takes with one `set_seed` share the set."""
    fixed = np.random.default_rng([seed if set_seed is None else set_seed, 0]).normal(size=(side, side))
    moving = np.random.default_rng([seed, 1]).normal(size=(frames, side, side))
    fixed, moving = gaussian_filter(fixed, 3), gaussian_filter(moving, (4, 3, 3))
    return (128 + 30 * fixed / fixed.std() + 12 * moving / moving.std()).astype(np.float32)


def window_of(cells, cuts=()):
    return FingerprintWindow(
        span=Span(0, len(cells) / RATE),
        first_frame=0,
        frame_times=np.arange(len(cells)) / RATE,
        frames=np.rint(cells * STEPS_PER_GREY).astype(np.int16),
        clear=np.ones((GRID, GRID), np.float32),
        cuts=np.array(cuts),
        keyframes=[],
        sound_start=0,
        sound=np.zeros((0, SOUND_BANDS), np.int16),
        aspect=1,
    )


def candidate_of(*times):
    """An edge for each pair of a time in the query and one in the reference."""
    return Candidate(FILM, [Edge(query_time, time, 0, 0.9, View(Box()), Box()) for query_time, time in times])


def segment(*shots, similarity=0.95, **facts):
    """Each shot is a start in the query, a start in the reference and a length."""
    pairs = [ShotPair(Span(at, at + length), Span(start, start + length), similarity) for at, start, length in shots]
    frames = range(round(pairs[0].ref.start * RATE), round(pairs[-1].ref.end * RATE))
    return replace(MatchedSegment(FILM, pairs, frames, confidence=0.99), **facts)


def query_of(seconds, cuts=()):
    return QuerySummary(Span(0, seconds), set(cuts))
