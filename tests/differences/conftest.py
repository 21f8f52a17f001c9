"""Gives the account two fingerprints and their alignment, with no library and no matcher."""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.matching.differences.compare import with_findings
from clipmatch_services.matching.findings import merged
from clipmatch_services.matching.fingerprint import FingerprintWindow
from clipmatch_services.matching.spans import Span
from clipmatch_services.segmentation.fingerprint import fingerprint
from tests import footage


@dataclass
class Segment:
    query: Span
    ref: Span
    transform: SimpleNamespace
    reversed: bool = False
    warp: tuple = ()
    findings: object = None


@pytest.fixture(scope="session")
def window(tmp_path_factory):
    def encoded(frames, crf=23, **options):
        path = tmp_path_factory.mktemp("side") / "side.mp4"
        footage.write(path, frames, codec_options={"crf": str(crf)}, **options)
        parts = list(fingerprint(path, SegmentOptions()))
        chunks = [part.chunk for part in parts if part.HasField("chunk")]
        return FingerprintWindow.of(chunks, parts[0].header, Span(0, math.inf))

    return encoded


@pytest.fixture(scope="session")
def account():
    def findings(query, ref, matrix=None, spans=None):
        """`spans` are the verified stretches, at the same times on both sides."""
        transform = SimpleNamespace(matrix=np.eye(3) if matrix is None else np.array(matrix, float), drift=())
        segments = [Segment(Span(*span), Span(*span), transform) for span in spans or [query.span]]
        return merged(segment.findings for segment in with_findings(segments, query, ref))

    return findings
