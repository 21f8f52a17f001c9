import pytest
from playwright.sync_api import expect

import clipmatch
from clipmatch.web.server import serving
from tests.web.browser import chromium
from tests.web.pages import PATIENCE_MS, watched_page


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


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page
