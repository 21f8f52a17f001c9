"""What is measured about a segment. These are the verifier's inputs, so a change here needs a new fit."""

import math
from typing import NamedTuple


def fisher(correlation: float) -> float:
    """Fisher's transform, on which 0.99 is as far above 0.97 as 0.6 is above 0.3. It stays finite at 1."""
    return math.atanh(max(-1.0, min(1.0, correlation)) * 63 / 64)


class Evidence(NamedTuple):
    """Every correlation is under Fisher's transform. What was not measured is 0."""

    # The motion tracks, from alignment.
    motion: float = 0  # the correlation of the changes from frame to frame
    freedom: float = 0  # the log of the number of independent values that this rests on
    significance: float = 0  # the log of the standard deviations by which it lies above chance
    peak_margin: float = 0  # by how much it beats the same footage half a second or a second away
    peak_sharpness: float = 0  # likewise, a few frames away
    spatial_support: float = 0  # the correlation without the band of the picture that helps it most, as a ticker would
    local_motion: float = 0  # the correlation once each frame's pan, zoom and turn are removed
    local_change: float = 0  # the log of the grey levels by which the quieter side then changes
    change_ratio: float = 0  # the log of the livelier side's change over the quieter side's
    mean_removed: float = 0  # the correlation of each cell's departure from its own mean over the segment
    local_mean_removed: float = 0  # likewise, without pan, zoom and turn
    robust_motion: float = 0  # the agreement in sign of the changes, where both sides change
    robust_mean_removed: float = 0  # likewise of the departures; an overlay that moves counts for little in either
    best_cells: float = 0  # the upper quartile of that correlation, cell by cell
    worst_cells: float = 0  # and its lower quartile
    worst_frames: float = 0  # the lower quartile of the motion's correlation, frame by frame
    residual: float = 0  # the log of the grey levels that the other side leaves unexplained, in the median cell
    appearance: float = 0  # the correlation of the thumbnails themselves
    activity: float = 0  # from 0 for a frozen picture to 1 for a clearly moving one
    shared_cuts: float = 0  # the log of the cuts within it that both sides have, each counted by how alike they change
    shot_share: float = 0  # of the shots of the query that it touches
    abrupt_end: float = 0  # the appearance of what follows or precedes it without agreeing

    # How much freedom the alignment had.
    duration: float = 0  # the log of the frames
    is_image: float = 0  # 1 for a single picture, even if it is held as a video
    cells: float = 0  # the log of the share of a frame's cells that were compared
    retimed: float = 0  # 1 at another speed, or backwards
    warped: float = 0  # 1 if the speed changes
    drifts: float = 0  # 1 if the spatial transform changes

    # Retrieval.
    descriptor: float = 0  # the best similarity of two keyframes that the alignment lays on each other
    descriptor_margin: float = 0  # by how much the same query keyframes are more like something else in this candidate

    # The other segments.
    adjoining: float = 0  # the probability of a segment that this one follows or precedes in the reference
    nearby: float = 0  # likewise within a few seconds, on both sides
    unmatched: float = 0  # in a search, the share of the query that this candidate leaves out
    rest_found: float = 0  # in a trace, the share of the rest of the edit that is known to come from the library
    motion_shortfall: float = 0  # in a trace, by how much its motion agrees less than that of the edit's other sources
    appearance_shortfall: float = 0  # likewise, its appearance
    reframing: float = 0  # in a trace, the log of the cells by which its transform differs from those of the others
    rivals: float = 0  # the log of the number of other places that agree about as well with this part of the query
    rival_margin: float = 0  # by how much another place in the same video agrees better

    # Registered keyframes.
    has_keyframes: float = 0
    shared_detail: float = 0  # the share of the fine detail of either side that both have
    contained_detail: float = 0  # the share of one side's detail that the other has, for the better side
    conflicting_detail: float = 0  # the log of the share where both have detail and it differs, though nothing moves
    coarse_detail: float = 0  # the correlation of the pictures at half size
    detail_amount: float = 0  # the log of the share of the picture that has detail on both sides
    keyframe_change: float = 0  # the log of the grey levels by which the footage changes between the two keyframes
