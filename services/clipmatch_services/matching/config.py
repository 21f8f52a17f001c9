"""Every hand-set number of copy detection, in one class for each stage.

None of them decides whether two pieces of footage are the same: the fitted models do that. They limit the work,
describe the signals, and say what is worth reporting. Times are in seconds, and shades in grey levels from 0 to 255.
"""

from dataclasses import dataclass, replace
from math import inf

from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS


@dataclass(frozen=True)
class FingerprintSettings:
    window_seconds: float = 40.0  # of the query, which is matched a window at a time
    window_overlap: float = 10.0  # footage that a window's edge cuts short is whole, or this long, in the next
    min_tick_rate: float = 23.0  # slower footage is held for several ticks a frame
    max_tick_rate: float = 61.0
    edge_tolerance: float = 0.13  # two measurements of one edge may differ by this much
    min_seconds: float = 2 * edge_tolerance  # a shorter gap or segment is the blur of its neighbours' edges
    shot_change: float = 12.0  # cells that vary this much show several shots, against which overlays stand out
    overlay_change: float = 0.33  # a cell that varies less than this share of the usual amount is covered
    noise_floor: float = 0.15  # about what a codec does to a cell that stands still
    still_spread: float = 2.0  # and the most, as it refines a frozen picture and starts it afresh


@dataclass(frozen=True)
class RetrieveSettings:
    edge_threshold: float = 0.5  # the paper's T: keyframes more similar than this are joined by an edge
    shot_gap: int = 2  # the paper's D: similar shots further apart than this belong to different candidates
    matched_share: float = 0.5  # MM keeps a candidate that pairs this share of the query's keyframes, rounded up
    counted_keyframes: int = 6  # MM counts at most this many, so that a part of a long query is found
    gap_seconds: float = (shot_gap + 1) * MAX_KEYFRAME_GAP_SECONDS  # the same rule for the keyframes of one long shot
    bridge_seconds: float = 30.0  # the most that an edition may drop or insert in one place
    max_candidate_seconds: float = 2 * bridge_seconds  # a longer one, such as airings back to back, is aligned in parts
    margin_seconds: float = shot_gap * MAX_KEYFRAME_GAP_SECONDS  # read beside a candidate, for keyframes not retrieved

    cosine_at_half: float = 0.37  # the cosine that counts as similarity 0.5: few unrelated pictures reach it
    chance_similarity: float = 0.63  # chance reaches this in a large library, and so does a copy under many edits
    high_similarity: float = 0.85  # a plain picture, such as a dark one, can come this close to thousands of others
    neighbours: int = 10  # for each view, unless its list is full of ones above chance
    widening: int = 8  # by which a full list is lengthened
    max_neighbours: int = 100_000
    max_chance_failures: int = 2  # in a row for one keyframe, after which its candidates at chance level are skipped
    max_failures: int = 16  # likewise, for candidates of a few keyframes below the high similarity
    second_look_seconds: float = 12.0  # of unexplained footage, for each round of extra views
    turn_degrees: int = 15  # between two turned views
    shortlist: int = 8  # places that are compared cheaply with footage that is still unexplained


@dataclass(frozen=True)
class AlignSettings:
    # Signals.
    change_seconds: float = 0.08  # change is measured from this long before a frame to this long after it
    detail_cells: float = 2.0  # broader shading is left out, and with it bars and vignettes
    plain_spread: float = 4.0  # a frame is plain if half of it lies within this many grey levels
    flicker_frames: int = 3  # an overlay that covers a cell for no more frames than this can be filtered out
    min_clear: float = 0.25  # an overlay that seems to leave less of the picture than this is no overlay
    overlay_octaves: float = 2.0  # a cell that changes so much more on one side than on the other is under an overlay
    max_frames: int = 48  # a fit or a measurement samples at most this many frames
    correlated_cells: int = 12  # so many neighbouring cells move together, and count as one measurement

    # Registration, in cells of the motion track.
    min_cells: int = 4  # a side of the shared picture
    edge_cells: float = 0.4  # the shared picture keeps this far from its edge, where cells are half background
    same_cells: float = 0.6  # edges that lie closer than this are the same edge
    resampling_blur: float = 0.41  # the variance of a resampled cell, in its own widths
    max_zoom: float = 1.55  # between two views that the descriptor finds alike
    max_stretch: float = 1.35  # of one axis against the other, beyond what the views or the frames imply
    area_exponent: float = 0.4  # by which a transform that compares more cells is preferred
    slide_penalty: float = 0.06  # for each cell: editors crop far more often than they slide a picture
    max_features: int = 400  # of SIFT, in a keyframe
    min_inliers: int = 7  # matches of features that agree on one transform
    refine_steps: int = 5  # of Gauss-Newton
    shape_prior: float = 0.02  # holds size, rotation and perspective near their start, against the data's weight of 1
    drift_prior: float = 0.3  # likewise, keeps a drifting transform smooth

    # Time.
    rate_steps: int = 14  # speeds that are tried in each octave; one of them holds for a few seconds
    max_rate: int = 4  # a time warp plays at most this many times faster or slower
    row_seconds: float = FingerprintSettings.edge_tolerance  # the coarse search compares one frame this often
    block_rows: int = 4  # and sums so many at a time, which keeps the table of all offsets and rates small
    row_cost: float = 0.3  # the agreement that a frame must reach to lengthen a run
    jump_cost: float = 3 * row_cost  # the agreement that a line must gain to jump over a dropped stretch
    appearance_weight: float = 0.2  # beside that of the motion, where the query moves
    retime_penalty: float = 0.85  # another speed must agree so much better than the query's own
    retime_gain: float = 0.03  # and by this much when it is fitted to the frame
    min_gain: float = 0.15  # in agreement, for a part of a segment to be moved; a codec's noise gains this much

    # When to stop searching.
    min_correlation: float = 0.4  # below this, a better transform will not make a match
    min_significance: float = 2.5  # likewise, in standard deviations above chance
    alike_pictures: float = 2 * row_cost  # thumbnails that correlate so well are worth another transform
    distinct_significance: float = 4.2  # a run above this is one place in the reference, and not a resemblance
    distinct_margin: float = 0.2  # if it also beats the same footage a moment away by this much
    high_correlation: float = 0.85  # no other transform or offset would improve on this
    most: float = 0.8  # a run that covers this share of something accounts for it
    max_tries: int = 3  # for each loop of the search: transforms, views, refits, and attempts that come to nothing


@dataclass(frozen=True)
class VerifySettings:
    threshold: float = 0.8  # the one number that accepts a segment: its probability of being the same footage
    sure: float = 0.97  # footage that is explained less surely than this still gets a second look
    doubt: float = 0.003  # keyframes are compared only while the probability is further than this from 0 and 1
    near_seconds: float = 4.0  # a segment within this distance can support another
    max_rivals: int = 64  # a segment is compared with this many stronger ones, though a clip aired thousands of times
    keyframe_pairs: int = 2  # that are compared for a segment
    steady_change: float = 0.6  # a cell that changes less between two keyframes must look the same in both
    pixel_noise: float = 2.0  # in a keyframe's fine detail
    detail_agreement: float = 0.6  # the local correlation at which two keyframes show the same detail


@dataclass(frozen=True)
class AssembleSettings:
    vision_weight: float = 0.4  # the paper's three weights of the score
    order_weight: float = (1 - vision_weight) / 2
    interference_weight: float = order_weight
    change_discount: float = 0.97  # on the score, for other sound and for each change in the picture

    min_coverage: float = 0.35  # an occurrence shows this share of the query,
    enough_seconds: float = 8.0  # or this much of it
    bridge_seconds: float = RetrieveSettings.bridge_seconds
    repeat_seconds: float = 3.0  # footage that comes again for this long is another airing, not a shot used twice
    length_bonus: float = 0.15  # the exponent by which a longer segment is preferred, as it needs fewer cuts
    max_alternatives: int = 20  # for each source of a trace


@dataclass(frozen=True)
class WatchSettings:
    window_seconds: float = 8.0
    max_wait: float = 3.5  # for footage like a clip to be verified; well within the window
    keyframe_wait: float = 1.0  # for a picture of what follows an airing that is not whole
    bridge_seconds: float = 4.0  # the longest interruption of one airing
    cached_clips: int = 8
    max_cached_seconds: float = 120.0  # a longer clip is read in the parts that are needed


@dataclass(frozen=True)
class DuplicateSettings:
    max_partners: int = 48  # for one view: an intro of n episodes costs n times this, not n squared
    min_share: float = 0.5  # of the shorter video, for two videos to be worth comparing as wholes


FINGERPRINT, ALIGN, VERIFY = FingerprintSettings(), AlignSettings(), VerifySettings()
WATCH, DUPLICATES = WatchSettings(), DuplicateSettings()


@dataclass(frozen=True)
class Settings:
    """What differs from command to command. Alignment and verification are the same for all."""

    retrieve: RetrieveSettings = RetrieveSettings()
    assemble: AssembleSettings = AssembleSettings()
    expects_whole: bool = False  # the query is a clip, which a copy would mostly hold whole
    extends: bool = True  # looks beside verified footage for the rest of the query
    tries_each_shot: bool = False  # aligns each shot that is still unexplained on its own
    follows: bool = False  # follows long segments into the next window, and looks less hard at what they explain
    aligns_gaps_alone: bool = False  # a candidate for unexplained footage is not compared with the rest of the query
    second_look: bool = True  # spends more on footage that the first pass leaves unexplained
    min_gap: float = 2.5  # if it lasts this long, or a quarter of the query


SEARCH = Settings(expects_whole=True)
# One keyframe may be all that a source has in an edit, and its neighbours in the source say nothing.
TRACE = Settings(
    RetrieveSettings(counted_keyframes=1, bridge_seconds=0, margin_seconds=WATCH.max_wait),
    extends=False,
    tries_each_shot=True,
    follows=True,
    min_gap=1,
)
# Whether the library holds the edit itself, and whether it may hold anything else of such an edit.
PROBE = replace(TRACE, tries_each_shot=False, second_look=False)
LIVE = Settings(
    RetrieveSettings(counted_keyframes=3), AssembleSettings(bridge_seconds=WATCH.bridge_seconds), second_look=False
)
# A video's neighbours are looked up beforehand, so the lists are not widened again.
BETWEEN_VIDEOS = Settings(
    RetrieveSettings(max_neighbours=0),
    AssembleSettings(min_coverage=DUPLICATES.min_share, enough_seconds=inf, bridge_seconds=inf, repeat_seconds=inf),
    second_look=False,
)
# One keyframe may be all that leads to an airing, so the rest of it is sought beside that. Where a clip airs very
# often, any look-alike has an airing beside it, which need not be verified again.
WITHIN_A_VIDEO = replace(
    PROBE, retrieve=replace(TRACE.retrieve, max_neighbours=0), extends=True, follows=False, aligns_gaps_alone=True
)
