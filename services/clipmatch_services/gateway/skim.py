"""The two steps of a skim: storing a part of a file, and asking which ranges of the sampled files may hold a query."""

import secrets
from collections.abc import Iterable, Iterator

from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.v1 import index_pb2, skim_pb2
from clipmatch.v1.gateway_pb2 import SkimVideoResponse
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch.v1.media_pb2 import Part, TimeRange, Upload
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch.v1.skim_pb2_grpc import SkimMatchingServiceStub
from clipmatch_services.common.streams import after
from clipmatch_services.common.wiring import Wiring
from clipmatch_services.gateway.fingerprint_file import files
from clipmatch_services.gateway.fingerprints import Fingerprints
from clipmatch_services.gateway.progress import Meter


class Skimmer:
    def __init__(self, wiring: Wiring, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self._embedded = wiring.embedded
        self._index = IndexServiceStub(wiring.channel("index"))
        self._matching = SkimMatchingServiceStub(wiring.channel("matching"))

    def store(self, options: skim_pb2.SkimOptions, upload: Iterable[Upload]) -> Iterator[SkimVideoResponse]:
        if not options.entry.name:
            raise InvalidInputError("A video needs a name.", "NAME_NEEDED")
        if not (options.excerpt.sample_gap > 0 or options.excerpt.ranges):
            raise InvalidInputError("An excerpt needs a gap between its samples, or ranges.", "RANGE")
        is_fingerprint, upload = files.recognise(upload, self._embedded)
        if is_fingerprint:
            raise PreconditionError("a fingerprint file has nothing to decode; add it whole", "NOT_SKIMMABLE")
        meter = Meter(SkimVideoResponse)
        decoded = self._fingerprints.decoded(upload, SegmentOptions(excerpt=options.excerpt))
        blank: list[TimeRange] = []
        parts = _marked(meter.watch(self._fingerprints.described(decoded, as_query=False)))
        if options.excerpt.sample_gap:
            parts = _noting_blank_stretches(parts, blank)
        where = index_pb2.StoreOptions(collection=options.collection, entry=options.entry)
        stored = yield from meter.during(
            lambda: self._index.StoreVideo(after(where, parts, index_pb2.StoreVideoRequest))
        )
        yield SkimVideoResponse(video=stored.video, blank=blank)

    def likely_ranges(
        self, options: skim_pb2.LikelyRangesOptions, upload: Iterable[Upload]
    ) -> skim_pb2.FindLikelyRangesResponse:
        stretch = options.query_range if options.HasField("query_range") else None
        parts = self._fingerprints.described(self._fingerprints.of_query(options, upload, stretch), as_query=True)
        return self._matching.ChooseRanges(after(options, parts, skim_pb2.ChooseRangesRequest)).likely


def _marked(parts: Iterable[Part]) -> Iterator[Part]:
    """Content is known by its hash, so under the file's own a part of it would stand in for the whole."""
    for part in parts:
        if part.HasField("header"):
            part.header.content_hash = secrets.token_hex(32)
        elif part.HasField("summary"):
            part.summary.left_out.add(kind="skimmed", description="it was skimmed, so only parts of it were decoded")
        yield part


def _noting_blank_stretches(parts: Iterable[Part], blank: list[TimeRange]) -> Iterator[Part]:
    last_seen, is_blank = 0.0, False
    for part in parts:
        for sample in part.chunk.keyframes:
            if is_blank and sample.views:
                blank.append(TimeRange(start=last_seen, end=sample.time))
            last_seen, is_blank = sample.time if sample.views else last_seen, not sample.views
        if is_blank and part.HasField("summary"):
            blank.append(TimeRange(start=last_seen, end=part.summary.duration))
        yield part
