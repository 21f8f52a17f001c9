"""The Chromium and the Firefox on PATH, under Playwright, kept off the network."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


def _program(name):
    if not (program := shutil.which(name)):
        raise RuntimeError(f"{name} is not on PATH; `make test-deployed` installs it.")
    return program


def launch_chromium(playwright):
    return closing(playwright.chromium.launch(executable_path=_program("chromium"), args=CHROMIUM_FLAGS))


def launch_firefox(playwright):
    """This channel drives an unpatched Firefox, through WebDriver BiDi."""
    options = {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX_PREFERENCES}
    return closing(playwright.firefox.launch(executable_path=_program("firefox-esr"), **options))


@contextmanager
def chromium():
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        yield browser
