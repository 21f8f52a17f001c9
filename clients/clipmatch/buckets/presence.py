"""Whether objects are still there.

Users remove videos on this answer. So an object is missing only if its store says that the bucket exists and the object
does not. A listing is used only to show that objects are there, since stores differ in the order that they list in.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from clipmatch.buckets.client import explained, s3
from clipmatch.errors import ClipmatchError

_ASKED_ONE_BY_ONE = 16  # objects; where there are more, a listing answers for a thousand at once

OnUnknown = Callable[[str, str], object]  # a bucket, and why it cannot be looked at


class Lookups:
    """What one call has learned of some buckets. It is not kept for the next, which must see a deletion at once."""

    def __init__(self, on_unknown: OnUnknown = lambda bucket, cause: None) -> None:
        self.present: set[tuple[str, str]] = set()
        self._on_unknown = on_unknown
        self._asked = 0
        self._listed: list[tuple[str, str, str]] = []  # a bucket, and the keys between which it has been listed
        self._existing: set[str] = set()
        self._unknown: set[str] = set()

    @contextmanager
    def shared(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def is_missing(self, bucket: str, key: str) -> bool:
        if bucket in self._unknown or (bucket, key) in self.present:
            return False
        self._asked += 1
        try:
            if self._asked > _ASKED_ONE_BY_ONE:
                self._list_from(bucket, key)
            return (bucket, key) not in self.present and self._is_gone(bucket, key)
        except (OSError, ClipmatchError) as error:
            self._unknown.add(bucket)
            self._on_unknown(bucket, getattr(error, "strerror", None) or str(error).rstrip("."))
            return False

    def _is_gone(self, bucket: str, key: str) -> bool:
        with suppress(FileNotFoundError), explained(bucket):
            s3(fail_fast=True).head_object(Bucket=bucket, Key=key)
            self.present.add((bucket, key))
            return False
        if bucket not in self._existing:
            with explained(bucket):
                s3(fail_fast=True).list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1)
            self._existing.add(bucket)
        return True

    def _list_from(self, bucket: str, key: str) -> None:
        if any(bucket == listed and first <= key <= last for listed, first, last in self._listed):
            return
        first, last = "", "\U0010ffff"
        with suppress(PermissionError), explained(bucket):  # the credentials may be for a part of the bucket
            page = s3(fail_fast=True).list_objects_v2(Bucket=bucket, StartAfter=key[:-1])
            keys = [each["Key"] for each in page.get("Contents", ())]
            self.present.update((bucket, each) for each in keys)
            first, last = key, max(keys, default=key) if page.get("IsTruncated") else last
        self._listed.append((bucket, first, last))


_current: ContextVar[Lookups | None] = ContextVar("clipmatch_lookups", default=None)


def is_missing(bucket: str, key: str) -> bool:
    return (_current.get() or Lookups()).is_missing(bucket, key)
