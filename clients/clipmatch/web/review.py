"""A review of duplicates, group by group. It ends in two files, and deletes nothing."""

import json
import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

from clipmatch.buckets import S3Object
from clipmatch.cutting.files import file_of, has_changed
from clipmatch.duplicates.records import Duplicate
from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.library import Library
from clipmatch.records import Video
from clipmatch.web.jobs import Job
from clipmatch.web.questions import video_named

JUDGED, DISCARD = "judged-pairs.jsonl", "discard.txt"


@dataclass(frozen=True, eq=False)
class Group:
    videos: dict[str, Video]  # by name
    pairs: Sequence[Duplicate]

    @property
    def key(self) -> frozenset[tuple[str, str]]:
        return frozenset((name, video.content_hash) for name, video in self.videos.items())

    def reasons_to_keep(self, name: str) -> list[str]:
        return list(dict.fromkeys(pair.keep_reason for pair in self.pairs if pair.keep == name))

    @property
    def suggested(self) -> frozenset[str]:
        """The copies that can go: those that lost to a copy that never lost, or to another that can go."""
        losses = [
            (pair.keep, name) for pair in self.pairs for name in {pair.query, pair.video} - {pair.keep} if pair.keep
        ]
        losers = {loser for _, loser in losses}
        covered = {name for name, video in self.videos.items() if name not in losers and not video.file_missing}
        while more := {loser for winner, loser in losses if winner in covered} - covered:
            covered |= more
        return frozenset(covered & losers)


class Review:
    def __init__(self, library: Library) -> None:
        self._library = library
        self.job: Job | None = None
        self.groups: list[Group] = []
        self.incomplete: Sequence[str] = ()  # why pairs may be missing
        self._earlier: Sequence[tuple[str, str]] = ()
        self._discarded: dict[frozenset[tuple[str, str]], frozenset[str]] = {}  # by a group's key
        self._unsaved: set[str] = set()  # of the two files

    def compare(self, earlier: Sequence[tuple[str, str]]) -> None:
        """Skips the pairs that were judged `earlier`. A group that comes out as before keeps its decision."""
        if self.job and self.job.is_running:
            raise PreconditionError("The library is being compared already.")

        def work(job: Job) -> None:
            pairs = self._library.duplicates(ignore=earlier, on_progress=job.report)
            self.groups, self.incomplete, self._earlier = self._grouped(pairs), pairs.incomplete, earlier

        self.job = Job(work)

    def decision(self, group: Group) -> frozenset[str] | None:
        """The names to discard, or None while the group is undecided."""
        return self._discarded.get(group.key)

    @property
    def decided(self) -> list[tuple[Group, frozenset[str]]]:
        return [(group, names) for group in self.groups if (names := self.decision(group)) is not None]

    def decide(self, group: Group, discarded: Collection[str]) -> None:
        if not group.videos.keys() >= set(discarded):
            raise InvalidInputError("The groups have changed. Reload the page.")
        self._check_a_copy_stays(group, discarded)
        for name in discarded:
            self._line(group.videos[name])
        self._discarded[group.key], self._unsaved = frozenset(discarded), {JUDGED, DISCARD}

    def undo(self, group: Group) -> None:
        if self._discarded.pop(group.key, None) is not None:
            self._unsaved = {JUDGED, DISCARD}

    def save(self, name: str) -> bytes:
        """The content of JUDGED or DISCARD."""
        content = self._judged_pairs() if name == JUDGED else self._discard_list()
        self._unsaved.discard(name)
        return content

    def rescue(self) -> Path | None:
        """If a decision was never saved, writes both files to a new folder in the working directory."""
        if not (self._unsaved and self.decided):
            return None
        folder = Path(tempfile.mkdtemp(prefix="clipmatch-review-", dir="." if os.access(".", os.W_OK) else None))
        for name in (JUDGED, DISCARD):
            (folder / name).write_bytes(self.save(name))
        return folder

    def _judged_pairs(self) -> bytes:
        lines: list[dict[str, object]] = [{"query": query, "video": video} for query, video in self._earlier]
        lines += [
            {"query": pair.query, "video": pair.video, "discard": sorted(discarded & {pair.query, pair.video})}
            for group, discarded in self.decided
            for pair in group.pairs
        ]
        return "".join(json.dumps(line) + "\n" for line in lines).encode()

    def _discard_list(self) -> bytes:
        """The files are looked at again, as hours may have passed since they were compared."""
        lines = []
        for group, discarded in self.decided:
            self._check_a_copy_stays(group, discarded)
            lines += [self._line(video) for name in sorted(discarded) if (video := self._unchanged(group.videos[name]))]
        return os.fsencode("".join(f"{line}\n" for line in lines))

    def _check_a_copy_stays(self, group: Group, discarded: Collection[str]) -> None:
        kept = [video for name, video in group.videos.items() if name not in discarded]
        if not kept:
            raise InvalidInputError("Keep at least one copy.")
        if not discarded:
            return
        subject = f"Group {self.groups.index(group) + 1} could lose its last copy"
        for video in [each for each in kept if not each.file_missing] or kept:
            if not self._unchanged(video):
                raise InvalidInputError(f"{subject}: {video.name} is missing or has changed.")
        kept_files = {_resolved(file) for file in map(file_of, kept) if file}
        for name in discarded:
            if (file := file_of(group.videos[name])) and _resolved(file) in kept_files:
                raise InvalidInputError(f"{subject}: {name} is the very file of a copy that you keep.")

    def _unchanged(self, video: Video) -> Video | None:
        """The video, if the library and its file still hold what was compared."""
        now = video_named(self._library, video.name)
        is_same = now and now.content_hash == video.content_hash and not now.file_missing
        return now if now and is_same and not has_changed(now) else None

    @staticmethod
    def _line(video: Video) -> str:
        """A file that is not at hand is written as host:path, which no local file can be mistaken for."""
        line = str(file_of(video) or (f"upload:{video.name}" if video.origin.startswith("upload:") else video.origin))
        if video.program:
            raise InvalidInputError(f"The file of {video.name} holds other programmes too, so it cannot be discarded.")
        if len(line.splitlines()) > 1:
            raise InvalidInputError(f"{line!r} cannot stand in a list, as its name has a line break. Rename it first.")
        return line

    def _grouped(self, pairs: Sequence[Duplicate]) -> list[Group]:
        facts, groups = cache(self._library.get), []
        for _, members in groupby(pairs, lambda pair: pair.group):
            listed = list(members)
            videos = {video.name: video for pair in listed for video in (facts(pair.query), pair.video_info)}
            groups.append(Group(videos, listed))
        return groups


def _resolved(file: Path | S3Object) -> Path | S3Object:
    return file.resolve() if isinstance(file, Path) else file
