"""The Chromium and the Firefox on PATH, kept off the network."""

import json
import shutil
import subprocess
import time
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
    "marionette.port": 0,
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


@contextmanager
def chromium():
    """A browser of Playwright's."""
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=_program("chromium"), args=CHROMIUM_FLAGS)) as browser,
    ):
        yield browser


@contextmanager
def firefox(profile):
    """A session of Marionette's, as Playwright cannot drive Debian's Firefox. `profile` is an empty folder."""
    from marionette_driver.marionette import Marionette

    preferences = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in FIREFOX_PREFERENCES.items()
    )
    (profile / "user.js").write_text("\n".join(preferences))
    command = [_program("firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = profile / "MarionetteActivePort"
            while not (port.exists() and port.read_text()):
                assert process.poll() is None, "Firefox did not start"
                time.sleep(0.1)
            session = Marionette("127.0.0.1", int(port.read_text()))
            session.start_session()
            yield session
            session.delete_session()
        finally:
            process.terminate()
