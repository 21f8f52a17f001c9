"""Footage and a running server that many tests share. No test may change them."""

import json
import os
import secrets
import subprocess
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from benchmarks.cluster import Server
from threadpoolctl import threadpool_limits

import clipmatch
from tests import footage


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, a folder's tests run in one process, so its image or its browser is set up once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """Keeps the developer's own library, server and token out of every test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CLIPMATCH_") and name != "CLIPMATCH_MODEL_FOLDER"]:
            patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """The tests run side by side on small arrays, so the libraries' own thread pools would only spin."""
    cv2.setNumThreads(1)
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """`monday` airs `spot` at [4, 10) and `tuesday` at [2, 8). `montage` is monday's [0, 2), a stranger, and the
    spot's first shot."""
    folder = tmp_path_factory.mktemp("media")
    spot = footage.clip([1, 2, 3])
    monday = np.concatenate([footage.clip([4, 5]), spot, footage.shot(6)])
    return SimpleNamespace(
        spot=footage.write(folder / "spot.mp4", spot),
        monday=footage.write(folder / "monday.mp4", monday),
        tuesday=footage.write(folder / "tuesday.mp4", np.concatenate([footage.shot(7), spot, footage.shot(8)])),
        montage=footage.write(folder / "montage.mp4", footage.clip([4, 9, 1])),
        black=footage.write(folder / "black.mp4", np.zeros_like(spot[:50])),
        still=footage.write_image(folder / "still.png", monday[75]),
    )


@pytest.fixture(scope="session")
def server(tmp_path_factory, media):
    """All the services in one process, with monday and tuesday in the default collection."""
    folder = tmp_path_factory.mktemp("server")
    with Server(folder / "log", "--library", folder / "library", "--metrics-listen", "127.0.0.1:0") as running:
        with clipmatch.connect(running.address) as library:
            library.add(media.monday, labels={"channel": "one"}, recorded_at=datetime(2026, 3, 2, 20, tzinfo=UTC))
            library.add(media.tuesday, labels={"channel": "two"}, recorded_at=datetime(2026, 3, 3, 20, tzinfo=UTC))
        yield running


@pytest.fixture
def collection():
    """The name of an empty collection, for a test that writes to the shared server."""
    return f"test-{secrets.token_hex(6)}"


@pytest.fixture(scope="session")
def cli():
    """Runs the real command. `rows` holds what it printed with --json."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "clipmatch", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        done.rows = [json.loads(line) for line in done.stdout.splitlines()] if "--json" in arguments else None
        return done

    return run
