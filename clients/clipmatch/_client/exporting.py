"""Writes a video's fingerprint as a file."""

import os
from pathlib import Path

from clipmatch._client import convert, queries
from clipmatch._client.session import Session
from clipmatch._client.uploads import File
from clipmatch._util.atomic_write import replacing
from clipmatch.errors import InvalidInputError
from clipmatch.records import InLibrary, Media
from clipmatch.v1.export_pb2 import ExportFingerprintRequest, ExportOptions

SUFFIX = ".clipmatch"


def export(session: Session, video: File | InLibrary, output: str | os.PathLike[str]) -> Media:
    path = Path(output)
    if path.suffix.lower() != SUFFIX:  # so that a slip of the hand cannot overwrite a video
        raise InvalidInputError(f"The name of a fingerprint ends in {SUFFIX}, and {path} does not.", "SUFFIX")
    with replacing(path) as file:
        for response in queries.ask(
            session, lambda gateway: gateway.ExportFingerprint, ExportFingerprintRequest, ExportOptions(), video
        ):
            file.seek(response.offset)  # a retry starts again from 0
            file.write(response.data)
        file.truncate()
    return convert.report(response.report).query
