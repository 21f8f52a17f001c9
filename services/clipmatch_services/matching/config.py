"""The matcher's weights and thresholds."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Settings:
    # The paper's constants.
    edge_threshold: float = 0.5  # T: keyframes more similar than this are joined by an edge
    shot_gap: int = 2  # D: similar shots further apart than this belong to different candidates
    matched_share: float = 0.5  # MM keeps a candidate that pairs this share of the query's keyframes, rounded up
    vision_weight: float = 0.4
    order_weight: float = 0.3
    interference_weight: float = 0.3

    # Finding.
    cosine_at_half: float = 0.37  # the cosine that counts as similarity 0.5: few unrelated pictures reach it
    clear_margin: float = 0.2  # a cosine this much higher is no chance likeness
    neighbours: int = 10  # for each view, unless its list is full of equally good ones
    most_neighbours: int = 100_000
    counted_keyframes: int = 6  # MM asks for its share of at most this many, so that a part of a long query is found
    gap_seconds: float = 8.0  # the gap rule inside one long shot
    bridge_seconds: float = 30.0  # the most that an edition may drop or insert in one place

    # Proving.
    faint_similarity: float = 0.63  # chance reaches this in a large library, and so does a copy under many edits
    faint_failures: int = 2  # for one keyframe of the query, after which fainter candidates for it are not tried
    slight_similarity: float = 0.85  # a plain picture, such as a dark one, comes this close to thousands of others
    slight_keyframes: int = 5  # but not with more keyframes than this at once
    slight_failures: int = 16  # in a row, as for faint ones
    faint_alternatives: bool = True  # whether a faint candidate is tried for footage that is proven already
    margin_seconds: float = 6.0  # read on each side of a candidate, for shots whose keyframes were not found
    least_correlation: float = 0.4  # of the motion
    least_confidence: float = 4.2  # about how many standard deviations that correlation lies above chance
    still_agreement: float = 0.85  # the share of detail that two keyframes must have in common where nothing moves
    least_lead: float = 0.2  # of its Fisher transform, over that of the same footage a moment earlier or later
    tries_leftovers: bool = False  # each unexplained shot on its own
    least_straying: float = 0.75  # how alike cells stray from their means in a moving shot that its pictures may prove
    sure_straying: float = 0.88  # no other take of an interview has come this far,
    straying_agreement: float = 0.6  # so its keyframes need only agree this well

    # Reporting.
    least_coverage: float = 0.35  # an occurrence shows this share of the query,
    enough_seconds: float = 8.0  # or this much of it
    change_discount: float = 0.97  # on the score, for other sound and for each place where the picture was changed

    def for_single_shots(self) -> Self:
        """For tracing, where one keyframe may be all that a source has in the query."""
        brief = replace(self, counted_keyframes=1, bridge_seconds=0.0, margin_seconds=3.5)
        return replace(brief, tries_leftovers=True, faint_alternatives=False)
