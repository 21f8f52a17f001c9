"""Fingerprint files as uploads, and as the answer to an export."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from clipmatch._client.uploads import PIECE_BYTES
from clipmatch.errors import InvalidInputError, reading
from clipmatch.v1.export_pb2 import ExportFingerprintResponse
from clipmatch.v1.match_pb2 import MatchReport
from clipmatch.v1.media_pb2 import Part, Upload
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.gateway.fingerprint_file import layout
from clipmatch_services.gateway.spool import Scratch


def recognise(upload: Iterable[Upload], embedded: bool) -> tuple[bool, Iterator[Upload]]:
    """Whether an upload is a fingerprint, by its first bytes; and the upload, to be read from its start."""
    rest = iter(upload)
    if (first := next(rest, None)) is None:
        return False, rest
    start = first.data
    if embedded and first.HasField("path") and Path(first.path).is_file():
        with reading(), Path(first.path).open("rb") as file:
            start = file.read(len(layout.SIGNATURE))
    return start.startswith(layout.SIGNATURE), chain([first], rest)


def parts_of(upload: Iterator[Upload], options: SegmentOptions, scratch: Scratch) -> Iterator[Part]:
    """What segmentation would say of the video. Nothing comes out until all of the file has been checked."""
    from clipmatch_services.gateway.fingerprint_file.checks import checked  # loads OpenCV, which a gateway seldom needs

    if options.illustrate:
        raise InvalidInputError("Pictures of the shots are drawn from the video; give it instead.", "FILE_NEEDED")
    reader = layout.Reader(_bytes_of(upload))
    with scratch.spool() as (write, read):
        write(checked(reader.parts(), whole=True))
        for part in read():
            if part.HasField("header"):
                # Content is known by its hash, so a claimed one would let this file stand in for another video.
                part.header.content_hash, part.header.size_bytes = reader.digest.hexdigest(), reader.size_bytes
            if not part.HasField("chunk") or _overlaps(part, options):
                yield part


def exported(parts: Iterable[Part]) -> Iterator[ExportFingerprintResponse]:
    report, offset = MatchReport(), 0

    def noted() -> Iterator[Part]:
        for part in parts:
            report.query_header.MergeFrom(part.header)
            report.query_summary.MergeFrom(part.summary)
            yield part

    for data in layout.write(noted()):
        yield ExportFingerprintResponse(offset=offset, data=data)
        offset += len(data)
    yield ExportFingerprintResponse(offset=offset, report=report)


def _overlaps(part: Part, options: SegmentOptions) -> bool:
    return part.chunk.end > options.range.start and not 0 < options.range.end <= part.chunk.start


def _bytes_of(upload: Iterator[Upload]) -> Iterator[bytes]:
    first = next(upload)
    if not first.HasField("path"):
        yield from (piece.data for piece in chain([first], upload))
        return
    with reading(), Path(first.path).open("rb") as file:
        yield from iter(lambda: file.read(PIECE_BYTES), b"")
