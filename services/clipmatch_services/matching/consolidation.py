"""Makes one account of many sightings: joins those of one stretch, and gives each place to the best of its rivals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from clipmatch_services.matching.spans import gaps, hull
from clipmatch_services.matching.stretch import SLACK, Proof, ShotPair, Stretch

_WORTH_KEEPING = 1.0  # seconds
_ECHOED = 50  # bounds the work on a shot that loops thousands of times


def consolidated(stretches: Iterable[Stretch]) -> list[Stretch]:
    """Joins sightings of one stretch from overlapping windows. Of two rivals, the better one has the place."""
    kept: list[Stretch] = []
    by_minute: defaultdict[tuple[str, int], list[Stretch]] = defaultdict(list)

    def minutes(stretch: Stretch) -> list[list[Stretch]]:
        first, last = (int(time // 60) for time in stretch.video)
        return [by_minute[stretch.content.id, minute] for minute in range(first, last + 1)]

    for stretch in sorted(_joined(stretches), key=_merit, reverse=True):
        rivals = [other for minute in minutes(stretch) for other in minute if other.rivals(stretch)]
        for part in _left_by(rivals, stretch) if rivals else [stretch]:
            kept.append(part)
            for minute in minutes(part):
                minute.append(part)
    return _without_echoes(kept)


def _left_by(rivals: list[Stretch], stretch: Stretch) -> list[Stretch]:
    if not stretch.moves_alike:
        return []
    parts = (stretch.part(gap) for gap in gaps(stretch.query, [rival.query for rival in rivals]))
    return [part for part in parts if part.query.duration >= _WORTH_KEEPING and not any(map(part.rivals, rivals))]


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    running: list[Stretch] = []
    for stretch in sorted(stretches, key=lambda stretch: (stretch.content.id, stretch.video.start)):
        still_running = []
        for earlier in running:
            if earlier.content.id != stretch.content.id or earlier.video.end < stretch.video.start - SLACK:
                joined.append(earlier)
            elif _continues(earlier, stretch):
                stretch = _join(earlier, stretch)
            else:
                still_running.append(earlier)
        running = [*still_running, stretch]
    return joined + running


def _without_echoes(stretches: list[Stretch]) -> list[Stretch]:
    """Within one shot, a still fits anywhere and a recurring movement nearly fits again: only the best place counts."""
    kept: defaultdict[tuple[str, int | None], list[Stretch]] = defaultdict(list)
    for stretch in sorted(stretches, key=_merit, reverse=True):
        same_shot = kept[stretch.content.id, stretch.shot]
        if stretch.shot is None or not any(_is_echo(stretch, better) for better in same_shot[:_ECHOED]):
            same_shot.append(stretch)
    return [stretch for same_shot in kept.values() for stretch in same_shot]


def _is_echo(stretch: Stretch, better: Stretch) -> bool:
    if not better.is_proven or stretch.query.overlap(better.query) < stretch.query.duration / 2:
        return False
    return not stretch.moves_alike or 1.01 - stretch.similarity > 2 * (1.01 - better.similarity)


def _merit(stretch: Stretch) -> tuple[bool, bool, float]:
    likelihood = (1.1 if stretch.proof == Proof.PLACE else 1) * (0.9 if stretch.is_retimed else 1)
    return stretch.is_proven, stretch.is_provable, likelihood * stretch.weight * stretch.similarity**4


def _continues(earlier: Stretch, later: Stretch) -> bool:
    """Whether the later one overlaps the earlier on the same line, and goes on past its end."""
    moment = later.query.start
    return (
        earlier.query.start + SLACK < moment < earlier.query.end - SLACK
        and later.query.end > earlier.query.end + SLACK
        and abs(earlier.video_time(moment) - later.video.start) <= SLACK
    )


def _join(earlier: Stretch, later: Stretch) -> Stretch:
    seam = (later.query.start + earlier.query.end) / 2
    before = [pair for pair in earlier.pairs if pair.query.start <= seam]
    after = [pair for pair in later.pairs if pair.query.end > seam]
    left, right = before.pop(), after.pop(0)
    across = ShotPair(
        hull([left.query, right.query]), hull([left.video, right.video]), (left.similarity + right.similarity) / 2
    )
    return replace(
        max(earlier, later, key=_merit),
        pairs=[*before, across, *after],
        shot=earlier.shot if earlier.shot == later.shot else None,
        frames=range(earlier.frames.start, later.frames.stop),
        nearby_cuts=earlier.nearby_cuts | later.nearby_cuts,
        sound=max(earlier.sound, later.sound),
        changes=earlier.changes + later.changes,
    )
