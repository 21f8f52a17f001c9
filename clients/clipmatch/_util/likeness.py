"""Which differences count: for an airing to be complete, and for two videos to be the same."""

from clipmatch.records import Box, Differences

_MIN_WHOLE_FRAME = 0.95  # of the area; encoders trim a few lines to fit their blocks
_MAX_SPEED_ERROR = 0.02
_MIN_WHOLE_CLIP = 0.97
_PAL_SPEED_UP, _PAL_TOLERANCE = 25 / 24, 0.005  # the tolerance takes in 23.976 frames a second


def area(box: Box | None) -> float:
    return (box.right - box.left) * (box.bottom - box.top) if box else 1


def is_part(box: Box | None) -> bool:
    """Whether it is noticeably less than the whole frame."""
    return area(box) < _MIN_WHOLE_FRAME


def is_retimed(differences: Differences) -> bool:
    return bool(differences.speed) and abs(differences.speed - 1) > _MAX_SPEED_ERROR


def _is_pal_speed_up(speed: float) -> bool:
    """Television at 25 frames a second shows every frame of a film that was shot at 24, a little faster."""
    return abs(max(speed, 1 / speed) - _PAL_SPEED_UP) < _PAL_TOLERANCE


def is_complete(differences: Differences, clip_is_query: bool = True) -> bool:
    """Whether all of a clip aired, in order, with nothing between, and with its own picture and sound.

    Channels scale, frame and delay what they air, so those do not count. Nor does sound under a silent clip.
    """
    harmless = "added" if clip_is_query else "muted"
    return differences.coverage >= _MIN_WHOLE_CLIP and not (
        differences.missing
        or differences.inserted
        or differences.reordered
        or differences.reversed
        or differences.picture_changes
        or differences.colour
        or differences.sound == "different"
        or any(change.kind != harmless for change in differences.sound_changes)
        or "picture" in differences.uncertain
    )


def is_plain_copy(differences: Differences) -> bool:
    """Whether the footage that both sides hold differs in nothing but quality, borders and the sound's offset."""
    is_reframed = not differences.letterboxed and (is_part(differences.region) or is_part(differences.query_region))
    return not (
        differences.inserted
        or differences.reordered
        or differences.reversed
        or (is_retimed(differences) and not _is_pal_speed_up(differences.speed))
        or is_reframed
        or differences.mirrored
        or differences.quarter_turns
        or differences.rotation
        or differences.zoom
        or differences.colour
        or differences.picture_changes
        or differences.sound == "different"
        or differences.sound_changes
        or differences.uncertain
    )
