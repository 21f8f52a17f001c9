"""Where a library lies, and what its failures mean to a user."""

import os
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TypeVar

from lance.file import LanceFileSession
from lance.lance import _Session as Session

from clipmatch.errors import ClipmatchError, ExhaustedError, InvalidInputError, PreconditionError, UnavailableError
from clipmatch_services.index.storage import folder, probes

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
        self._is_checked = False

    def check_writable(self) -> None:
        """Refuses a store on which commits would fail, or would not be atomic. AWS's own S3 needs no check."""
        if self._is_checked:
            return
        if self.is_folder:
            probes.check_hard_links(self.location)
        elif endpoint := os.environ.get("AWS_ENDPOINT_URL"):
            probes.check_conditional_writes(self.location, endpoint, _s3_region())
        self._is_checked = True

    def folders(self, parent: str = "") -> list[str]:
        """The names of the folders in one of the library's, or at its top."""
        if self.is_folder and not Path(self.location, parent).is_dir():
            return []
        prefixes = self._files().list_with_delimiter(parent or None).common_prefixes
        return sorted(prefix.rstrip("/").rpartition("/")[2] for prefix in prefixes)

    def has_marker(self, name: str) -> bool:
        """A marker is an empty file at the top of the library."""
        return Path(self.location, name).exists() if self.is_folder else self._files().contains(name)

    def set_marker(self, name: str) -> None:
        self.check_writable()
        with NamedTemporaryFile() as empty:
            self._files().upload_file(empty.name, name)
        if self.is_folder:
            folder.flush([Path(self.location, name)])

    def clear_marker(self, name: str) -> None:
        self._files().delete_file(name)

    def _files(self) -> LanceFileSession:
        return LanceFileSession(self.location, self.options)

    def each(self, read: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Does many small reads; on S3, where each one mostly waits, side by side."""
        if self.is_folder:
            return list(map(read, items))
        with ThreadPoolExecutor(_S3_READERS) as pool:
            return list(pool.map(read, items))

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the failures of Lance and of the file system into errors that say what to do.

        Any other exception is a fault of ours. It passes through, and the host logs it with its traceback.
        """
        try:
            yield
        except (OSError, ValueError, RuntimeError) as failure:
            if not (isinstance(failure, OSError) or _is_from_lance(failure)):
                raise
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


def _is_from_lance(failure: Exception) -> bool:
    """Whether it was raised within Lance's package, or by its Rust code through a reader of Arrow's."""
    *_, (frame, _) = traceback.walk_tb(failure.__traceback__)
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package == "lance" or bool(re.search(r"LanceError|\.rs:\d+", str(failure)))


# Lance raises only built-in exceptions, so their text is all that tells causes apart.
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
            "aws_region": _s3_region(),
            "allow_http": str(endpoint.startswith("http://")).lower(),
        }
    return options


def _s3_region() -> str:
    """Lance insists on a region beside an endpoint, although most stores that have one take any."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
