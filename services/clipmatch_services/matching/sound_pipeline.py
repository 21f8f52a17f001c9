"""The matcher's first three stages for sound."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from clipmatch_services.common.sound_settings import SOUND
from clipmatch_services.common.tracks import SOUND_RATE
from clipmatch_services.matching.align.sound import SoundAlignment, agreeing_parts, follow
from clipmatch_services.matching.config import Settings
from clipmatch_services.matching.differences.sound import of_the_same_recording
from clipmatch_services.matching.findings import Correspondence, Findings
from clipmatch_services.matching.pipeline import Pipeline
from clipmatch_services.matching.reference import Content
from clipmatch_services.matching.retrieve.sound import SoundCandidate, SoundReading, SoundReference, TimeMap
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.sound_window import SoundWindow
from clipmatch_services.matching.verify.sound import SoundModels, judged, measure, stored_sound_models


class Place(NamedTuple):
    content: Content
    whole: SoundAlignment
    rivals: list[SoundAlignment]  # the best other places in the same piece


class SoundMatcher(Pipeline[SoundWindow]):
    _hurries = False  # leaves out what an older library has not indexed yet

    def __init__(
        self, reference: SoundReference, settings: Settings, own_name: str = "", models: SoundModels | None = None
    ) -> None:
        super().__init__(settings, own_name)
        self._reference, self._models = reference, models or stored_sound_models()

    def _verified(self, window: SoundWindow) -> list[MatchedSegment]:
        self.counts.sound_rows += len(window.sound)
        self.counts.informative_sound_rows += int(window.informative.sum())
        if not window.is_matchable:
            return []
        segments = self._examine(window, self._retrieve(window))
        if segments or not self._settings.second_look:
            return segments
        if segments := self._examine(window, self._retrieve(window, second_look=True)):
            return segments
        # The codes survive a few per cent of pitch, but not ten.
        pitches = SOUND.second_look_pitches
        found = [replace(each, pitch=bands) for bands in pitches for each in self._retrieve(window.lowered(bands))]
        return self._examine(window, sorted(found, key=lambda each: -each.significance), is_repitched=True)

    def _examine(
        self, window: SoundWindow, candidates: Sequence[SoundCandidate], is_repitched: bool = False
    ) -> list[MatchedSegment]:
        segments = []
        for place in aligned(window, candidates, self._reference):
            if is_repitched and not place.whole.pitch:  # the first look has had its chance at such places
                continue
            verified = list(self._verify(place))
            self.counts.count("proof", 1, bool(verified))
            segments += verified
        return segments

    def _retrieve(self, window: SoundWindow, second_look: bool = False) -> list[SoundCandidate]:
        candidates, left_out = self._reference.similar_sounds(window, self._hurries, second_look)
        self.counts.sounds_left_out += left_out
        return candidates

    def _verify(self, place: Place) -> Iterator[MatchedSegment]:
        content, whole, rivals = place
        for part in agreeing_parts(whole, self._models.boundaries):
            evidence = measure(part, whole, rivals)
            if (segment := judged(content, part, evidence, self._models.verifier)).confidence >= SOUND.threshold:
                is_warped = bool(evidence.agreement.retimed or evidence.agreement.repitched)
                yield replace(segment, findings=_findings(segment, part, is_warped))


def _findings(segment: MatchedSegment, part: SoundAlignment, is_warped: bool) -> Findings:
    """Sharp attacks that fall between two rows can look like added sound. The slow features are not misled."""
    findings = of_the_same_recording(Correspondence(segment.query, segment.ref), part.query, part.ref.window, is_warped)
    # Past the seam of two recordings, the rows may be half a row out.
    nearby = [
        replace(part, line=part.line._replace(time=part.line.time + rows / SOUND_RATE)) for rows in (0, -0.5, 0.5)
    ]
    changes = (
        change
        for change in findings.sound.changes
        if all(each.similarity(change.span) < SOUND.plain_correlation for each in nearby)
    )
    return replace(findings, sound=findings.sound._replace(changes=tuple(changes)))


def aligned(window: SoundWindow, candidates: Sequence[SoundCandidate], reference: SoundReference) -> Iterator[Place]:
    """Piece by piece, so that only one piece's rivals are held at a time."""
    pieces = _by_piece(candidates)
    ranges = [(each.content, each.surroundings(window.span)) for piece in pieces for each in piece]
    readings = reference.read_sounds(ranges)
    for piece in pieces:
        lines = _followed(window, zip(piece, islice(readings, len(piece)), strict=True))
        best = list(islice(lines, SOUND.max_rivals))
        for whole in chain(best, lines):
            yield Place(piece[0].content, whole, [rival for rival in best if rival is not whole])


def _by_piece(candidates: Sequence[SoundCandidate]) -> list[list[SoundCandidate]]:
    """Those that lie near each other in one video, as the repeats in a piece of music do. Each list is best first."""
    pieces: list[list[SoundCandidate]] = []
    for each in sorted(candidates, key=lambda each: (each.content.id, each.line.time)):
        last = pieces[-1][-1] if pieces else None
        if not last or last.content.id != each.content.id or each.line.time - last.line.time > SOUND.piece_seconds:
            pieces.append([])
        pieces[-1].append(each)
    return [sorted(piece, key=lambda each: -each.significance) for piece in pieces]


def _followed(window: SoundWindow, piece: Iterable[tuple[SoundCandidate, SoundReading]]) -> Iterator[SoundAlignment]:
    """A line is followed through the whole window, so the other candidates on it are skipped."""
    lines: list[TimeMap] = []
    for candidate, read in piece:
        if any(line.passes(candidate.line) for line in lines) or not (ref := read()):
            continue
        whole = follow(window, ref, candidate.line, candidate.pitch)
        # Two candidates may lead to one line, which must not be its own rival.
        if whole and not any(line.passes(whole.line) for line in lines):
            lines.append(whole.line)
            yield whole
