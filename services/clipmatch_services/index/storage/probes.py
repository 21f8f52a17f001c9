"""Checks that a store can create a file only if it does not exist yet. Lance's commits are atomic by that alone."""

import errno
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from clipmatch.errors import PreconditionError
from clipmatch_services.index.storage import folder

_PROBE = ".write-probe"


def check_hard_links(location: str) -> None:
    folder.make_folder(Path(location))
    with TemporaryDirectory(prefix=_PROBE, dir=location) as scratch:
        Path(scratch, "file").touch()
        try:
            os.link(Path(scratch, "file"), Path(scratch, "link"))
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK):
                raise
            raise PreconditionError(
                f"The library {location} is on a file system without hard links, such as exFAT or some network "
                "shares, so it cannot be written safely. Keep it on another disk or on S3. The videos may stay here.",
                "NO_HARD_LINKS",
            ) from None


def check_conditional_writes(location: str, endpoint: str, region: str) -> None:
    """Writes one empty object twice, each time on condition that it does not exist. Lance has no call for that."""
    from botocore.config import Config  # only a writer to S3 pays for loading these
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    bucket, _, key = f"{location}/{_PROBE}".removeprefix("s3://").partition("/")
    config = Config(connect_timeout=10, read_timeout=10, retries={"max_attempts": 2}, s3={"addressing_style": "path"})
    try:
        client = Session().create_client("s3", region, endpoint_url=endpoint, config=config)
        for _ in range(2):
            client.put_object(Bucket=bucket, Key=key, IfNoneMatch="*")  # type: ignore[attr-defined]
    except BotoCoreError as error:
        raise OSError(str(error)) from error
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status in (409, 412):  # it exists, or another writer is creating it
            return
        if status != 501:
            raise OSError(str(error) + " 403 Forbidden" * (status == 403)) from error
    raise PreconditionError(
        f"The store of {location} does not honour conditional writes (If-None-Match), so two writers could undo each "
        "other's work. Upgrade the store, or use another.",
        "NO_CONDITIONAL_WRITES",
    )
