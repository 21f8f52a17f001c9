"""The SDK's look-alike search."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from google.protobuf.message import DecodeError

from clipmatch import convert, uploads
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.looks import DEFAULT_TOP, MOST_RESULTS, LookAlike, Mark, Profile
from clipmatch.records import Filter, InLibrary, Report, ShotPair, Video
from clipmatch.results import OnProgress, Results
from clipmatch.rpc.connection import Connection
from clipmatch.uploads import File
from clipmatch.v1 import looks_pb2
from clipmatch.v1.gateway_pb2 import FindSimilarRequest

Marks = Iterable[LookAlike | Mark | str]


class LookAlikes(Results[LookAlike]):
    def __init__(self, records: Iterable[LookAlike | Profile | Report]) -> None:
        def without_profile() -> Generator[LookAlike | Report, None, None]:
            for record in records:
                if isinstance(record, Profile):
                    self._profile = record
                else:
                    yield record

        super().__init__(without_profile())

    @property
    def profile(self) -> Profile:
        """The query as descriptors. A later round that is given this, and not the file, decodes nothing."""
        self.report  # noqa: B018 (waits for the end, and raises if the call failed)
        return self._profile


class SimilarMethods:
    """A part of `Library`."""

    _connection: Connection
    _collection: str
    _limit: Callable[[float | None], float | None]
    _pieces: Callable[[File | InLibrary], AbstractContextManager[uploads.Pieces]]
    get: Callable[..., Video]

    def similar(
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
        start: float = 0,
        end: float | None = None,
        where: Filter | None = None,
        on_progress: OnProgress | None = None,
        timeout: float | None = None,
    ) -> LookAlikes:
        """The shots or clips, or with `whole` the videos, that look or sound most like a clip, an image or a sound.

        `by` names one or more of `clipmatch.looks.DESCRIPTORS`; the first query by one has the library described.
        `like` and `unlike` are all the marks so far: results, stretches or names. `auto` learns with no marks.
        """
        if not 1 <= top <= MOST_RESULTS:
            raise InvalidInputError(f"Ask for 1 to {MOST_RESULTS} results.", "BAD_TOP")
        options = looks_pb2.SimilarOptions(
            collection=self._collection,
            filter=convert.filter_message(where),
            query_range=convert.range_message(start, end),
            by=map(convert.text, [by] if isinstance(by, str) else by),
            top=top,
            whole=whole,
            feedback=convert.text(feedback),
            auto=auto,
        )
        return LookAlikes(
            self._ask_similar(options, query, listed_marks(like), listed_marks(unlike), on_progress, timeout)
        )

    def _ask_similar(
        self,
        options: looks_pb2.SimilarOptions,
        query: File | InLibrary | Profile,
        like: Marks,
        unlike: Marks,
        on_progress: OnProgress | None,
        timeout: float | None,
    ) -> Iterator[LookAlike | Profile | Report]:
        options.liked.extend(self._mark(each, timeout) for each in like)
        options.unliked.extend(self._mark(each, timeout) for each in unlike)
        if isinstance(query, InLibrary):
            options.query_video = self.get(query.name, timeout=timeout).name
        elif isinstance(query, Profile):
            options.profile.CopyFrom(profile_message(query))
        with nullcontext(lambda: iter(())) if isinstance(query, Profile) else self._pieces(query) as pieces:
            responses = self._connection.stream(
                lambda stub: stub.FindSimilar(uploads.requests(FindSimilarRequest, options, pieces)),
                self._limit(timeout),
            )
            with closing(responses):
                yield from _records(responses, on_progress)

    def _mark(self, mark: LookAlike | Mark | str, timeout: float | None) -> looks_pb2.Mark:
        if isinstance(mark, LookAlike):
            return looks_pb2.Mark(video=mark.video, range=convert.range_message(mark.start, mark.end))
        mark = mark if isinstance(mark, Mark) else Mark.parse(str(mark))
        try:
            name = self.get(mark.video, timeout=timeout).name
            return looks_pb2.Mark(video=name, range=convert.range_message(mark.start, mark.end))
        except (NotFoundError, InvalidInputError) as error:
            raise type(error)(f"the mark {mark}: {error}", error.reason) from None


def listed_marks(marks: Marks | LookAlike | Mark) -> Marks:
    return [marks] if isinstance(marks, LookAlike | Mark | str) else list(marks)


def profile_message(profile: Profile) -> looks_pb2.Profile:
    try:
        return looks_pb2.Profile.FromString(profile.data)
    except DecodeError:
        raise InvalidInputError("The profile is damaged. Give the query itself.", "BAD_PROFILE") from None


def _records(responses: Iterable[Any], on_progress: OnProgress | None) -> Iterator[LookAlike | Profile | Report]:
    seen = set()  # a retry starts again from the first
    for response in responses:
        match response.WhichOneof("kind"):
            case "progress" if on_progress:
                on_progress(response.progress.done, response.progress.total)
            case "look_alike" if (found := look_alike(response.look_alike)).mark not in seen:
                seen.add(found.mark)
                yield found
            case "profile":
                yield Profile(response.profile.SerializeToString())
            case "report":
                yield convert.report(response.report)


def look_alike(message: looks_pb2.LookAlike) -> LookAlike:
    video = convert.video(message.video)
    pairs = tuple(ShotPair(p.query_start, p.query_end, p.start, p.end, p.similarity) for p in message.pairs)
    parts = (message.vision, message.order, message.interference, pairs) if pairs else ()
    return LookAlike(video.name, message.start, message.end, message.score, video, *parts)
