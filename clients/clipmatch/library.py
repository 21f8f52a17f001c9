"""The SDK: one library, embedded or on a server."""

from collections.abc import Mapping
from datetime import datetime
from typing import Self

from clipmatch import convert, entries
from clipmatch.concepts.sdk import ConceptMethods
from clipmatch.monitoring.sdk import MonitoringMethods
from clipmatch.peers.sdk import SharingMethods
from clipmatch.records import Added, Match, Status, Video
from clipmatch.results import OnProgress, records_of
from clipmatch.uploads import File
from clipmatch.v1 import gateway_pb2 as pb


class Library(ConceptMethods, MonitoringMethods, SharingMethods):
    """Made by `clipmatch.open` or `clipmatch.connect`, and safe to share between threads.

    Every `timeout` is in seconds, includes retries, and defaults to the library's own.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels any calls that are still running, and stops embedded services."""
        self._connection.close()
        if self._embedded:
            self._embedded.close()

    def add(
        self,
        file: File,
        *,
        name: str = "",
        labels: Mapping[str, str] | None = None,
        recorded_at: datetime | None = None,
        replace: bool = False,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Video:
        """Stores a video, image or sound, and returns once it is durable and searchable.

        A path is named by itself, and skipped unread if it has not changed; bytes and file objects need a `name`.
        `replace` allows other content under a name that was added from elsewhere.
        Subtitles that lie beside a path, as film.srt does beside film.mp4, are attached to the video.
        """
        options = pb.AddOptions(entry=convert.entry_message(name, labels or {}, recorded_at), replace=replace)
        return self._add(file, options, on_progress, timeout).video

    def add_and_search(
        self,
        file: File,
        *,
        name: str = "",
        labels: Mapping[str, str] | None = None,
        recorded_at: datetime | None = None,
        replace: bool = False,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Added:
        """Adds a file as `add` does, and returns its occurrences in the other videos too, from one decode."""
        entry = convert.entry_message(name, labels or {}, recorded_at)
        return self._add(file, pb.AddOptions(entry=entry, replace=replace, search=True), on_progress, timeout)

    def status(self, *, timeout: float | None = None) -> Status:
        """Whether each service answers, and how much the collection holds."""
        request = pb.GetStatusRequest(collection=self._collection)
        return convert.status(self._call(lambda stub: stub.GetStatus(request), timeout))

    def _add(self, file: File, options: pb.AddOptions, on_progress: OnProgress | None, timeout: float | None) -> Added:
        added = self._store(file, options, on_progress, timeout)
        self._attach_subtitles_beside(file, added.video, timeout)
        return added

    def _store(
        self, file: File, options: pb.AddOptions, on_progress: OnProgress | None, timeout: float | None
    ) -> Added:
        entry = options.entry
        size_bytes = entries.identify(entry, file)
        if size_bytes is not None and (held := self._look_up(entry.name, timeout)):
            if entries.is_unchanged(entry, size_bytes, held) and not (options.search or options.replace):
                annotated = entry.labels or entry.HasField("recorded_at")
                return Added(self._update(entry, timeout) if annotated else convert.video(held), ())
            if held.entry.origin == entry.origin:
                entry.CopyFrom(entries.with_annotations_of(held.entry, entry))
        *found, video = records_of(self._ask("AddVideo", pb.AddVideoRequest, options, file, timeout), on_progress)
        return Added(video, tuple(record for record in found if isinstance(record, Match)))
