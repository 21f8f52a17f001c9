"""The Chromium on PATH, under Playwright."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if not program:
        raise RuntimeError("Chromium is not on PATH; `make test-deployed` installs it.")
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as browser:
        yield browser
