import secrets
from types import SimpleNamespace

import pytest

import clipmatch
from tests.sounds import part, tune, write


@pytest.fixture
def library(server, collection):
    with clipmatch.connect(server.address, collection=collection) as opened:
        yield opened


@pytest.fixture(scope="session")
def radio(server, tmp_path_factory):
    """`morning` airs `spot` at [5.01, 11.01) and [37, 43), across a window's edge. `song` is unrelated."""
    folder, spot, name = tmp_path_factory.mktemp("radio"), tune(1, 6), f"radio-{secrets.token_hex(6)}"
    talk = tune(2, 50)
    morning = write(folder / "morning.wav", part(talk, 0, 5.01), spot, part(talk, 11.01, 37), spot, part(talk, 43, 50))
    song = write(folder / "song.wav", tune(3, 20))
    with clipmatch.connect(server.address, collection=name) as library:
        library.add(morning, name="morning")
        library.add(song, name="song")
        target = "--server", server.address, "--collection", name
        yield SimpleNamespace(library=library, target=target, spot=write(folder / "spot.wav", spot), morning=morning)
