"""A channel to the index service, which takes each call to the replicas that serve its collection."""

from collections.abc import Callable, Mapping
from functools import partialmethod
from itertools import chain
from typing import Any, cast

import grpc

from clipmatch_services.common.collection_names import NAME, group_of, selector_of


def routed_channel(groups: Mapping[str, grpc.Channel], rest: grpc.Channel) -> grpc.Channel:
    """`groups` are by selector. `rest` gets the calls about any other collection, and those about none."""
    return cast(grpc.Channel, _RoutedChannel(groups, rest)) if groups else rest


class _RoutedChannel:
    def __init__(self, groups: Mapping[str, grpc.Channel], rest: grpc.Channel) -> None:
        self._groups, self._rest = groups, rest

    def _method(self, arity: str, path: str, **codecs: Any) -> Callable[..., Any]:
        def start(request: Any, timeout: float | None = None) -> Any:
            first = request
            if arity.startswith("stream"):
                first = next(request, None)
                request = chain([] if first is None else [first], request)
            name = selector_of(first) or ""
            channel = self._groups.get(group_of(name, self._groups) if NAME.fullmatch(name) else "", self._rest)
            return getattr(channel, arity)(path, **codecs)(request, timeout)

        return start

    unary_unary = partialmethod(_method, "unary_unary")
    unary_stream = partialmethod(_method, "unary_stream")
    stream_unary = partialmethod(_method, "stream_unary")
    stream_stream = partialmethod(_method, "stream_stream")
