from itertools import count

import pytest

import clipmatch
from tests import footage


class Bench:
    """A collection of its own on the shared server, which takes and searches frames."""

    def __init__(self, library, folder):
        self.library, self._folder, self._numbers = library, folder, count()

    def file(self, frames, **how):
        return footage.write(self._folder / f"{next(self._numbers)}.mp4", frames, **how)

    def add(self, name, frames, **how):
        return self.library.add(self.file(frames, **how), name=name)

    def search(self, frames, **how):
        return self.library.search(self.file(frames, **how))

    def trace(self, frames, **how):
        return self.library.trace(self.file(frames, **how))


@pytest.fixture
def bench(server, collection, tmp_path):
    with clipmatch.connect(server.address, collection=collection) as library:
        yield Bench(library, tmp_path)
