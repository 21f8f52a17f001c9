"""The SDK's look-alike search."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace

from clipmatch._client import convert, entries, queries
from clipmatch._client.results import OnProgress, Results, records_of
from clipmatch._client.session import Session
from clipmatch._client.uploads import File
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.looks import DEFAULT_TOP, MAX_RESULTS, LookAlike, Mark, Profile
from clipmatch.records import Filter, InLibrary, Report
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


def similar(
    session: Session,
    query: File | InLibrary | Profile | None,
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
) -> LookAlikes:
    if (query is None) == (text is None):
        raise InvalidInputError("Give either a query or a `text`.", "BAD_TEXT")
    options = similar_options(query, by, top, whole, feedback, auto, start, end)
    if text is not None:
        options.text = convert.text(text)
    if chosen := convert.filter_message(where):
        options.filter.CopyFrom(chosen)
    return LookAlikes(_ask_similar(session, options, query, _listed(like), _listed(unlike), on_progress))


def _ask_similar(
    session: Session,
    options: looks_pb2.SimilarOptions,
    query: File | InLibrary | Profile | None,
    like: Marks,
    unlike: Marks,
    on_progress: OnProgress | None,
) -> Iterator[LookAlike | Profile | Report]:
    set_marks(session, options, like, unlike)
    upload = None if isinstance(query, Profile) else query
    yield from records_of(
        queries.ask(session, lambda gateway: gateway.FindSimilar, FindSimilarRequest, options, upload), on_progress
    )


def set_marks(session: Session, options: looks_pb2.SimilarOptions, like: Marks, unlike: Marks) -> None:
    options.liked.extend(_mark(session, each) for each in _listed(like))
    options.unliked.extend(_mark(session, each) for each in _listed(unlike))


def _mark(session: Session, mark: LookAlike | Mark | str) -> looks_pb2.Mark:
    if isinstance(mark, LookAlike):
        return convert.mark_message(mark.mark)
    mark = mark if isinstance(mark, Mark) else Mark.parse(str(mark))
    try:
        return convert.mark_message(replace(mark, video=entries.get(session, mark.video).name))
    except (NotFoundError, InvalidInputError) as error:
        raise type(error)(f"the mark {mark}: {error}", error.reason) from None


def similar_options(
    query: File | InLibrary | Profile | None,
    by: str | Sequence[str],
    top: int,
    whole: bool,
    feedback: str,
    auto: bool,
    start: float,
    end: float | None,
) -> looks_pb2.SimilarOptions:
    if not 1 <= top <= MAX_RESULTS:
        raise InvalidInputError(f"Ask for 1 to {MAX_RESULTS} results.", "BAD_TOP")
    return looks_pb2.SimilarOptions(
        profile=convert.profile_message(query) if isinstance(query, Profile) else None,
        query_range=convert.range_message(start, end),
        by=map(convert.text, [by] if isinstance(by, str) else dict.fromkeys(by)),
        top=top,
        whole=whole,
        feedback=convert.text(feedback),
        auto=auto,
    )


def _listed(marks: Marks | LookAlike | Mark) -> Marks:
    return [marks] if isinstance(marks, LookAlike | Mark | str) else list(marks)
