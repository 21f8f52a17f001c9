"""Every hand-set number of matching by sound.

A row is a 25th of a second of the sound track.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SoundSettings:
    # Features. Stored codes depend on these, so a change needs a new codebook and a new fit.
    floor_decibels: float = -85.0  # codecs disagree about anything quieter
    rhythm_rows: tuple[float, float] = (1.0, 5.0)  # the two blurs whose difference is the slow feature
    detail_rows: tuple[float, float] = (0.0, 1.2)  # and the fast one
    common_share: float = 0.75  # how much of a change is removed if the neighbouring bands have it too
    min_change: float = 0.2  # decibels; a band that changes less is steady
    range_decibels: float = 40.0  # a band that is further below the loudest holds only leakage
    min_bands: int = 5  # loud enough and not steady within one second, for that to be more than a tone or a hum

    # Retrieval. A significance is in standard deviations above chance.
    section_seconds: float = 10.0  # each limit below is for this much of the query
    small_library_codes: int = 1 << 19  # 12 hours; with fewer, a key has two codes and not three
    code_choices: tuple[int, int] = (6, 9)  # for each code of a short key, and of a long one
    probes: int = 256  # the most keys that are looked up for each row
    max_postings: int = 300_000
    second_look_keys: int = 8  # times as many probes and postings, for a query that has found nothing
    max_scored_hits: int = 30_000  # the others are dropped at a glance
    shortlist: int = 400  # places that are scored at every speed
    candidates: int = 6  # places that are aligned though chance could explain them
    max_candidates: int = 2000
    min_significance: float = 5.0  # about the best that chance reaches in an hour
    clear_significance: float = 7.0  # chance does not reach this in 1,000 hours
    reach_seconds: tuple[float, float] = (1.5, 6.0)  # a place is scored over both distances, to each side
    max_retime: float = 0.125  # the speed may differ by this share
    speed_step: float = 0.025
    second_look_pitches: tuple[float, ...] = (-0.5, 0.5)  # in bands, for a query that has found nothing

    # Alignment.
    slack_rows: float = 3.0  # how far a retrieved place may be out
    min_agreement: float = 1.2  # summed over the rows and divided by the root of their number; chance gives 0.8
    pitch_shifts: tuple[float, ...] = (0, -0.25, 0.25, -0.5, 0.5)  # in bands; half a band is 12%
    retime_gain: float = 0.03  # another speed must agree better by this share
    repitch_gain: float = 0.08  # and another pitch, which also gains by smoothing noise across the bands
    edge_cost: float = 12.0  # the log odds that it takes to begin or end a segment within the query
    slight_doubt: float = 1.5  # in log odds, for one row
    min_seconds: float = 0.8  # of a segment, and of the sound in a query

    # Verification.
    threshold: float = 0.9  # the confidence that accepts a segment
    min_shift_rows: int = 6  # a place this far from the best is surely wrong
    piece_seconds: float = 300.0  # places that lie further apart are no refrains of each other
    max_rivals: int = 16  # the best places in one piece, with which each of its places is compared
    plain_correlation: float = 0.92  # of the slow features, in a passage to which nothing has been added

    # Watching.
    watch_window_seconds: float = 10.0
    watch_step_seconds: float = 1.5  # between two looks at the stream


SOUND = SoundSettings()
