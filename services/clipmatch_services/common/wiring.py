"""What a service is given when it starts.

Each service's `servicer` module has `register(server, wiring)`, which adds its servicer to the server.
A call made on the RPC's own thread, or in a copy of its context, inherits its deadline, cancellation and request id.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from clipmatch.rpc.scope import Scope

SERVICES = ("gateway", "segmentation", "features", "index", "matching")
DESCRIBER = "describer"  # the replicas of the features service that run the larger models; by default, the same ones


@dataclass(frozen=True)
class Wiring:
    channel: Callable[[str], grpc.Channel]  # to the service of that name, such as "index"
    cleanup: ExitStack  # unwound once the server has stopped
    library: str = ""  # a folder or an s3:// URL
    embedded: bool = False  # the caller is this very process, and may name paths
    model_folder: Path | None = None  # holds the network's weights, for use offline
    peers: Path | None = None  # the gateway's peers file
    scratch_bytes: float = math.inf  # the most that a service's temporary files may take together
    lifetime: Scope = field(default_factory=Scope)  # cancelled just before the services stop
    index_groups: tuple[str, ...] = ()  # selectors of the collections that have index replicas of their own
    serves: Callable[[str], bool] = lambda name: True  # whether this process's index may open a collection
    models: Mapping[str, str] = field(default_factory=dict)  # a server's own choice of the larger models, by source
    concurrency: int = 2  # calls that a gateway's jobs make to those models at once

    @property
    def indexes(self) -> list[str]:
        """The names of the channels to each set of index replicas. "index" takes a call to whichever it is for."""
        return ["index", *map(index_of, self.index_groups)]


def index_of(group: str) -> str:
    return f"index {group}"
