"""Adds a folder to the library in the background, and keeps an account of it."""

import logging
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from clipmatch import errors
from clipmatch._client.uploads import absolute
from clipmatch._util.cpu import usable_cores
from clipmatch._util.warnings import file_warnings
from clipmatch.folders import media_files
from clipmatch.library import Library
from clipmatch.monitoring import recordings
from clipmatch.web.jobs import Job

_MAX_AT_ONCE = 4

# These would fail every other file too.
_FATAL = (errors.UnavailableError, errors.UnauthenticatedError, errors.PermissionDeniedError, errors.CancelledError)


class _Collector(logging.Handler):
    def __init__(self, messages: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append(record.getMessage())


class Addition:
    def __init__(self, library: Library, path: str, labels: Mapping[str, str], time_pattern: str) -> None:
        """Refuses what it can at once, and starts on the rest."""
        typed = os.path.expanduser(path.strip().strip("\"'"))  # noqa: PTH111 (Path's raises for an unknown user)
        if not typed or not os.path.exists(typed):  # noqa: PTH110 (Path's raises if access is denied)
            raise errors.InvalidInputError(f"{path}: there is no such folder or file on this machine.", "UNREADABLE")
        if time_pattern:
            recordings.pattern_expression(time_pattern)
        self.path = absolute(typed)
        self.files: list[Path] = []
        self.added: list[Path] = []
        self.messages: list[str] = []  # what the command would print as warnings and errors
        self._library, self._labels, self._time_pattern = library, labels, time_pattern
        self._shares: dict[Path, float] = {}
        self.job = Job(self._add_all)

    def _add_all(self, job: Job) -> None:
        found = media_files(self.path, (), lambda error: self.messages.append(f"{error.filename}: {error.strerror}"))
        self.files = list(found) if self.path.is_dir() else [self.path]
        if not self.files:
            raise errors.InvalidInputError("The folder holds no videos, images or sounds.")
        workers, collector = ThreadPoolExecutor(min(usable_cores(), _MAX_AT_ONCE)), _Collector(self.messages)
        logging.getLogger("clipmatch").addHandler(collector)
        try:
            for work in [workers.submit(copy_context().run, self._add, job, path) for path in self.files]:
                work.result()
        finally:
            workers.shutdown(cancel_futures=True)
            logging.getLogger("clipmatch").removeHandler(collector)

    def _add(self, job: Job, path: Path) -> None:
        def report(done: float, total: float) -> None:
            self._shares[path] = done / total if total else 0
            job.report(sum(self._shares.copy().values()), len(self.files))

        try:
            moment = recordings.time_in_name(str(path), self._time_pattern) if self._time_pattern else None
            video = self._library.add(path, labels=self._labels, recorded_at=moment, on_progress=report)
        except _FATAL:
            raise
        except errors.ClipmatchError as error:
            self.messages.append(f"{path}: {str(error).removeprefix(f'{path}: ')}")
        else:
            self.added.append(path)
            self.messages += [f"{path}: warning: {warning}" for warning in file_warnings(video)]
        report(1, 1)
