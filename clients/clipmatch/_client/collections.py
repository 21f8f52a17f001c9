"""Lists and drops the collections of a library."""

from collections.abc import Sequence

from clipmatch._client import convert
from clipmatch._client.session import Session
from clipmatch._util.selectors import selector
from clipmatch.errors import InvalidInputError, NotFoundError
from clipmatch.v1 import gateway_pb2 as pb


def names(session: Session, patterns: str | Sequence[str]) -> list[str]:
    request = pb.ListCollectionsRequest(collection=convert.text(selector(patterns)))
    return list(session.call(lambda stub: stub.ListCollections(request)).names)


def drop(session: Session, name: str) -> int:
    if not name:
        raise InvalidInputError("Name the collection to drop. The unnamed one is `default`.", "BAD_COLLECTION")
    exists = names(session, name)
    # The call is made in any case, since it finishes the erasing of a drop that was cut short.
    request = pb.DropCollectionRequest(collection=convert.text(name))
    videos = session.call(lambda stub: stub.DropCollection(request)).videos
    if not exists:
        raise NotFoundError(
            f"{name}: there is no such collection; `clipmatch collections` lists them.", "NO_COLLECTION"
        )
    return videos
