"""Which videos a filter lets through."""

from fnmatch import fnmatchcase
from functools import lru_cache

from clipmatch.v1.video_pb2 import VideoFilter
from clipmatch_services.index.catalogue.catalogue import Listing, Record


def passes(record: Record, wanted: VideoFilter) -> bool:
    if wanted.names and not any(_fits(record.name, pattern) for pattern in wanted.names):
        return False
    if any(record.video.entry.labels.get(key) != value for key, value in wanted.labels.items()):
        return False
    has_after, has_before = wanted.HasField("recorded_after"), wanted.HasField("recorded_before")
    if not (has_after or has_before):
        return True
    if not record.video.entry.HasField("recorded_at"):
        return False
    start = record.video.entry.recorded_at.ToNanoseconds()
    end = start + round(record.video.summary.duration * 1e9)
    return (not has_after or end > wanted.recorded_after.ToNanoseconds()) and (
        not has_before or start < wanted.recorded_before.ToNanoseconds()
    )


def selection(listing: Listing, wanted: VideoFilter) -> dict[int, tuple[Record, ...]]:
    """The videos that pass, by ingest."""
    packed = wanted.SerializeToString(deterministic=True)
    return _selection(listing, packed) if packed else listing.by_ingest


@lru_cache(8)
def _selection(listing: Listing, packed: bytes) -> dict[int, tuple[Record, ...]]:
    wanted = VideoFilter.FromString(packed)
    return {
        ingest: passed
        for ingest, records in listing.by_ingest.items()
        if (passed := tuple(record for record in records if passes(record, wanted)))
    }


def _fits(name: str, pattern: str) -> bool:
    return any(text == pattern or fnmatchcase(text, pattern) for text in (name, name.rpartition("/")[2]))
