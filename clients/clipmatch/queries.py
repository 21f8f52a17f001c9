"""The SDK's methods that put a file, or a video of the library, as a query."""

import os
from collections.abc import Callable, Generator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from clipmatch import convert, uploads
from clipmatch.records import Filter, InLibrary, Match, Shot, Source
from clipmatch.results import OnProgress, Results, records_of, saving_pictures
from clipmatch.storyboard import Keyframe, Storyboard
from clipmatch.uploads import File
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch.v1 import match_pb2
from clipmatch.v1.storyboard_pb2 import ReadStoryboardRequest, StoryboardOptions
from clipmatch.videos import VideoMethods

Query = File | InLibrary


class QueryMethods(VideoMethods):
    def search(
        self,
        clip: Query,
        *,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Match]:
        """Every occurrence of a clip or a still image, best first. `start` and `end` choose a part of the clip."""
        options = self._match_options(start, end, where)
        return Results(records_of(self._ask("Search", pb.SearchRequest, options, clip, timeout), on_progress))

    def trace(
        self,
        edit: Query,
        *,
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Source]:
        """The source of each stretch of an edit, in the edit's order. Stretches with no source are left out."""
        options = self._match_options(start, end, where)
        return Results(records_of(self._ask("Trace", pb.TraceRequest, options, edit, timeout), on_progress))

    def shots(
        self,
        video: Query,
        *,
        pictures: str | os.PathLike[str] | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> Results[Shot]:
        """The shots of a video, in order. Its keyframes, contact sheets and slices go into the folder `pictures`."""
        options = pb.ShotsOptions(illustrate=bool(pictures))
        records = records_of(self._ask("FindShots", pb.FindShotsRequest, options, video, timeout), on_progress)
        return Results(saving_pictures(records, Path(pictures)) if pictures else records)

    def storyboard(
        self, video: Query, *, start: float = 0, end: float | None = None, timeout: float | None = None
    ) -> Storyboard:
        """The shots and keyframes of a stretch of a video."""
        options = StoryboardOptions(range=convert.range_message(start, end))
        records = records_of(self._ask("ReadStoryboard", ReadStoryboardRequest, options, video, timeout), None)
        found: Results[Any] = Results(records)
        shots = tuple(each for each in found if isinstance(each, Shot))
        return Storyboard(found.report.query, shots, tuple(each for each in found if isinstance(each, Keyframe)))

    def _match_options(self, start: float, end: float | None, where: Filter | None) -> match_pb2.MatchOptions:
        return match_pb2.MatchOptions(
            filter=convert.filter_message(where),
            query_range=convert.range_message(start, end),
        )

    def _ask(
        self, method: str, request: Callable[..., object], options: Any, query: Query | None, timeout: float | None
    ) -> Generator[Any]:
        """Sends the options and the query to a streaming method of the gateway, and yields its responses."""
        options.collection = self._collection
        if isinstance(query, InLibrary):
            options.query_video, query = self.get(query.name, timeout=timeout).name, None
        by_path = self._embedded is not None
        with nullcontext(tuple) if query is None else uploads.opened(query, by_path) as pieces:
            yield from self._stream(
                lambda stub: getattr(stub, method)(uploads.requests(request, options, pieces)), timeout
            )
