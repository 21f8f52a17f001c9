"""Which videos a filter lets through."""

from functools import lru_cache

from clipmatch._util.replaced_names import former_name
from clipmatch.v1.video_pb2 import VideoFilter
from clipmatch_services.common.names import fits
from clipmatch_services.index.catalogue.catalogue import CatalogueSnapshot, Record


def passes(record: Record, wanted: VideoFilter) -> bool:
    if record.replaced != wanted.replaced:
        return False
    if wanted.names and not any(fits(name, pattern) for name in _names(record) for pattern in wanted.names):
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


def selection(snapshot: CatalogueSnapshot, wanted: VideoFilter) -> dict[int, tuple[Record, ...]]:
    """The videos that pass, by ingest."""
    packed = wanted.SerializeToString(deterministic=True)
    return _selection(snapshot, packed) if packed or snapshot.replaced else snapshot.by_ingest


@lru_cache(8)
def _selection(snapshot: CatalogueSnapshot, packed: bytes) -> dict[int, tuple[Record, ...]]:
    wanted = VideoFilter.FromString(packed)
    return {
        ingest: passed
        for ingest, records in snapshot.by_ingest.items()
        if (passed := tuple(record for record in records if passes(record, wanted)))
    }


def _names(record: Record) -> list[str]:
    return [record.name, former_name(record.name)] if record.replaced else [record.name]
