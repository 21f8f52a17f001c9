"""What the browser tests do with a page."""

from contextlib import contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import expect

PATIENCE_MS = 60_000
AXE = Path(__file__).parents[2] / ".tools/node_modules/axe-core/axe.min.js"


@contextmanager
def watched_page(browser):
    """Fails a test in which a script breaks, a dialog opens, or anything is asked of another host."""
    page, mishaps = browser.new_page(), []
    own = "http://127.0.0.1:", "blob:http://127.0.0.1:", "file:", "data:"
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", mishaps.append)
    page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith(own) or mishaps.append(sent.url))
    yield page
    page.context.close()
    assert not mishaps


def settled(page):
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")
    assert page.locator("#problem p").text_content() == ""


def ask(page, site, mode, *paths):
    page.goto(f"{site.url}#{mode}")
    settled(page)
    page.set_input_files("#file", paths)
    page.wait_for_function("() => location.hash.includes('drop=')")
    settled(page)


def drop(page, *paths):
    """As the desktop does, so a path may be a folder."""
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data})


def saved(page, act):
    """The name and the content of the file that an action downloads."""
    with page.expect_download() as download:
        act()
    return download.value.suggested_filename, download.value.path().read_bytes()


def tab_to(page, control, limit=30):
    """Presses Tab until a control has the focus."""
    control.wait_for(state="attached")
    for _ in range(limit):
        if control.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"{limit} presses of Tab did not reach {control}")


def press(page, control):
    tab_to(page, control)
    page.keyboard.press("Enter")


def assert_accessible(page):
    """In light at a desktop's width, and in dark at a phone's, where the page must not scroll sideways."""
    page.evaluate(f"window.axe || (() => {{ {_axe()} }})(), null")
    size = page.viewport_size
    for scheme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = page.evaluate("axe.run({resultTypes: ['violations']}).then(results => results.violations)")
        assert [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.set_viewport_size(size)


@cache
def _axe():
    if not AXE.exists():
        raise RuntimeError("axe-core is missing; `make test-deployed` installs it.")
    return AXE.read_text()
