"""Which service owns each gRPC service, and what each of the gateway's methods needs.

A service or a method that is missing here cannot be called on a server.
"""

import math
from dataclasses import dataclass

# The owner decides which token a call needs, which queue it joins and how it is logged.
OWNERS = {
    "clipmatch.v1.GatewayService": "gateway",
    "clipmatch.v1.PeerService": "peer",  # the gateway's, but for other archives, which have tokens of their own
    "clipmatch.v1.SegmentationService": "segmentation",
    "clipmatch.v1.FeaturesService": "features",
    "clipmatch.v1.LookFeaturesService": "features",
    "clipmatch.v1.ModelService": "features",
    "clipmatch.v1.IndexService": "index",
    "clipmatch.v1.ConceptIndexService": "index",
    "clipmatch.v1.DescriptionIndexService": "index",
    "clipmatch.v1.LookIndexService": "index",
    "clipmatch.v1.MatchingService": "matching",
    "clipmatch.v1.LookMatchingService": "matching",
    "clipmatch.v1.MonitorMatchingService": "matching",
    "clipmatch.v1.PeerMatchingService": "matching",
    "clipmatch.v1.SkimMatchingService": "matching",
    "grpc.reflection.v1alpha.ServerReflection": "reflection",
}


@dataclass(frozen=True)
class Policy:
    queue: str
    writes: bool = False
    may_pause: bool = False  # its upload is a live stream, which can stop for any length of time


GATEWAY = {
    "AddImages": Policy("add", writes=True),
    "AddVideo": Policy("add", writes=True),
    "AskPeers": Policy("similar"),
    "Attach": Policy("add", writes=True),
    "DescribeVideos": Policy("describe", writes=True),
    "DropCollection": Policy("long", writes=True),
    "ExportFingerprint": Policy("long"),
    "FindLikelyRanges": Policy("long"),
    "FindRanges": Policy("search"),
    "FindRepeats": Policy("long"),
    "FindShots": Policy("long"),
    "FindSimilar": Policy("similar"),
    "GetStatus": Policy("quick"),
    "GetVideo": Policy("quick"),
    "ListAttachments": Policy("quick"),
    "ListCollections": Policy("quick"),
    "ListConcepts": Policy("search"),
    "ListVideos": Policy("quick"),
    "PlanDescribing": Policy("describe"),
    "ReadStoryboard": Policy("search"),
    "RemoveVideo": Policy("quick", writes=True),
    "Search": Policy("search"),
    "SkimVideo": Policy("add", writes=True),
    "Trace": Policy("long"),
    "UpdateVideo": Policy("quick", writes=True),
    "Watch": Policy("watch", may_pause=True),
}


@dataclass(frozen=True)
class QueueLimits:
    """How many calls of a queue may run and wait, as multiples of `--concurrency`."""

    running: float
    waiting: float
    turn_seconds: float = math.inf  # a call that runs longer goes on, but no longer holds up those that wait


# Each kind of work has a queue of its own, so that none can take another's place.
QUEUES = {
    "search": QueueLimits(running=1, waiting=4, turn_seconds=5),
    "similar": QueueLimits(running=1, waiting=4, turn_seconds=5),  # these may have to wait for a background job
    "describe": QueueLimits(running=1, waiting=2, turn_seconds=5),  # and so do these
    "add": QueueLimits(running=0.5, waiting=4),
    "long": QueueLimits(running=0.5, waiting=4),
    "watch": QueueLimits(running=8, waiting=0),  # a live stream cannot wait
    "quick": QueueLimits(running=4, waiting=16),
    "background": QueueLimits(running=4, waiting=4),  # the calls that the gateway's jobs make
}
