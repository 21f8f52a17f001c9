import pytest
from benchmarks.seaweed import Seaweed

from clipmatch_services.index.maintenance import upkeep
from clipmatch_services.index.vectors import ivf, knn
from tests.index.fingerprints import Index


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as store:
        yield store


@pytest.fixture
def bucket(seaweed, monkeypatch):
    """The URL of a new library on S3."""
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return seaweed.new_library()


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.deployed)])
def location(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path / "library")


@pytest.fixture
def index(location):
    return Index(location)


@pytest.fixture
def eager_index(monkeypatch):
    """Makes a few thousand rows behave as millions do."""
    monkeypatch.setattr(upkeep, "FIRST_INDEX_ROWS", 1000)
    monkeypatch.setattr(upkeep, "TAIL_ROWS", 500)
    monkeypatch.setattr(knn, "FEW_ROWS", 100)
    monkeypatch.setattr(ivf, "LIST_ROWS", 128)
