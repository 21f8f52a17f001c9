"""Where a library lies, and what its failures mean to a user."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from lance.lance import _Session as Session

from clipmatch.errors import ClipmatchError, ExhaustedError, InvalidInputError, PreconditionError, UnavailableError

INDEX_CACHE_MB = 1200  # holds the vector index of about 1,200 hours
METADATA_CACHE_BYTES = 64 << 20  # Lance's own default is 1 GB
_S3_READERS = 16

Item = TypeVar("Item")
Result = TypeVar("Result")


class Store:
    """A folder or an s3:// URL. Nothing is touched until a table is read or written."""

    def __init__(self, location: str) -> None:
        self.is_folder = not location.startswith("s3://")
        if self.is_folder and "://" in location:
            raise InvalidInputError(f"{location}: a library is a folder or an s3:// URL.", "BAD_LIBRARY")
        self.location = str(Path(location).expanduser().resolve()) if self.is_folder else location.rstrip("/")
        self.options = None if self.is_folder else _s3_options()
        cache_mb = os.environ.get("CLIPMATCH_INDEX_CACHE_MB", str(INDEX_CACHE_MB)).strip()
        if not cache_mb.isdecimal():
            raise InvalidInputError("CLIPMATCH_INDEX_CACHE_MB must be a whole number of megabytes.", "BAD_SETTING")
        self.session = Session(int(cache_mb) << 20, METADATA_CACHE_BYTES)

    def each(self, read: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Does many small reads; on S3, where each one mostly waits, side by side."""
        if self.is_folder:
            return list(map(read, items))
        with ThreadPoolExecutor(_S3_READERS) as pool:
            return list(pool.map(read, items))

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the failures of Lance and of the file system into errors that say what to do."""
        try:
            yield
        except (OSError, ValueError) as failure:
            raise self._explain(failure) from failure

    def _explain(self, failure: Exception) -> ClipmatchError:
        cause = re.sub(r",? (location: )?/\S+\.rs:\d+:\d+", "", str(failure))[:400]
        library = f"The library {self.location}"
        if re.search("No space left|quota exceeded|File too large|QuotaExceeded", cause):
            return ExhaustedError(
                f"{library} cannot grow: the disk is full. Free some space and try again; nothing stored is lost.",
                "DISK_FULL",
            )
        if "NoSuchBucket" in str(failure):
            return PreconditionError(f"{library} is in a bucket that does not exist. Create the bucket.", "NO_BUCKET")
        if re.search("Permission denied|Read-only file system|403 Forbidden|401 Unauthorized", str(failure)):
            return PreconditionError(f"{library} refuses access. Check its permissions. ({cause})", "STORE_DENIED")
        if re.search("Not a directory|File exists", cause):
            return PreconditionError(f"{library} is not a folder. Name another.", "BAD_LIBRARY")
        if is_corrupt(failure) or is_missing(failure):
            return PreconditionError(f"{library} is damaged. Restore it from a backup. ({cause})", "LIBRARY_DAMAGED")
        return UnavailableError(
            f"{library} cannot be reached. Check its storage and try again. ({cause})", "STORE_UNREACHABLE"
        )


# Lance raises only OSError and ValueError, so their text is all that tells causes apart.
def is_missing(failure: Exception) -> bool:
    return bool(re.search("[Nn]ot found|No such file", str(failure))) and "NoSuchBucket" not in str(failure)


def is_corrupt(failure: Exception) -> bool:
    return "corrupt" in str(failure)


def _s3_options() -> dict[str, str]:
    """Lance reads the other AWS_* variables itself. Left alone, it would wait three minutes for a dead store."""
    options = {"client_max_retries": "3", "client_retry_timeout": "10", "download_retry_count": "1"}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        options |= {
            "aws_endpoint": endpoint,
            "aws_region": os.environ.get("AWS_REGION", "us-east-1"),
            "allow_http": str(endpoint.startswith("http://")).lower(),
        }
    return options
