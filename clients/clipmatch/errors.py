"""The errors of clipmatch. Services raise them, and the SDK raises the same class on the caller's side."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar


class ClipmatchError(Exception):
    """A failure whose message says what to do; `reason` is a stable word for programs, such as NOT_MEDIA."""

    code: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason or self.code


class InvalidInputError(ClipmatchError):
    """A file or an argument cannot be used."""

    code = "INVALID_ARGUMENT"


class NotFoundError(ClipmatchError):
    """No video has that name."""

    code = "NOT_FOUND"


class AlreadyExistsError(ClipmatchError):
    """The name belongs to other content."""

    code = "ALREADY_EXISTS"


class PreconditionError(ClipmatchError):
    """The library or the installation is not in a state to do this."""

    code = "FAILED_PRECONDITION"


class PermissionDeniedError(ClipmatchError):
    """The caller may not do this."""

    code = "PERMISSION_DENIED"


class ExhaustedError(ClipmatchError):
    """A queue, a quota or the disk is full."""

    code = "RESOURCE_EXHAUSTED"


class UnavailableError(ClipmatchError):
    """A service or the store cannot be reached; trying again may help."""

    code = "UNAVAILABLE"


class UnauthenticatedError(ClipmatchError):
    """The token is missing or unknown."""

    code = "UNAUTHENTICATED"


class DeadlineError(ClipmatchError):
    """The call ran out of time."""

    code = "DEADLINE_EXCEEDED"


class CancelledError(ClipmatchError):
    """The caller gave the call up."""

    code = "CANCELLED"


@contextmanager
def reading(file: object = None) -> Iterator[None]:
    """Turns a failure to read a user's file into an InvalidInputError, which names the file if it is a path."""
    try:
        yield
    except OSError as error:
        name = f"{os.fspath(file)}: " if isinstance(file, str | os.PathLike) else ""
        raise InvalidInputError(f"{name}{error.strerror or error}.", "UNREADABLE") from None
