"""The SDK's look-alike search."""

from collections.abc import Generator, Iterable, Iterator, Sequence

from google.protobuf.message import DecodeError

from clipmatch import convert
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.looks import DEFAULT_TOP, MOST_RESULTS, LookAlike, Mark, Profile
from clipmatch.queries import QueryMethods
from clipmatch.records import Filter, InLibrary, Report
from clipmatch.results import OnProgress, Results, records_of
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


class SimilarMethods(QueryMethods):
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
        options = similar_options(query, by, top, whole, feedback, auto, start, end)
        if chosen := convert.filter_message(where):
            options.filter.CopyFrom(chosen)
        return LookAlikes(self._ask_similar(options, query, _listed(like), _listed(unlike), on_progress, timeout))

    def _ask_similar(
        self,
        options: looks_pb2.SimilarOptions,
        query: File | InLibrary | Profile,
        like: Marks,
        unlike: Marks,
        on_progress: OnProgress | None,
        timeout: float | None,
    ) -> Iterator[LookAlike | Profile | Report]:
        self._set_marks(options, like, unlike, timeout)
        upload = None if isinstance(query, Profile) else query
        yield from records_of(self._ask("FindSimilar", FindSimilarRequest, options, upload, timeout), on_progress)

    def _set_marks(self, options: looks_pb2.SimilarOptions, like: Marks, unlike: Marks, timeout: float | None) -> None:
        options.liked.extend(self._mark(each, timeout) for each in _listed(like))
        options.unliked.extend(self._mark(each, timeout) for each in _listed(unlike))

    def _mark(self, mark: LookAlike | Mark | str, timeout: float | None) -> looks_pb2.Mark:
        if isinstance(mark, LookAlike):
            return looks_pb2.Mark(video=mark.video, range=convert.range_message(mark.start, mark.end))
        mark = mark if isinstance(mark, Mark) else Mark.parse(str(mark))
        try:
            name = self.get(mark.video, timeout=timeout).name
            return looks_pb2.Mark(video=name, range=convert.range_message(mark.start, mark.end))
        except (NotFoundError, InvalidInputError) as error:
            raise type(error)(f"the mark {mark}: {error}", error.reason) from None


def similar_options(
    query: File | InLibrary | Profile,
    by: str | Sequence[str],
    top: int,
    whole: bool,
    feedback: str,
    auto: bool,
    start: float,
    end: float | None,
) -> looks_pb2.SimilarOptions:
    if not 1 <= top <= MOST_RESULTS:
        raise InvalidInputError(f"Ask for 1 to {MOST_RESULTS} results.", "BAD_TOP")
    try:
        profile = looks_pb2.Profile.FromString(query.data) if isinstance(query, Profile) else None
    except DecodeError:
        raise InvalidInputError("The profile is damaged. Give the query itself.", "BAD_PROFILE") from None
    return looks_pb2.SimilarOptions(
        profile=profile,
        query_range=convert.range_message(start, end),
        by=map(convert.text, [by] if isinstance(by, str) else dict.fromkeys(by)),
        top=top,
        whole=whole,
        feedback=convert.text(feedback),
        auto=auto,
    )


def _listed(marks: Marks | LookAlike | Mark) -> Marks:
    return [marks] if isinstance(marks, LookAlike | Mark | str) else list(marks)
