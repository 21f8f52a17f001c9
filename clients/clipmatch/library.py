"""The SDK: one library, embedded or on a server."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Self

from clipmatch._client import (
    adding,
    airings,
    collections,
    concepts,
    describing,
    duplicates,
    entries,
    exporting,
    federation,
    images,
    monitoring,
    queries,
    similar,
)
from clipmatch._client.concepts import Name
from clipmatch._client.federation import PeerResults
from clipmatch._client.queries import Query
from clipmatch._client.results import OnProgress, Results
from clipmatch._client.session import Session
from clipmatch._client.similar import LookAlikes, Marks
from clipmatch._client.uploads import File
from clipmatch._util.selectors import may_be_several, selector
from clipmatch.concepts.records import Annotation, Attachment, Concept, Findings
from clipmatch.descriptions import Described
from clipmatch.duplicates.records import Duplicates
from clipmatch.errors import ClipmatchError
from clipmatch.looks import DEFAULT_TOP, Profile
from clipmatch.monitoring.records import WAIT_SECONDS, Airing, LoggedAiring, Missed, NotRecorded
from clipmatch.peers.records import DEFAULT_HOPS, HeldLookAlike, HeldMatch
from clipmatch.records import Added, Filter, InLibrary, Match, MatchBy, Media, Shot, Source, Status, Video
from clipmatch.storyboard import Storyboard


class Library:
    """Made by `clipmatch.open` or `clipmatch.connect`, and safe to share between threads.

    Every `timeout` is in seconds, includes retries, and defaults to the library's own.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels any calls that are still running, and stops embedded services."""
        self._session.close()

    @property
    def spans_collections(self) -> bool:
        """Whether it was opened on several collections or a pattern. Then it can be queried, but not changed."""
        return may_be_several(self._session.collection)

    def in_collection(self, collection: str | Sequence[str]) -> "Library":
        """The same library, for another collection or several. They share a connection, so closing one closes both."""
        return Library(replace(self._session, collection=selector(collection)))

    def collections(self, pattern: str | Sequence[str] = "*", *, timeout: float | None = None) -> list[str]:
        """The names of the library's collections that fit a pattern, and that the token may read."""
        return collections.names(self._session.existing().within(timeout), pattern)

    def drop_collection(self, name: str, *, timeout: float | None = None) -> int:
        """Erases a whole collection for good, and returns the number of its videos. Their files are left alone."""
        return collections.drop(self._session.existing().within(timeout), name)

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
        A file that was moved keeps its video, with its labels, time and attachments.
        `replace` decodes it in any case, and allows other content under a name that was added from elsewhere.
        Subtitles that lie beside a path, as film.srt does beside film.mp4, are attached to the video.
        """
        return adding.add(
            self._session.single().within(timeout),
            file,
            name=name,
            labels=labels,
            recorded_at=recorded_at,
            replace=replace,
            on_progress=on_progress,
        )

    def add_images(
        self,
        paths: Iterable[str | os.PathLike[str]],
        *,
        labels: Mapping[str, str] | None = None,
        recorded_at: datetime | None = None,
        on_error: Callable[[str, ClipmatchError], object] | None = None,
        timeout: float | None = None,
    ) -> dict[str, Video]:
        """Does what `add` does for each path, but several times faster for small images. Returns their videos, by path.

        A file that cannot be added is an error, unless `on_error` takes it. `timeout` is for each call to the services.
        """
        return images.add_images(self._session.single().within(timeout), paths, labels or {}, recorded_at, on_error)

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
        return adding.add_and_search(
            self._session.single().within(timeout),
            file,
            name=name,
            labels=labels,
            recorded_at=recorded_at,
            replace=replace,
            on_progress=on_progress,
        )

    def status(self, *, timeout: float | None = None) -> Status:
        """Whether each service answers, and how much the collection holds."""
        return adding.status(self._session.within(timeout))

    def videos(self, where: Filter | None = None, *, timeout: float | None = None) -> Iterator[Video]:
        """The library's videos, by name. The timeout holds for each page."""
        return entries.videos(self._session.within(timeout), where)

    def get(self, name: str | os.PathLike[str], *, timeout: float | None = None) -> Video:
        """The video of this name, or added from this path, or the only one with this file name."""
        return entries.get(self._session.within(timeout), name)

    def update(
        self,
        name: str | os.PathLike[str],
        *,
        labels: Mapping[str, str] | None = None,
        recorded_at: datetime | None = None,
        timeout: float | None = None,
    ) -> Video:
        """Sets some labels, an empty value removing one, and the recording time. The rest is kept."""
        return entries.update(self._session.within(timeout), name, labels=labels, recorded_at=recorded_at)

    def remove(self, name: str | os.PathLike[str], *, timeout: float | None = None) -> Video:
        """Takes a video out of the library, and returns it as it was. Its file is left alone.

        It takes the whole name or the path: a bare file name could mean another folder's video.
        """
        return entries.remove(self._session.within(timeout), name)

    def missing(self, where: Filter | None = None, *, timeout: float | None = None) -> list[Video]:
        """The videos whose file has gone or was overwritten: what `clipmatch remove --missing` removes."""
        return entries.missing(self._session.within(timeout), where)

    def purge(self, *, timeout: float | None = None) -> None:
        """Erases now what is left in storage of the videos that have been removed from this collection."""
        entries.purge(self._session.within(timeout))

    def search(
        self,
        clip: Query,
        *,
        by: MatchBy | None = None,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Match]:
        """Every occurrence of a clip or a still image, best first. `start` and `end` choose a part of the clip.

        `by="sound"` matches by sound alone, which is the default for a clip that has no picture.
        """
        session = self._session.existing().within(timeout)
        return queries.search(session, clip, by=by, start=start, end=end, where=where, on_progress=on_progress)

    def trace(
        self,
        edit: Query,
        *,
        by: MatchBy | None = None,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        prefer: str | Sequence[str] = (),
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Source]:
        """The source of each stretch of an edit, in the edit's order. Stretches with no source are left out.

        Of several videos with the same footage it takes the best, or the first whose name fits a pattern of `prefer`.
        """
        session = self._session.existing().within(timeout)
        return queries.trace(
            session, edit, by=by, start=start, end=end, where=where, prefer=prefer, on_progress=on_progress
        )

    def shots(
        self,
        video: Query,
        *,
        pictures: str | os.PathLike[str] | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Shot]:
        """The shots of a video, in order. Its keyframes, contact sheets and slices go into the folder `pictures`."""
        return queries.shots(self._session.within(timeout), video, pictures=pictures, on_progress=on_progress)

    def storyboard(
        self, video: Query, *, start: float = 0, end: float | None = None, timeout: float | None = None
    ) -> Storyboard:
        """The shots and keyframes of a stretch of a video."""
        return queries.storyboard(self._session.within(timeout), video, start=start, end=end)

    def describe(
        self,
        only: str | Sequence[str] = (),
        *,
        where: Filter | None = None,
        models: Mapping[str, Name] | None = None,
        language: str = "",
        files: Name | Iterable[Name] = (),
        dry_run: bool = False,
        on_progress: OnProgress | None = None,
        on_notice: Callable[[str], object] | None = None,
        timeout: float | None = None,
    ) -> list[Described]:
        """Runs the larger models on whatever is new: on "pictures", "speech" and "text", or `only` on some of them.

        `models` gives a name on the Hugging Face Hub or a folder for a source. `files` are more places to look for the
        videos' files. `on_notice` is told of a download before it begins; by default that is logged as a warning.
        The timeout holds for all the pictures together, and for the speech or the text of each video.
        """
        return describing.describe(
            self._session.existing().within(timeout),
            only,
            where=where,
            models=models or {},
            language=language,
            files=files,
            dry_run=dry_run,
            on_progress=on_progress,
            on_notice=on_notice,
        )

    def similar(
        self,
        query: File | InLibrary | Profile | None = None,
        *,
        text: str | None = None,
        by: str | Sequence[str] = (),
        top: int = DEFAULT_TOP,
        whole: bool = False,
        like: Marks = (),
        unlike: Marks = (),
        auto: bool = False,
        feedback: str = "",
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> LookAlikes:
        """The shots or clips, or with `whole` the videos, that look or sound most like a clip, an image or a sound.

        `by` names one or more of `clipmatch.looks.DESCRIPTORS`; the first query by one has the library described.
        `like` and `unlike` are all the marks so far: results, stretches or names. `auto` learns with no marks.
        In place of a query, `text` describes in words what the shots should show. It needs `describe` to have run.
        """
        return similar.similar(
            self._session.existing().within(timeout),
            query,
            text=text,
            by=by,
            top=top,
            whole=whole,
            like=like,
            unlike=unlike,
            auto=auto,
            feedback=feedback,
            start=start,
            end=end,
            where=where,
            on_progress=on_progress,
        )

    def find(
        self, expression: str, *, where: Filter | None = None, limit: int | None = None, timeout: float | None = None
    ) -> Findings:
        """The time ranges for which an expression such as `dog AND pan` holds. A fault in it is an ExpressionError."""
        return concepts.find(self._session.existing().within(timeout), expression, where=where, limit=limit)

    def concepts(
        self,
        prefix: str = "",
        *,
        source: str = "",
        where: Filter | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> list[Concept]:
        """The vocabulary of the library, with the concepts that most videos have first."""
        return concepts.concepts(
            self._session.existing().within(timeout), prefix, source=source, where=where, limit=limit
        )

    def annotate(
        self, file: Name, *, video: Name | None = None, encoding: str = "UTF-8", timeout: float | None = None
    ) -> list[Attachment]:
        """Attaches a file of annotations (CSV, JSON Lines) or subtitles (SRT, WebVTT), in place of what it gave before.

        `video` is for rows that name none. A fault anywhere in the file leaves the library as it was.
        """
        return concepts.annotate(self._session.within(timeout), file, video=video, encoding=encoding)

    def attach(
        self, video: Name, name: str, annotations: Iterable[Annotation], *, timeout: float | None = None
    ) -> Attachment:
        """Keeps annotations under a name of your choice, in place of all that the video had under it."""
        return concepts.attach(self._session.within(timeout), video, name, annotations)

    def detach(self, name: Name, *, video: Name | None = None, timeout: float | None = None) -> list[Attachment]:
        """Removes the attachments of this name or from this file, from one video or from all, and returns them."""
        return concepts.detach(self._session.within(timeout), name, video=video)

    def attachments(self, where: Filter | None = None, *, timeout: float | None = None) -> list[Attachment]:
        """The subtitles and annotations that videos have been given, by video name."""
        return concepts.attachments(self._session.within(timeout), where)

    def watch(
        self,
        source: str | os.PathLike[str],
        *,
        by: MatchBy | None = None,
        where: Filter | None = None,
        recorded_at: datetime | None = None,
        wait: float = WAIT_SECONDS,
        on_drop: Callable[[str], None] = lambda cause: None,
        on_notice: Callable[[str], None] = lambda text: None,
        timeout: float | None = None,
    ) -> Generator[Airing | Missed, None, None]:
        """Each library clip that airs in a stream, as it ends, and each stretch of the stream that was missed.

        `source` is a URL, a file that may still be growing, or "-". A live URL is opened again after a drop, of which
        `on_drop` is told at once. A file is finished once it has not grown for `wait` seconds. `on_notice` is told
        what is left out, such as a sound track, and why a live source ended. The library's own timeout does not apply.
        With `by="sound"`, only the sound is watched, and the stream needs no picture.
        """
        session = replace(self._session.existing().single(), timeout=timeout)
        return monitoring.watch(
            session,
            source,
            by=by,
            where=where,
            recorded_at=recorded_at,
            wait=wait,
            on_drop=on_drop,
            on_notice=on_notice,
        )

    def airings(
        self,
        clip: File | InLibrary,
        *,
        by: MatchBy | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[LoggedAiring]:
        """Every airing of a clip in the videos that have a recording time, by the clock, joined across files.

        The report's `incomplete` names the videos without a recording time in which the clip occurs too.
        """
        return airings.airings(
            self._session.existing().within(timeout), clip, by=by, where=where, on_progress=on_progress
        )

    def not_recorded(self, where: Filter | None = None, *, timeout: float | None = None) -> list[NotRecorded]:
        """The gaps in each channel's recordings: between the filter's times, or else between its first and last."""
        return monitoring.not_recorded(self._session.existing().within(timeout), where)

    def recordings_before(
        self, moment: datetime, where: Filter | None = None, *, timeout: float | None = None
    ) -> list[Video]:
        """The recordings that were over by a time, oldest first: what `clipmatch remove --before` removes."""
        return monitoring.recordings_before(self._session.within(timeout), moment, where)

    def duplicates(
        self,
        *,
        clips: bool = False,
        where: Filter | None = None,
        ignore: Iterable[tuple[str, str]] = (),
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Duplicates:
        """Pairs of videos with the same footage, or with `clips` pairs of ranges, group by group.

        `ignore` has pairs of names that were judged already. The timeout holds for each video.
        """
        session = self._session.existing().single().within(timeout)
        return duplicates.duplicates(session, clips=clips, where=where, ignore=ignore, on_progress=on_progress)

    def export(self, video: File | InLibrary, output: str | os.PathLike[str], *, timeout: float | None = None) -> Media:
        """Writes a video's fingerprint to a .clipmatch file, which every method takes in the video's place.

        The file appears whole or not at all. It holds small keyframes.
        """
        return exporting.export(self._session.within(timeout), video, output)

    def search_peers(
        self,
        clip: File | InLibrary,
        *,
        by: MatchBy | None = None,
        start: float = 0,
        end: float | None = None,
        ttl: int = DEFAULT_HOPS,
        timeout: float | None = None,
    ) -> PeerResults[HeldMatch]:
        """As `search`, in the server's own library and in those of the peers within `ttl` hops of it."""
        return federation.search_peers(self._session.within(timeout), clip, by=by, start=start, end=end, ttl=ttl)

    def similar_at_peers(
        self,
        query: File | InLibrary | Profile,
        *,
        by: str | Sequence[str] = (),
        top: int = DEFAULT_TOP,
        whole: bool = False,
        like: Marks = (),
        unlike: Marks = (),
        auto: bool = False,
        feedback: str = "",
        agent: bool = False,
        start: float = 0,
        end: float | None = None,
        ttl: int = DEFAULT_HOPS,
        flood: bool = False,
        community: int = 0,
        timeout: float | None = None,
    ) -> PeerResults[HeldLookAlike]:
        """As `similar`, by one descriptor, and with marks only on the server's own videos.

        Up to `community` peers that answered such a query well are asked, or if none is known or with `flood`, all
        within `ttl` hops. `auto` learns at the server from the peers' results; `agent` learns at the peers.
        """
        return federation.similar_at_peers(
            self._session.within(timeout),
            query,
            by=by,
            top=top,
            whole=whole,
            like=like,
            unlike=unlike,
            auto=auto,
            feedback=feedback,
            agent=agent,
            start=start,
            end=end,
            ttl=ttl,
            flood=flood,
            community=community,
        )
