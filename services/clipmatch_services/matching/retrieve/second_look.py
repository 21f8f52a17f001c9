"""Retrieves again for the parts of a query that the first pass left unexplained, with many more views of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Picture, decode_jpeg
from clipmatch_services.matching.config import RetrieveSettings
from clipmatch_services.matching.counts import StageCounts
from clipmatch_services.matching.fingerprint import FingerprintWindow, Keyframe
from clipmatch_services.matching.reference import Reference
from clipmatch_services.matching.retrieve.candidates import Candidate, retrieve
from clipmatch_services.matching.retrieve.views import changing_part, coarsened, cut_out, fixed_views, framed_part
from clipmatch_services.matching.spans import Span

Describe = Callable[[Sequence[Picture]], NDArray[np.float16]]  # a descriptor for each picture


def retrieve_again(
    window: FingerprintWindow,
    gaps: Sequence[Span],
    reference: Reference,
    describe: Describe | None,
    settings: RetrieveSettings,
) -> list[Candidate]:
    """One edge is enough for a candidate here, since only the best few are aligned."""
    keyframes = [key for key in window.keyframes if key.views and any(gap.holds(key.time) for gap in gaps)]
    if describe and keyframes and all(keyframe.jpeg for keyframe in keyframes):
        keyframes = _with_extra_views(keyframes, describe, sum(gap.duration for gap in gaps), settings)
    return retrieve(keyframes, reference, replace(settings, counted_keyframes=1), StageCounts())


def _with_extra_views(
    keyframes: list[Keyframe], describe: Describe, seconds: float, settings: RetrieveSettings
) -> list[Keyframe]:
    """The fixed views are dealt out among a few keyframes, once for each so many seconds of footage."""
    rounds = ceil(seconds / settings.second_look_seconds)
    chosen = np.unique(np.linspace(0, len(keyframes), 3 * rounds + 2)[1:-1].astype(int)).tolist()
    pictures = [decode_jpeg(keyframe.jpeg) for keyframe in keyframes]
    height, width = pictures[0].shape[:2]
    dealt, changing = fixed_views(width / height) * rounds, changing_part(pictures)
    fixed_inset = framed_part(pictures)  # an inset that moves is sought in each keyframe alone
    views = {
        index: [*dealt[turn :: len(chosen)], *changing, *{fixed_inset, framed_part([pictures[index]])}]
        for turn, index in enumerate(chosen)
    }
    parts = []
    for index, own in views.items():
        whole = keyframes[index].views[0]
        parts += [*(cut_out(view, pictures[index]) for view in own), coarsened(cut_out(whole, pictures[index]))]
        own.append(whole)
    vectors = np.split(describe(parts), np.cumsum(list(map(len, views.values())))[:-1])
    keyframes = list(keyframes)
    for (index, own), new in zip(views.items(), vectors, strict=True):
        old = keyframes[index]
        keyframes[index] = replace(old, views=(*old.views, *own), vectors=np.concatenate([old.vectors, new]))
    return keyframes
