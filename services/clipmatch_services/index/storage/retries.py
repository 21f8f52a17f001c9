"""Taking turns with the other writers of a library."""

import itertools
import random
import time
from collections.abc import Iterator

from clipmatch.errors import UnavailableError

MAX_WAIT_SECONDS = 60.0


def attempts() -> Iterator[int]:
    """Yields once for each attempt, with a growing random pause between. It raises once they have taken too long."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    for attempt in itertools.count(1):
        yield attempt
        if time.monotonic() > deadline:
            raise UnavailableError("The library is too busy with other writers. Try again.", "LIBRARY_BUSY")
        time.sleep(random.uniform(0, 0.02 * min(attempt, 10)))
