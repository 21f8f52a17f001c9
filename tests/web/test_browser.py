"""The page in real Chromium."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from playwright.sync_api import expect

from clipmatch.web import routes
from tests import footage
from tests.web.browser import chromium

pytestmark = pytest.mark.deployed

PATIENCE_MS = 60_000
MARKUP = "<img src=x onerror=alert(1)>'\"&{{7}}"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails a test in which a script breaks, a dialog opens, or anything is asked of another host."""
    page, mishaps = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", mishaps.append)
    page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "file:")) or mishaps.append(sent.url))
    yield page
    page.context.close()
    assert not mishaps


def drop(page, path, name=None):
    carried = page.evaluate_handle(
        """([text, name]) => {
            const carried = new DataTransfer();
            carried.items.add(new File([Uint8Array.from(text, (byte) => byte.charCodeAt(0))], name));
            return carried;
        }""",
        [path.read_bytes().decode("latin-1"), name or path.name],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": carried})


def settled(page):
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#problem")).to_be_empty()


def test_a_dropped_clip_is_shown_over_each_occurrence_and_plays_beside_it(page, site, media):
    page.goto(site.one_time_url)
    drop(page, media.spot)
    expect(page.locator(".heading p")).to_have_text("2 occurrences in 2 videos")
    row = page.locator(".row", has_text="monday.mp4")
    expect(row.locator(".below figcaption")).to_have_text(["0:04", "0:06", "0:08"])
    expect(row.locator(".links path")).to_have_count(3)
    assert row.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [256] * 6
    track, here = (row.locator(selector).bounding_box() for selector in (".track", ".here"))
    assert (here["x"] - track["x"]) / track["width"] == pytest.approx(4 / 12, abs=0.01)

    row.get_by_label("Play").click()
    page.wait_for_function("() => document.querySelector('video').currentTime > 0.5")
    page.get_by_role("button", name="Pause").click()
    page.locator("#position").fill("0.5")
    for video, time in zip(page.locator("video").element_handles(), (3, 7), strict=True):
        page.wait_for_function("([video, time]) => Math.abs(video.currentTime - time) < 0.03", arg=[video, time])
    page.keyboard.press("Escape")
    expect(page.locator("video")).to_have_count(0)

    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().count("spot.mp4,") == 2


def test_lines_cross_where_shots_were_reordered_and_a_lost_shot_is_marked(page, site, tmp_path):
    page.goto(site.url)
    page.set_input_files("#file", footage.write(tmp_path / "recut.mp4", footage.clip([3, 1, 2, 31])))
    row = page.locator(".row", has_text="tuesday.mp4")
    expect(row.locator(".remarks")).to_contain_text("reordered")
    expect(row.locator(".above .lone")).to_contain_text("0:06")
    ends = row.locator(".links path").evaluate_all(
        "paths => paths.map(path => [0, path.getTotalLength()].map(at => Math.floor(path.getPointAtLength(at).x)))"
    )
    assert ends == [[0, 2], [1, 0], [2, 1]]


def test_an_edit_is_traced(page, site, media):
    page.goto(site.url)
    page.get_by_text("Trace", exact=True).click()
    page.set_input_files("#file", media.montage)
    expect(page.locator(".edit i")).to_have_count(2)
    expect(page.locator(".row").first).to_contain_text("frames 0\N{EN DASH}49")


def test_shots_are_browsed_page_by_page_and_searched_from(page, site, monkeypatch):
    monkeypatch.setattr(routes, "_BROWSED_SECONDS", 7)
    page.goto(site.url)
    page.get_by_role("button", name="monday.mp4").click()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".shot b")).to_have_text([f"00:00:{second:02}:00" for second in range(0, 12, 2)])
    page.locator(".shot").nth(3).get_by_role("button", name="Search").click()
    expect(page.locator(".row h3")).to_have_text(["tuesday.mp4"])
    expect(page.locator(".row .times")).to_contain_text("0:04.000")


def test_marks_refine_look_alikes(page, site, media):
    page.goto(site.url)
    page.get_by_text("Similar", exact=True).click()
    page.set_input_files("#file", media.still)
    settled(page)
    marks = page.locator("[data-mark=unlike]")
    unwanted, wanted = (marks.nth(place).get_attribute("data-clip") for place in (0, 3))
    marks.first.click()
    page.get_by_label("More like this").nth(3).click()
    page.get_by_role("button", name="Refine by 2 marked").click()
    settled(page)
    after = marks.evaluate_all("buttons => buttons.map(button => button.dataset.clip)")
    assert unwanted not in after
    assert after.index(wanted) < 2
    expect(page.locator("[aria-pressed=true]")).to_have_attribute("data-clip", wanted)


def test_words_find_shots_and_mistakes_are_pointed_at(page, own, tmp_path):
    library, site = own
    frames = np.concatenate([footage.shot(1, camera="static"), footage.shot(2, camera="zoom")])
    library.add(footage.write(tmp_path / "moves.mp4", frames))
    page.goto(site.url)
    box = page.get_by_label("Find by words")
    box.fill("zoom AND )")
    box.press("Enter")
    expect(page.locator("#problem")).not_to_be_empty()
    assert box.evaluate("box => box.selectionStart") == 9
    box.fill("zoomm NOT static")
    box.press("Enter")
    page.locator(".notice").get_by_role("button", name="zoom", exact=True).click()
    expect(box).to_have_value("zoom NOT static")
    expect(page.locator(".row .times")).to_have_text(["0:02.000 \N{EN DASH} 0:04.000"])
    page.get_by_role("button", name="Words").click()
    page.get_by_role("button", name="static").click()
    expect(page.locator(".row .times")).to_have_text(["0:00.000 \N{EN DASH} 0:02.000"])


def test_names_and_labels_stay_text_on_the_page_and_in_its_report(page, own, media, tmp_path):
    library, site = own
    path = tmp_path / f"{MARKUP}.mp4"
    path.write_bytes(media.monday.read_bytes())
    library.add(path, labels={MARKUP: MARKUP})
    page.goto(site.url)
    page.locator("nav button", has_text=MARKUP).click()
    expect(page.locator(".heading h2")).to_have_text(path.name)
    drop(page, media.spot, MARKUP)
    page.locator(".row").get_by_label("Play").click()
    expect(page.locator("dialog figcaption")).to_have_text([MARKUP, path.name])
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML").click()
    download.value.save_as(tmp_path / "report.html")
    for url in (None, (tmp_path / "report.html").as_uri()):
        if url:
            page.goto(url)
        expect(page.locator(".heading h2")).to_have_text(MARKUP)
        expect(page.locator(".row h3")).to_have_text(path.name)
        expect(page.locator(".remarks li")).to_have_text(f"{MARKUP}: {MARKUP}")
        expect(page.locator("img[src=x]")).to_have_count(0)


def test_another_site_gets_nothing_even_if_it_knows_the_address(page, site, tmp_path):
    probe = """async (url) => {
        const loads = (tag, src) => new Promise((done) => document.body.append(Object.assign(
            document.createElement(tag),
            {src, onload: () => done(true), onloadedmetadata: () => done(true), onerror: () => done(false)})));
        const answers = (...request) => fetch(...request).then(() => true, () => false);
        return [
            await answers(url + "videos"),
            await answers(url + "uploads?name=a", {method: "POST", body: "a", mode: "no-cors"}),
            await loads("video", url + "media?video=monday.mp4"),
            await loads("img", url + "static/icon.svg"),
        ];
    }"""
    page.goto(site.url)
    assert page.evaluate(probe, site.url) == [True] * 4
    (tmp_path / "index.html").write_text(f'<iframe src="{site.url}"></iframe>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(probe, site.url) == [False] * 4
        expect(page.frame_locator("iframe").locator(".brand")).to_have_count(0)
        other.shutdown()
