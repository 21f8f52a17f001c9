from concurrent.futures import ThreadPoolExecutor

import pytest

import clipmatch
from clipmatch.monitoring import feed
from tests import footage


@pytest.fixture
def library(server, collection):
    with clipmatch.connect(server.address, collection=collection) as opened:
        yield opened


@pytest.fixture
def run(cli, server, collection):
    return lambda *arguments, **options: cli(
        *arguments, "--server", server.address, "--collection", collection, **options
    )


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(feed, "QUIET_SECONDS", 1.5)


@pytest.fixture(scope="session")
def channel(tmp_path_factory):
    """Airs the spot at [4, 10), with sound, and goes on for four seconds."""
    frames = footage.clip([4, 5, 1, 2, 3, 6, 7])
    return footage.write(tmp_path_factory.mktemp("watch") / "channel.mp4", frames, sound=footage.tune(1, 14))


@pytest.fixture
def threads():
    with ThreadPoolExecutor(8) as pool:
        yield pool
