"""Which collections a call is about, within the rights of its token."""

from typing import Protocol, TypeVar

import grpc

from clipmatch.errors import NotFoundError
from clipmatch.v1.gateway_pb2 import ListCollectionsRequest
from clipmatch.v1.index_pb2_grpc import IndexServiceStub
from clipmatch_services.common.collection_names import checked_items, fits_any, granted, is_pattern
from clipmatch_services.common.wiring import Wiring


class About(Protocol):
    collection: str


Options = TypeVar("Options", bound=About)


class Collections:
    def __init__(self, wiring: Wiring) -> None:
        self._indexes = [IndexServiceStub(wiring.channel(name)) for name in wiring.indexes]

    def listed(self, selector: str) -> list[str]:
        """All index replicas share one library, so any that is alive can list it."""
        request = ListCollectionsRequest(collection=",".join(checked_items(selector)))
        failures = []
        for index in list(self._indexes):
            try:
                return [name for name in index.ListCollections(request).names if fits_any(name, granted.get())]
            except grpc.RpcError as failure:
                failures.append(failure)
                self._indexes = sorted(self._indexes, key=lambda each: each is index)  # it is asked last next time
        raise failures[0]

    def resolved(self, options: Options) -> Options:
        """The options, with exact names in place of a selector. A mistyped item must not pass for "nothing found"."""
        items = checked_items(options.collection)
        if len(items) > 1 or is_pattern(items[0]):
            names = self.listed(options.collection)
            for item in items:
                if not any(fits_any(name, [item]) for name in names):
                    raise NotFoundError(
                        f"No collection {'fits' if is_pattern(item) else 'is named'} {item}; "
                        "`clipmatch collections` lists them.",
                        "NO_COLLECTION",
                    )
            items = names
        if options.collection:
            options.collection = ",".join(items)
        return options
