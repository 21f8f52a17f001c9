"""Progress bars, on standard error and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from clipmatch._util.formatting import printable

OnProgress = Callable[[float, float], object]


class Bars:
    def __init__(self, inputs: int) -> None:
        from rich import console, progress  # slow to import, and `--help` has no use for it

        self._progress = progress.Progress(
            progress.TextColumn("{task.description:.40}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=4,
            disable=not sys.stderr.isatty(),
        )
        self._all = self._progress.add_task(f"{inputs} files", total=inputs, visible=inputs > 1)

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    @contextmanager
    def bar(self, name: str, inputs: int = 1) -> Iterator[OnProgress]:
        """A bar that appears at the first sign of progress, so that quick work shows none."""
        task = self._progress.add_task(printable(name), total=None, visible=False)
        try:
            yield lambda done, total: self._progress.update(task, completed=done, total=total or None, visible=True)
        finally:
            self._progress.remove_task(task)
            self._progress.advance(self._all, inputs)
