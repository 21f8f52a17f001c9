"""Says what two videos are to each other. `identical` and `same` promise that one of them can be deleted."""

from collections.abc import Iterator
from dataclasses import fields, replace

from clipmatch._util.likeness import is_plain_copy
from clipmatch.duplicates.choice import Choice, better_copy
from clipmatch.duplicates.records import Duplicate
from clipmatch.duplicates.wording import facts, unread_kinds
from clipmatch.records import Differences, Hit, Match, Video

_MIN_COVERAGE = 0.9  # leaves room for a leader or a platform's end card, but not for a programme after an intro


def identical(names: list[Video]) -> Iterator[Duplicate]:
    first, *others = names
    sound = "same" if first.has_sound else "absent"
    same = Differences((), (), False, 1.0, False, 0, None, None, 1.0, sound, False, ())
    for other in others:
        hit = Hit(other.name, 0, other.duration, 0, first.duration, 1.0, same, other)
        yield _duplicate(first, hit, "identical", 1.0, 1.0)


def repeated(query: Video, match: Match) -> Duplicate:
    own = _share(sum(pair.query_end - pair.query_start for pair in match.pairs), query)
    theirs = _share(sum(pair.end - pair.start for pair in match.pairs), match.video_info)
    return _duplicate(query, match, "repeated", own, theirs)


def judged(query: Video, match: Match) -> Duplicate | None:
    """In a match of whole videos, `missing` and `inserted` list all that only one of the two holds."""
    said, video = match.differences, match.video_info
    own = 1 - _share(sum(gap.end - gap.start for gap in said.missing), query, of_an_image=0)
    theirs = 1 - _share(sum(gap.end - gap.start for gap in said.inserted), video, of_an_image=0)
    if max(own, theirs) < _MIN_COVERAGE or _shares_only_a_cover(match):
        return None
    if min(own, theirs) < _MIN_COVERAGE or query.kind != video.kind:
        is_contained = query.kind == "image" if query.kind != video.kind else own > theirs
        return _duplicate(query, match, "contained" if is_contained else "contains", own, theirs)
    said = replace(said, uncertain=tuple(sorted({*said.uncertain, *unread_kinds(query), *unread_kinds(video)})))
    verdict = "same" if is_plain_copy(said) and not said.missing else "version"
    return _duplicate(query, replace(match, differences=said), verdict, own, theirs)


def _shares_only_a_cover(match: Match) -> bool:
    """Under a picture that never moves, the sound is the content."""
    changes = match.differences.sound_changes
    replaced = sum(change.end - change.start for change in changes if change.kind == "replaced")
    return match.differences.still and replaced > (match.end - match.start) / 2


def _duplicate(query: Video, hit: Hit, verdict: str, own: float, theirs: float) -> Duplicate:
    keep = better_copy(query, hit.video_info, hit.differences) if verdict in ("identical", "same") else Choice()
    return Duplicate(
        **{field.name: getattr(hit, field.name) for field in fields(Hit)},
        query=query.name,
        verdict=verdict,
        group=0,
        query_coverage=own,
        video_coverage=theirs,
        query_facts=facts(query),
        video_facts=facts(hit.video_info),
        keep=keep.name,
        keep_reason=keep.reason,
        query_file_missing=query.file_missing,
    )


def _share(seconds: float, video: Video, of_an_image: float = 1) -> float:
    return min(1.0, seconds / video.duration) if video.duration else of_an_image
