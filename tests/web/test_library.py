"""In Chromium: the library's grid."""

import shutil
import unicodedata

import pytest
from playwright.sync_api import expect

from clipmatch.web.views import library as library_view
from tests.web.pages import ask, assert_accessible, press, settled, tab_to

pytestmark = pytest.mark.deployed

LONG = "Autumn_campaign_" * 8


def test_a_folder_is_added_by_keyboard_and_the_grid_follows_changes_made_elsewhere(page, own, media, tmp_path):
    library, site = own
    shutil.copy(media.spot, tmp_path / "20260302-2000.mp4")
    (tmp_path / "20260302-2100.mp4").write_text("not a video")
    page.goto(site.url)
    expect(page.locator(".total")).to_have_text("The library is empty.")
    tab_to(page, page.get_by_label("Path of the folder"))
    for text, key in [(str(tmp_path), "Tab"), ("one", "Tab"), ("%Y%m%d-%H%M", "Enter")]:
        page.keyboard.insert_text(text)
        page.keyboard.press(key)
    expect(page.locator("#addition")).to_contain_text(f"Added 1 of 2 files from {tmp_path}.")
    expect(page.locator("#addition .notice")).to_contain_text("20260302-2100.mp4: ")
    expect(page.locator(".video")).to_contain_text(["channel: one"])
    expect(page.locator(".video .facts")).to_have_text("0:06 · 2026-03-02 20:00")
    page.wait_for_function("() => document.querySelector('.video img').naturalWidth === 256")
    assert_accessible(page)

    tab_to(page, page.locator(".video > a"))
    library.add(media.monday)
    expect(page.locator(".total")).to_have_text("2 videos, 0:18 in all")
    expect(page.locator(".video > a", has_text="2026")).to_be_focused()
    library.remove(media.monday)
    (tmp_path / "20260302-2000.mp4").unlink()
    expect(page.locator(".video")).to_have_count(1)
    expect(page.locator(".video")).to_contain_text("its file is missing")


def test_names_are_found_as_people_type_them_and_can_be_told_apart(page, own, media, monkeypatch):
    library, site = own
    shown = {
        "/archive/2019/final.mp4": "2019/final.mp4",
        "/archive/2020/final.mp4": "2020/final.mp4",
        f"/archive/{LONG}1.mp4": f"{LONG}1.mp4",
        "/archive/Evening_News.mp4": "Evening_News.mp4",
        "/archive/Zürich.mp4": "Zürich.mp4",
        "/archive/École.mp4": "École.mp4",
        "/archive/Москва.mp4": "Москва.mp4",
        "AC/DC live": "AC/DC live",
    }
    for name in shown:
        library.add(media.still, name=name)
    page.goto(site.url)
    names = page.locator(".video b")
    expect(names).to_have_text(list(shown.values()))
    assert names.evaluate_all("names => names.every(name => name.scrollWidth <= name.clientWidth)")
    for typed, found in [
        ("école", ["École.mp4"]),
        ("москва", ["Москва.mp4"]),
        (unicodedata.normalize("NFD", "Zürich"), ["Zürich.mp4"]),
        ("evening news", ["Evening_News.mp4"]),
        ("arch", []),
        ("2020/", ["2020/final.mp4"]),
        ("ac/dc", ["AC/DC live"]),
    ]:
        page.get_by_role("searchbox").fill(typed)
        expect(names).to_have_text(found)

    monkeypatch.setattr(library_view, "_VIDEOS_AT_ONCE", 7)
    press(page, page.get_by_role("link", name="Show all"))
    settled(page)
    press(page, page.get_by_role("link", name="Next"))
    expect(names).to_have_text(["AC/DC live"])

    ask(page, site, "search", media.still)
    assert sorted(page.locator(".row h3").all_inner_texts()) == sorted(shown.values())
