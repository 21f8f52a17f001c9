import pytest

import clipmatch
from clipmatch.web.server import serving


@pytest.fixture(scope="session")
def site(server):
    """The page, on the library of monday and tuesday."""
    with clipmatch.connect(server.address) as library, serving(library) as site:
        yield site


@pytest.fixture
def own(server, collection):
    """An empty library, and the page on it."""
    with clipmatch.connect(server.address, collection=collection) as library, serving(library) as site:
        yield library, site
