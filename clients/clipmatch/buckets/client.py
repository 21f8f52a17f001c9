"""The S3 client that the usual AWS_* variables and files describe, and what its failures mean to a user."""

import errno
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from cachetools import LRUCache, cached

from clipmatch.errors import PreconditionError, UnavailableError

_USUAL_LIMITS = {"connect_timeout": 10, "read_timeout": 60, "retries": {"mode": "standard", "total_max_attempts": 4}}
_FAIL_FAST_LIMITS = {"connect_timeout": 2, "read_timeout": 5, "retries": {"mode": "standard", "total_max_attempts": 1}}
MAX_CONNECTIONS = 32


def endpoint() -> str:
    """The URL of the store, or empty for AWS's own."""
    return (os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or "").strip().rstrip("/")


def s3(*, fail_fast: bool = False) -> Any:
    """With `fail_fast`, a call has short timeouts and is not retried."""
    return _client(fail_fast, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@cached(LRUCache(4), lock=threading.Lock())
def _client(fail_fast: bool, _settings: frozenset[tuple[str, str]]) -> Any:
    from botocore.config import Config
    from botocore.session import Session

    limits = _FAIL_FAST_LIMITS if fail_fast else _USUAL_LIMITS
    config = Config(max_pool_connections=MAX_CONNECTIONS, **limits)  # type: ignore[arg-type]
    try:
        return Session().create_client(
            "s3", os.environ.get("AWS_REGION"), endpoint_url=endpoint() or None, config=config
        )
    except ValueError as error:
        raise PreconditionError(f"Check AWS_ENDPOINT_URL and AWS_REGION. {error}", "BAD_SETTING") from None


@contextmanager
def explained(bucket: str) -> Iterator[None]:
    """A failure of one object or bucket becomes an OSError, as a file's is. One of the whole store does not."""
    if not find_spec("botocore"):
        raise PreconditionError("Reading a bucket needs botocore: install clipmatch-client[s3].", "NO_BOTOCORE")
    from botocore import exceptions  # only those who use a bucket pay for loading it

    try:
        yield
    except exceptions.ClientError as error:
        raise _refusal(bucket, error.response) from None
    except exceptions.ParamValidationError:
        raise OSError(errno.EINVAL, f"{bucket!r} cannot be the name of a bucket") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise _unavailable(bucket, error) from None
    except exceptions.BotoCoreError as error:
        remedy = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        raise PermissionError(errno.EACCES, f"{error}; {remedy}") from None


def _refusal(bucket: str, response: Any) -> Exception:
    code, status = response.get("Error", {}).get("Code", ""), response["ResponseMetadata"]["HTTPStatusCode"]
    if code == "NoSuchBucket":
        return FileNotFoundError(errno.ENOENT, f"There is no bucket {bucket} at {endpoint() or 'AWS'}")
    if code == "InvalidObjectState":
        return OSError(errno.EIO, "The object is archived; restore it first")
    if status == 404:
        return FileNotFoundError(errno.ENOENT, "No such object")
    if status in (401, 403):
        return PermissionError(
            errno.EACCES, f"The store refuses access ({code}); check the credentials and their rights"
        )
    if status == 412:
        return OSError(errno.ESTALE, "The object has changed")
    answer = f"{status} {response.get('Error', {}).get('Message') or code}"
    return _unavailable(bucket, answer) if status >= 500 else OSError(errno.EIO, f"The store answers {answer}")


def _unavailable(bucket: str, cause: object) -> UnavailableError:
    return UnavailableError(
        f"The bucket {bucket} cannot be reached at {endpoint() or 'AWS'}. ({cause})", "BUCKET_UNREACHABLE"
    )
