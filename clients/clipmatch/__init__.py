"""Finds where a video clip appears in a library, to the frame, even cropped, mirrored or re-edited.

with clipmatch.open("archive") as library:  # or clipmatch.connect("host:50051")
    library.add("monday.ts")
    for match in library.search("spot.mp4"):
        print(match.video, match.start, match.end, match.score)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from clipmatch.errors import ClipmatchError
from clipmatch.records import Filter, InLibrary, Match, Program, Shot, Source, Video

__version__ = "0.1.0"
__all__ = [
    "ClipmatchError",
    "Filter",
    "InLibrary",
    "Library",
    "Match",
    "Program",
    "Shot",
    "Source",
    "Video",
    "connect",
    "cut",
    "open",
    "open_files",
]

if TYPE_CHECKING:
    from clipmatch.connecting import connect, open
    from clipmatch.cutting import cut
    from clipmatch.files import open_files
    from clipmatch.library import Library
else:

    def __getattr__(name):
        # gRPC loads at first use, which keeps `--help` and the decoder's workers quick to start.
        if name == "cut":
            return import_module("clipmatch.cutting").cut
        if name == "open_files":
            return import_module("clipmatch.files").open_files
        if name in __all__:
            return getattr(import_module("clipmatch.connecting"), name)
        if name == "aio":
            return import_module("clipmatch.aio")
        raise AttributeError(f"module 'clipmatch' has no attribute {name!r}")
