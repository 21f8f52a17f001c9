"""Messages to rows, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.message import Message

from clipmatch.errors import InvalidInputError
from clipmatch.v1.media_pb2 import Box, Chunk, Header, Keyframe, Summary, View
from clipmatch.v1.video_pb2 import Entry, Video
from clipmatch_services.common.projection import DIMENSIONS
from clipmatch_services.common.vectors import view as view_vectors
from clipmatch_services.index.storage import schemas

Row = dict[str, Any]

_CHUNK_COLUMNS = ("start", "end", "first_frame", "frame_times", "motion_track", "sound_track", "shots")
TRACK_COLUMNS = (*_CHUNK_COLUMNS, "keyframe_times", "keyframe_shots")
PICTURE_COLUMNS = (*TRACK_COLUMNS, "keyframe_jpegs")
VIEW_COLUMNS = ("time", "region", "vector")
_MAX_SINGLE_READS = 16


def video_row(video: Video, ingest: int) -> pa.Table:
    entry = video.entry
    row = {
        **_fields(entry, schemas.ENTRY_FIELDS),
        **_fields(video.header, schemas.HEADER_FIELDS),
        **_fields(video.summary, schemas.SUMMARY_FIELDS),
        "ingest": ingest,
        "labels": [{"key": key, "value": value} for key, value in sorted(entry.labels.items())],
        "recorded_at": entry.recorded_at.ToMicroseconds() if entry.HasField("recorded_at") else None,
        "damaged": [{"start": stretch.start, "end": stretch.end} for stretch in video.summary.damaged],
        "left_out": [{"kind": part.kind, "description": part.description} for part in video.summary.left_out],
        "replaced": video.replaced,
    }
    return pa.Table.from_pylist([row], schemas.VIDEOS)


class RowReader:
    """Takes rows out of a table, each about once. Beyond a few, it is quicker to convert all of them together."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self._reads = table, 0
        self._untaken: dict[int, Row] = {}

    def take(self, position: int) -> Row:
        self._reads += 1
        if self._reads == _MAX_SINGLE_READS:
            self._untaken = dict(enumerate(self.table.to_pylist()))
        return self._untaken.pop(position, None) or self.table.slice(position, 1).to_pylist()[0]


def video_of(row: Row) -> Video:
    labels = {label["key"]: label["value"] for label in row["labels"]}
    return Video(
        entry=Entry(labels=labels, **_pick(row, [*schemas.ENTRY_FIELDS.names, "recorded_at"])),
        header=Header(**_pick(row, schemas.HEADER_FIELDS.names)),
        summary=Summary(**_pick(row, [*schemas.SUMMARY_FIELDS.names, "damaged", "left_out"])),
        replaced=row["replaced"],
    )


def chunk_rows(chunks: Sequence[Chunk]) -> pa.RecordBatch:
    rows = [
        {
            "start": chunk.start,
            "end": chunk.end,
            "first_frame": chunk.first_frame,
            "frame_times": list(chunk.frame_times),
            "motion_track": chunk.motion_track,
            "sound_track": chunk.sound_track,
            "shots": [_fields(shot, schemas.SHOT_FIELDS) for shot in chunk.shots],
            "keyframe_times": [keyframe.time for keyframe in chunk.keyframes],
            "keyframe_shots": [keyframe.shot for keyframe in chunk.keyframes],
            "keyframe_jpegs": [keyframe.jpeg for keyframe in chunk.keyframes],
        }
        for chunk in chunks
    ]
    return pa.RecordBatch.from_pylist(rows, schemas.CHUNKS.remove(0))


def chunks_of(table: pa.Table) -> list[Chunk]:
    chunks = []
    for row in table.to_pylist():
        times = row["keyframe_times"]
        keyframes = zip(times, row["keyframe_shots"], row.get("keyframe_jpegs", [b""] * len(times)), strict=True)
        chunks.append(
            Chunk(
                keyframes=[Keyframe(time=time, shot=shot, jpeg=jpeg) for time, shot, jpeg in keyframes],
                **_pick(row, _CHUNK_COLUMNS),
            )
        )
    return chunks


def view_rows(chunks: Sequence[Chunk]) -> pa.RecordBatch:
    views = [(key, view) for chunk in chunks for key in chunk.keyframes for view in key.views if not view.query_only]
    if any(len(view.vector) != 2 * DIMENSIONS for _, view in views):
        raise InvalidInputError(f"A view's vector is not {DIMENSIONS} 16-bit floats.", "BAD_FINGERPRINT")
    vectors = vectors_of(b"".join(view.vector for _, view in views))
    columns = {
        "time": [key.time for key, _ in views],
        "shot": [key.shot for key, _ in views],
        "region": [[view.region.left, view.region.top, view.region.right, view.region.bottom] for _, view in views],
        "vector": pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), DIMENSIONS),
    }
    return pa.record_batch(columns, schema=schemas.VIEWS.remove(0))


def views_of(table: pa.Table) -> list[tuple[float, View]]:
    """Each view, with the time of its keyframe."""
    vectors = table["vector"].to_numpy()
    corners = table.select(["region"]).to_pydict()["region"]
    regions = (Box(left=left, top=top, right=right, bottom=bottom) for left, top, right, bottom in corners)
    views = (View(region=region, vector=vector.tobytes()) for region, vector in zip(regions, vectors, strict=True))
    return list(zip(table["time"].to_numpy().tolist(), views, strict=True))


def vectors_of(packed: bytes) -> np.typing.NDArray[np.float16]:
    """Descriptors laid end to end. One that is too long would be everything's nearest neighbour."""
    vectors = view_vectors(packed, DIMENSIONS)
    if not np.all(np.abs(np.linalg.norm(vectors.astype(np.float32), axis=1) - 1) < 0.01):
        raise InvalidInputError("Each descriptor must be of unit length.", "BAD_DESCRIPTOR")
    return vectors


def _fields(message: Message, fields: pa.Schema) -> Row:
    return {name: getattr(message, name) for name in fields.names}


def _pick(row: Row, names: Sequence[str]) -> Row:
    return {name: row[name] for name in names}
