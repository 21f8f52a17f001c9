"""What each of the gateway's methods needs. A method that is missing here cannot be called on a server."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    lane: str
    writes: bool = False


GATEWAY = {
    "AddVideo": Policy("add", writes=True),
    "AskPeers": Policy("search"),
    "Attach": Policy("add", writes=True),
    "ExportFingerprint": Policy("long"),
    "FindRanges": Policy("search"),
    "FindRepeats": Policy("long"),
    "FindShots": Policy("long"),
    "FindSimilar": Policy("search"),
    "GetStatus": Policy("quick"),
    "GetVideo": Policy("quick"),
    "ListAttachments": Policy("quick"),
    "ListConcepts": Policy("search"),
    "ListVideos": Policy("quick"),
    "ReadStoryboard": Policy("search"),
    "RemoveVideo": Policy("quick", writes=True),
    "Search": Policy("search"),
    "Trace": Policy("long"),
    "UpdateVideo": Policy("quick", writes=True),
    "Watch": Policy("watch"),
}


@dataclass(frozen=True)
class Room:
    """How many calls of a lane may run and wait, as multiples of `--concurrency`."""

    running: float
    waiting: float
    turn_seconds: float = math.inf  # a call that runs longer goes on, but no longer holds up those that wait


# Each kind of work has a lane of its own, so that none can take another's place.
LANES = {
    "search": Room(running=1, waiting=4, turn_seconds=5),
    "add": Room(running=0.5, waiting=4),
    "long": Room(running=0.5, waiting=4),
    "watch": Room(running=8, waiting=0),  # a live stream cannot wait
    "quick": Room(running=4, waiting=16),
}
