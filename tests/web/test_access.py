"""In Chromium: what users' text and other sites cannot do."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.web.pages import drop, saved

pytestmark = pytest.mark.deployed

MARKUP = "<img src=x onerror=alert(1)>'\"&#{{7}}"


def test_names_and_labels_stay_text_on_the_page_and_in_its_report(page, own, media, tmp_path):
    library, site = own
    path, query = tmp_path / f"{MARKUP}.mp4", tmp_path / MARKUP
    path.write_bytes(media.monday.read_bytes())
    query.write_bytes(media.spot.read_bytes())
    library.add(path, labels={MARKUP: MARKUP})
    page.goto(site.one_time_url)
    page.get_by_role("link", name=path.name).click()
    expect(page.locator(".heading h2")).to_have_text(path.name)
    drop(page, query)
    page.locator(".row").get_by_role("button", name="Play").click()
    expect(page.locator("dialog .title")).to_have_text([MARKUP, path.name])
    page.keyboard.press("Escape")
    (tmp_path / "report.html").write_bytes(saved(page, page.get_by_role("button", name="HTML").click)[1])
    for url in (None, (tmp_path / "report.html").as_uri()):
        if url:
            page.goto(url)
        expect(page.locator(".heading h2")).to_have_text(MARKUP)
        expect(page.locator(".row h3")).to_have_text(path.name)
        expect(page.locator(".remarks li.plain")).to_have_text(f"{MARKUP}: {MARKUP}")
        expect(page.locator("img[src=x]")).to_have_count(0)


def test_another_site_gets_nothing_even_if_it_knows_the_address(page, site, media, tmp_path):
    probe = """async ([url, video]) => {
        const loads = (tag, src) => new Promise((done) => document.body.append(Object.assign(
            document.createElement(tag),
            {src, onload: () => done(true), onerror: () => done(false)})));
        const answers = (...request) => fetch(...request).then(() => true, () => false);
        return [
            await answers(url + "grid"),
            await answers(url + "drops/a?name=a", {method: "POST", body: "a", mode: "no-cors"}),
            await loads("img", url + "thumbnail?" + new URLSearchParams({video})),
            await loads("img", url + "static/icon.svg"),
        ];
    }"""
    page.goto(site.url)
    assert page.evaluate(probe, [site.url, str(media.monday)]) == [True] * 4
    (tmp_path / "index.html").write_text(f'<iframe src="{site.url}"></iframe>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(probe, [site.url, str(media.monday)]) == [False] * 4
        expect(page.frame_locator("iframe").locator(".brand")).to_have_count(0)
        other.shutdown()
