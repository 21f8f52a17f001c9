"""The queries that rest on `describe`: it turns their words into vectors, and says what has not been described."""

from collections.abc import Iterator, Mapping

from clipmatch.concepts.expression import Term, parse, terms
from clipmatch.concepts.words import SEEN, quoted
from clipmatch.descriptions import MAX_DESCRIPTION_LENGTH, PICTURES, SPEECH, TEXT
from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.looks import BY_TEXT
from clipmatch.v1 import description_services_pb2 as pb
from clipmatch.v1.concepts_pb2 import FindRangesRequest, FindRangesResponse
from clipmatch.v1.description_services_pb2_grpc import DescriptionIndexServiceStub, ModelServiceStub
from clipmatch.v1.descriptions_pb2 import Model, TextQuery
from clipmatch.v1.gateway_pb2 import FindSimilarResponse
from clipmatch.v1.look_services_pb2 import RankLooksRequest
from clipmatch.v1.look_services_pb2_grpc import LookMatchingServiceStub
from clipmatch.v1.looks_pb2 import Facet, Look, Profile, SimilarOptions
from clipmatch.v1.match_pb2 import MatchReport
from clipmatch.v1.video_pb2 import VideoFilter
from clipmatch_services.common.descriptions import picture_kind
from clipmatch_services.common.shards import Shards, addressed
from clipmatch_services.common.wiring import DESCRIBER, Wiring
from clipmatch_services.gateway.finding import find_ranges
from clipmatch_services.gateway.similar import marked_videos

_SOURCES = {SEEN: PICTURES, "said": SPEECH, "written": TEXT}  # by what an expression calls them


def is_by_text(options: SimilarOptions) -> bool:
    return options.HasField("text") or any(facet.by == BY_TEXT for facet in options.profile.facets)


class TextSearch:
    def __init__(self, wiring: Wiring) -> None:
        self._models = ModelServiceStub(wiring.channel(DESCRIBER))
        self._descriptions = DescriptionIndexServiceStub(wiring.channel("index"))
        self._matching = LookMatchingServiceStub(wiring.channel("matching"))

    def similar(self, shards: Shards, options: SimilarOptions) -> Iterator[FindSimilarResponse]:
        others = [options.by, options.query_video, options.HasField("query_range")]
        if any(others) or options.HasField("text") + len(options.profile.facets) > 1:
            raise InvalidInputError("A description is a whole query: give no file, range or descriptor.", "BAD_BY")
        marked_videos(shards, options)
        model = self._picture_model(shards)
        if options.HasField("text"):
            [query] = self._embedded(model, [options.text], for_ranking=True)
            looks, kind = [Look(vector=query.vector)], picture_kind(model)
            facet = Facet(by=BY_TEXT, kind=kind, looks=looks, min_cosine=query.min_cosine, slope=query.slope)
            options.profile.CopyFrom(Profile(facets=[facet]))
        elif options.profile.facets[0].kind != picture_kind(model):
            raise PreconditionError(
                "The profile was made by another picture model. Give the description itself.", "DESCRIPTOR_MISMATCH"
            )
        undescribed = self._undescribed(shards, model, options.filter)
        options.collection = ",".join(shards.alive)
        ranked = self._matching.RankLooks(RankLooksRequest(options=options))
        yield from (FindSimilarResponse(look_alike=each) for each in ranked.look_alikes)
        yield FindSimilarResponse(profile=ranked.profile)
        incomplete = [*undescribed, *shards.incomplete(), *ranked.incomplete]
        yield FindSimilarResponse(report=MatchReport(incomplete=incomplete))

    def find(self, shards: Shards, request: FindRangesRequest) -> Iterator[FindRangesResponse]:
        named = list(terms(parse(request.expression)))
        request.ClearField("seen")
        undescribed = []
        for prefix, source in _SOURCES.items():
            if not (texts := list(dict.fromkeys(term.text for term in named if term.source == prefix))):
                continue
            if source == PICTURES:
                model = self._picture_model(shards)
                request.picture_model.CopyFrom(model)
                request.seen.extend(self._calibrated(model, texts))
            elif not (model := self._model(shards, source)).revision and source == SPEECH:
                continue  # the library has only subtitles, as its owner knows
            undescribed += self._undescribed(shards, model, request.filter)
        pages = find_ranges(shards, request)
        first = next(pages)
        first.incomplete.extend(undescribed)
        self._suggest_seen(shards, first, {term.start: term for term in named})
        yield first
        yield from pages

    def _suggest_seen(self, shards: Shards, first: FindRangesResponse, named: Mapping[int, Term]) -> None:
        """A picture model knows the words that the classifier of objects does not, such as `man` and `road`."""
        unknown = [each for each in first.unknown if named[each.start].source in ("", "object")]
        if unknown and self._model(shards, PICTURES).revision:
            for each in unknown:
                each.suggestions.append(f"{SEEN}:{quoted(named[each.start].text)}")

    def _model(self, shards: Shards, source: str) -> Model:
        """That of the first collection that has one, or else one without a revision."""
        request = pb.GetModelRequest(source=source)
        answers = shards.each(lambda shard: self._descriptions.GetModel(addressed(request, shard))).values()
        return next((answer.model for answer in answers if answer.HasField("model")), Model(source=source))

    def _picture_model(self, shards: Shards) -> Model:
        if not (model := self._model(shards, PICTURES)).revision:
            raise PreconditionError(
                "The library's pictures have not been described. Run `clipmatch describe` first; "
                "it needs the extra that `pip install '.[describe]'` installs.",
                "NOT_DESCRIBED",
            )
        return model

    def _embedded(self, model: Model, texts: list[str], for_ranking: bool) -> list[TextQuery]:
        if not all(text.strip() and len(text) <= MAX_DESCRIPTION_LENGTH for text in texts):
            raise InvalidInputError(f"A description has 1 to {MAX_DESCRIPTION_LENGTH} characters.", "BAD_TEXT")
        request = pb.EmbedTextsRequest(model=model, texts=texts, for_ranking=for_ranking)
        return list(self._models.EmbedTexts(request).queries)

    def _calibrated(self, model: Model, texts: list[str]) -> list[TextQuery]:
        queries = self._embedded(model, texts, for_ranking=False)
        if not queries[0].calibrated:
            raise PreconditionError(
                f"`seen:` needs a SigLIP model, and {model.name} is none. `similar --text` works with it.",
                "NOT_CALIBRATED",
            )
        return queries

    def _undescribed(self, shards: Shards, model: Model, wanted: VideoFilter) -> list[str]:
        """A sentence for the report, if there are any such videos. Text from the keyframes counts as described."""
        request = pb.ListPendingRequest(model=model, filter=wanted, count_only=True)
        answers = shards.each(lambda shard: list(self._descriptions.ListPending(addressed(request, shard))))
        if not (count := sum(page.count for pages in answers.values() for page in pages)):
            return []
        videos = "1 video" if count == 1 else f"{count:,} videos"
        return [f"`clipmatch describe` has yet to describe the {model.source} of {videos}."]
