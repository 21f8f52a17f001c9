import pytest

from tests import footage


@pytest.fixture(scope="package")
def frames():
    """Six seconds, with cuts at 2 and 4."""
    return footage.clip([1, 2, 3])


@pytest.fixture(scope="package")
def clip(frames, tmp_path_factory):
    return footage.write(tmp_path_factory.mktemp("clip") / "clip.mp4", frames, sound=footage.tune(1, 6))
