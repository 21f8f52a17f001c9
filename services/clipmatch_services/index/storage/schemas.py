"""The columns of the tables. Stored libraries depend on all of it.

Format 2 differs from format 1 only by more columns in the table of videos. Where a stored table lacks one, it is read
as null, and the next commit adds it.
"""

import pyarrow as pa

from clipmatch_services.common.projection import DIMENSIONS

FORMAT = 2


def _columns(types: dict[str, pa.DataType]) -> pa.Schema:
    return pa.schema(types)


ENTRY_FIELDS = _columns(
    {"name": pa.string(), "modified_ns": pa.int64(), "origin": pa.string(), "revision": pa.string()}
)
HEADER_FIELDS = _columns(
    {
        "content_hash": pa.string(),
        "size_bytes": pa.int64(),
        "kind": pa.int8(),
        "codec": pa.string(),
        "width": pa.int32(),
        "height": pa.int32(),
        "frame_rate_numerator": pa.int32(),
        "frame_rate_denominator": pa.int32(),
        "start_timecode": pa.string(),
        "reel": pa.string(),
        "has_sound": pa.bool_(),
        "claimed_duration": pa.float64(),
        "descriptor_version": pa.string(),
        "bit_depth": pa.int32(),
        "hdr": pa.string(),
        "sound_channels": pa.int32(),
        "program": pa.int32(),
        "pixel_aspect": pa.float64(),
        "deblocked": pa.bool_(),
    }
)
SUMMARY_FIELDS = _columns({"duration": pa.float64(), "frames": pa.int64(), "shots": pa.int32(), "partial": pa.bool_()})
SHOT_FIELDS = _columns(
    {
        "start": pa.float64(),
        "end": pa.float64(),
        "first_frame": pa.int64(),
        "last_frame": pa.int64(),
        "transition": pa.int8(),
        "motion": pa.int8(),
    }
)

VIDEOS = pa.schema(
    [
        *ENTRY_FIELDS,
        pa.field("labels", pa.list_(pa.struct([("key", pa.string()), ("value", pa.string())]))),
        pa.field("recorded_at", pa.timestamp("us")),  # UTC
        pa.field("ingest", pa.int64()),
        *HEADER_FIELDS,
        *SUMMARY_FIELDS,
        pa.field("damaged", pa.list_(pa.struct([("start", pa.float64()), ("end", pa.float64())]))),
        pa.field("left_out", pa.list_(pa.struct([("kind", pa.string()), ("description", pa.string())]))),
        pa.field("replaced", pa.bool_()),
    ]
)

CHUNKS = _columns(
    {
        "ingest": pa.int64(),
        "start": pa.float64(),
        "end": pa.float64(),
        "first_frame": pa.int64(),
        "frame_times": pa.list_(pa.float64()),
        "motion_track": pa.large_binary(),
        "sound_track": pa.large_binary(),
        "shots": pa.list_(pa.struct(list(SHOT_FIELDS))),
        "keyframe_times": pa.list_(pa.float64()),
        "keyframe_shots": pa.list_(pa.int32()),
        "keyframe_jpegs": pa.list_(pa.large_binary()),
    }
)

VIEWS = _columns(
    {
        "ingest": pa.int64(),
        "time": pa.float64(),
        "shot": pa.int32(),
        "region": pa.list_(pa.float32(), 4),  # left, top, right, bottom
        "vector": pa.list_(pa.float16(), DIMENSIONS),
    }
)

PROJECTIONS = _columns({"descriptor_version": pa.string(), "npz": pa.large_binary()})
