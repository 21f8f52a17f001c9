"""What the services agree on about descriptions. Stored libraries depend on the table of pictures and its numbers."""

import zlib

from clipmatch.descriptions import PICTURES
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch.v1.looks_pb2 import LookKind

SPEECH_RATE = 16_000  # samples a second

# A long shot has several rows. Those of one shot, up to this many, share the quotient of their number by it.
STRETCHES_PER_SHOT = 8
_BANDWIDTH = 0.8  # the distance between two pictures' vectors that scores 0.5


def picture_kind(model: Model) -> LookKind:
    """Each revision has a table of its own, so that the vectors of two models are never compared."""
    version = zlib.crc32(model.revision.encode()) % 0x7FFFFFFF + 1
    return LookKind(name=PICTURES, version=version, dimensions=model.dimensions, reach=_BANDWIDTH)
