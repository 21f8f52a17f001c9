"""Settles a source's first and last frame, so that it fills its shot of the edit and takes nothing from the next."""

from dataclasses import replace

import numpy as np

from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.spans import MIN_GAP, Span

_MAX_STRAY_FRAMES = 2.5  # by which the alignment of a short or quiet shot may be out
_MIN_CUT_CHANGE = 8.0  # grey levels from one frame to the next


def fitted_to_shots(segment: MatchedSegment, edit: FingerprintWindow) -> MatchedSegment:
    if segment.reversed or segment.warp or not segment.content.duration:
        return segment
    segment = _without_stray_frames(segment, edit)
    frame = segment.ref.duration / len(segment.frames)
    rate = segment.ref.duration / segment.query.duration
    cuts = np.array([edit.span.start, *edit.cuts, edit.span.end])
    # What is left of the edit's shot, such as the end of a fade, comes from the same place.
    before, after = cuts[cuts <= segment.query.start + 1e-3].max(), cuts[cuts >= segment.query.end - 1e-3].min()
    first_core, last_core = (edit.without_transitions(edit.shot_around(at)) for at in (before + 1e-3, after - 1e-3))
    start = float(before) if segment.query.start - first_core.start <= MIN_GAP else segment.query.start
    end = float(after) if last_core.end - segment.query.end <= MIN_GAP else segment.query.end
    wanted = Span(
        segment.ref.start - (segment.query.start - start) * rate, segment.ref.end + (end - segment.query.end) * rate
    )
    room = _room(segment, edit, frame)
    if room.start - wanted.start > _MAX_STRAY_FRAMES * frame:
        start, wanted = segment.query.start, Span(segment.ref.start, wanted.end)
    if wanted.end - room.end > _MAX_STRAY_FRAMES * frame:
        end, wanted = segment.query.end, Span(wanted.start, segment.ref.end)
    first, stop, lowest, highest = (round((time - segment.ref.start) / frame) for time in (*wanted, *room))
    # One frame is made up at the other end. More is a change of speed.
    slide = int(first == lowest - 1) - int(stop == highest + 1)
    first, stop = max(first + slide, lowest), min(stop + slide, highest)
    if stop <= first or (start, end, first, stop) == (*segment.query, 0, len(segment.frames)):
        return segment
    ref = Span(max(segment.ref.start + first * frame, 0), segment.ref.start + stop * frame)
    return with_edges(segment, Span(start, end), ref, range(segment.frames.start + first, segment.frames.start + stop))


def _without_stray_frames(segment: MatchedSegment, edit: FingerprintWindow) -> MatchedSegment:
    """A frame or two of a shot that goes on for much longer belong to that shot's source."""
    (start, end), stray = segment.query, _MAX_STRAY_FRAMES * edit.step
    first, last = edit.shot_around(start + 1e-3), edit.shot_around(end - 1e-3)
    start = first.end if first.end - start < stray and start - first.start > MIN_GAP else start
    end = last.start if end - last.start < stray and last.end - end > MIN_GAP else end
    return segment.part(Span(start, end)) if MIN_GAP < end - start < segment.query.duration else segment


def with_edges(segment: MatchedSegment, query: Span, ref: Span, frames: range) -> MatchedSegment:
    pairs = [pair for pair in segment.pairs if pair.ref.overlap(ref) > 1e-3] or segment.pairs[:1]
    pairs[0] = pairs[0]._replace(query=Span(query.start, pairs[0].query.end), ref=Span(ref.start, pairs[0].ref.end))
    pairs[-1] = pairs[-1]._replace(query=Span(pairs[-1].query.start, query.end), ref=Span(pairs[-1].ref.start, ref.end))
    return replace(segment, pairs=pairs, frames=frames)


def _room(segment: MatchedSegment, edit: FingerprintWindow, frame: float) -> Span:
    """The source's shots that the edit shows. A cut just inside an edge counts only if the edit cuts there too."""
    stray = min(_MAX_STRAY_FRAMES * frame, segment.ref.duration / 3)
    changes = np.abs(np.diff(edit.part(segment.query).track, axis=0)).mean(axis=(1, 2))
    head = stray * (changes[:3].max(initial=0) < _MIN_CUT_CHANGE)
    tail = stray * (changes[-3:].max(initial=0) < _MIN_CUT_CHANGE)
    earlier = (cut for cut in segment.nearby_cuts if cut <= segment.ref.start + head + 1e-3)
    later = (cut for cut in segment.nearby_cuts if cut >= segment.ref.end - tail - 1e-3)
    return Span(max(earlier, default=0), min(later, default=segment.content.duration))
