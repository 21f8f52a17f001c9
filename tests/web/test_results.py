"""In Chromium: asking about clips, and what is done with the results."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import clipmatch
from clipmatch.web.server import serving
from clipmatch.web.views import library as library_view
from clipmatch.web.views import results
from tests import footage
from tests.web.pages import ask, assert_accessible, drop, press, saved, settled, tab_to

pytestmark = pytest.mark.deployed

DASH = "\N{EN DASH}"


def mode(page, name):
    return page.get_by_role("navigation", name="Views").get_by_role("link", name=name)


def test_a_search_is_made_read_and_saved_by_keyboard_on_a_phone(page, site, media):
    page.set_viewport_size({"width": 390, "height": 700})
    # Playwright starts to intercept file choosers only some time after it is asked, so it is asked first of all.
    page.on("filechooser", lambda chooser: chooser.set_files(media.spot))
    page.goto(site.url)
    settled(page)
    tab_to(page, mode(page, "Search"), limit=3)
    tab_to(page, page.locator("#file"))
    page.keyboard.press("Space")
    expect(page.locator(".count")).to_have_text("2 occurrences in 2 videos")
    expect(page.get_by_role("heading", name="spot.mp4")).to_be_focused()
    expect(page.get_by_role("heading", name="spot.mp4")).to_be_in_viewport()

    row = page.locator(".row", has_text="monday.mp4")
    expect(row.locator(".below figcaption")).to_have_text(["0:04", "0:06", "0:08"])
    expect(row.locator(".links path")).to_have_count(3)
    expect(row.locator(".confidence")).to_contain_text("confidence 9")
    track, here = (row.locator(selector).bounding_box() for selector in (".track", ".here"))
    assert (here["x"] - track["x"]) / track["width"] == pytest.approx(4 / 12, abs=0.01)

    name, table = saved(page, lambda: press(page, page.get_by_role("button", name="CSV")))
    assert (name, table.count(b"spot.mp4,")) == ("spot_search.csv", 2)
    name, clip = saved(page, lambda: press(page, row.get_by_role("button", name="Save clip")))
    assert (name, clip[4:8]) == ("monday_0h00m04.000s-0h00m10.000s.mp4", b"ftyp")
    assert_accessible(page)


def test_lines_cross_where_shots_were_reordered_and_a_lost_shot_is_marked(page, site, tmp_path):
    ask(page, site, "search", footage.write(tmp_path / "recut.mp4", footage.clip([3, 1, 2, 31])))
    row = page.locator(".row", has_text="tuesday.mp4")
    expect(row.locator(".remarks")).to_contain_text("reordered")
    expect(row.locator(".above .lone")).to_contain_text("0:06")
    ends = row.locator(".links path").evaluate_all(
        "paths => paths.map(path => [0, path.getTotalLength()].map(at => Math.floor(path.getPointAtLength(at).x)))"
    )
    assert ends == [[0, 2], [1, 0], [2, 1]]


def test_a_folder_and_a_file_are_all_answered_with_their_warnings(page, site, media, tmp_path):
    (tmp_path / "spots/.hidden").mkdir(parents=True)
    whole = footage.write(tmp_path / "whole.mp4", footage.clip([1, 2, 3]), container_options={"movflags": "faststart"})
    (tmp_path / "spots/short.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
    for name in ("notes.txt", "broken.mp4", ".hidden/other.mp4"):
        (tmp_path / "spots" / name).write_text("not a video")
    page.goto(site.url)
    settled(page)
    drop(page, tmp_path / "spots", media.black)
    expect(page.locator(".heading h2")).to_have_text(["black.mp4", "spots/short.mp4"])
    notices = page.locator("#view .notice").all_inner_texts()
    assert len(notices) == 3
    assert notices[0].startswith("spots/broken.mp4: ")
    assert "the file is cut short" in notices[2]


def test_a_trace_has_times_in_the_edit_and_covers_only_what_was_asked(page, site, media):
    ask(page, site, "trace", media.montage)
    expect(page.locator(".edit i")).to_have_count(2)
    expect(page.locator(".gaps li")).to_have_text([f"no source for 0:02.000 {DASH} 0:04.000"])
    expect(page.locator(".row").first).to_contain_text(f"frames 0{DASH}49")
    expect(page.locator(".row").last).to_contain_text(f"0:04.000 {DASH} 0:06.000 of the edit")
    assert_accessible(page)

    mode(page, "Library").click()
    page.get_by_role("link", name="monday.mp4").click()
    page.locator(".shot").nth(3).get_by_role("link", name="Search").click()
    expect(page.locator(".row .times")).to_contain_text(["0:04.000"])
    mode(page, "Trace").click()
    expect(page.locator(".ends span")).to_have_text(["0:06.000", "0:08.000"])
    expect(page.locator(".gaps li")).to_have_count(0)
    assert page.locator(".edit i").bounding_box()["width"] == pytest.approx(
        page.locator(".edit").bounding_box()["width"]
    )


def test_a_mode_asks_about_the_video_in_view_and_back_returns(page, site, media, monkeypatch):
    monkeypatch.setattr(library_view, "_BROWSED_SECONDS", 7)
    ask(page, site, "search", media.spot)
    mode(page, "Library").click()
    page.get_by_role("link", name="monday.mp4").click()
    page.get_by_role("button", name="Show more").click()
    shots = [f"00:00:{second:02}:00" for second in range(0, 12, 2)]
    expect(page.locator(".shot b")).to_have_text(shots)
    assert_accessible(page)
    mode(page, "Search").click()
    expect(page.locator(".row h3")).to_have_text(["tuesday.mp4"])
    expect(page.locator("h2")).to_have_text("monday.mp4")
    page.go_back()
    expect(page.locator(".shot b")).to_have_text(shots)
    page.go_back()
    page.go_back()
    expect(page.locator("h2")).to_have_text("spot.mp4")
    page.reload()
    expect(page.locator(".row")).to_have_count(2)
    page.go_forward()
    expect(page.locator("h2")).to_have_text("Library")


def test_marks_are_listed_kept_and_undone_and_outlive_their_video(page, own, media):
    library, site = own
    for path in (media.monday, media.tuesday):
        library.add(path)

    def shown():
        return page.locator("[data-mark=like]").evaluate_all("buttons => buttons.map(button => button.value)")

    ask(page, site, "similar", media.still)
    before = shown()
    unwanted, wanted = before[0], next(mark for mark in before[2:] if "tuesday" in mark)
    press(page, page.get_by_label("Not like this").first)
    page.get_by_label("More like this").nth(before.index(wanted)).click()
    page.reload()
    expect(page.locator("[data-mark][aria-pressed=true]")).to_have_count(2)
    assert shown() == before
    page.get_by_role("button", name="Refine by 2 marked").click()
    settled(page)
    assert unwanted not in shown()
    assert shown().index(wanted) < 2
    assert_accessible(page)

    library.remove(media.tuesday)
    page.locator(".marks .unlike").get_by_role("button", name="Undo").click()
    expect(page.locator(".marks li")).to_contain_text(["(removed)"])
    page.get_by_role("button", name="Refine by 1 marked").click()
    expect(page.locator("#view .notice")).to_contain_text("tuesday.mp4 has left the library")
    assert shown()[0] == unwanted
    page.go_back()
    expect(page.locator(".row h3", has_text="tuesday").first).to_be_visible()


def test_one_long_shot_finds_its_look_alike(page, own, media, tmp_path):
    library, site = own
    library.add(media.monday)
    ask(page, site, "similar", footage.write(tmp_path / "long.mp4", footage.shot(5, 70, rate=2), rate=2))
    expect(page.locator(".row .times").first).to_have_text(f"0:02.000 {DASH} 0:04.000")


def test_forgotten_results_are_asked_again_and_a_stopped_server_is_named(page, server, media, monkeypatch):
    monkeypatch.setattr(results, "_ROWS_AT_ONCE", 1)
    monkeypatch.setattr("clipmatch.web.questions._MAX_KEPT", 1)
    with clipmatch.connect(server.address) as library, serving(library) as site:
        ask(page, site, "search", media.spot)
        assert page.request.get(f"{site.url}views/find?text=pan").ok
        assert saved(page, page.get_by_role("button", name="CSV").click)[1].count(b"spot.mp4,") == 2
    for button in ("Show more", "CSV"):
        page.get_by_role("button", name=button).click()
        expect(page.locator("#problem")).to_contain_text("Is `clipmatch ui` still running?")
        expect(page.locator("#problem")).to_be_in_viewport()
        page.get_by_role("button", name="Dismiss").click()


def test_words_find_shots_show_their_lines_and_point_at_mistakes(page, own, tmp_path):
    library, site = own
    (tmp_path / "moves.srt").write_text(
        "1\n00:00:00,200 --> 00:00:01,500\nThe <i>harbour</i> is a place.\n\n"
        "2\n00:00:02,500 --> 00:00:03,500\nThe boat is a wreck, and the sea is calm.\n"
    )
    frames = np.concatenate([footage.shot(1, camera="static"), footage.shot(2, camera="zoom")])
    library.add(footage.write(tmp_path / "moves.mp4", frames))
    page.goto(f"{site.url}#words")
    expect(page.locator("h3:text('Said') + .words a")).to_contain_text(["boat", "calm", "harbour", "place", "wreck"])
    expect(page.locator("h3:text('Said') + .words a")).to_have_count(5)
    assert_accessible(page)
    page.get_by_role("link", name="harbour").click()
    expect(page.locator("blockquote")).to_have_text("The harbour is a place.")

    box = page.get_by_role("searchbox")
    for text, check in [
        ("sea is calm", lambda: expect(page.locator("blockquote")).to_contain_text("The boat is a wreck")),
        ("MOVES", lambda: expect(page.locator(".video b")).to_have_text("moves.mp4")),
        ("zoom AND )", lambda: expect(page.locator("#problem")).to_contain_text("At character 10")),
    ]:
        box.fill(text)
        box.press("Enter")
        check()
    assert box.evaluate("box => box.selectionStart") == 9
    box.fill("zoomm NOT static")
    box.press("Enter")
    page.locator(".notice").get_by_role("link", name="zoom", exact=True).click()
    expect(box).to_have_value("zoom NOT static")
    expect(page.locator(".row .times")).to_have_text([f"0:02.000 {DASH} 0:04.000"])


def test_photos_are_not_worded_as_videos(page, own, media, tmp_path):
    library, site = own
    library.add(shutil.copy(media.still, tmp_path / "photo.png"))
    page.goto(site.url)
    expect(page.locator(".total")).to_have_text("1 image")
    page.get_by_role("link", name="photo.png").click()
    expect(page.locator(".heading p")).to_contain_text("image · 320")
    texts = [page.locator("#view").inner_text()]
    ask(page, site, "search", media.still)
    expect(page.locator(".count")).to_have_text("1 occurrence in 1 image")
    assert not any(word in text for text in [*texts, page.locator("#view").inner_text()] for word in ("0:00", "0.0 s"))
    page.get_by_role("button", name="View").click()
    page.wait_for_function(
        "() => [...document.querySelectorAll('dialog img')].map(each => each.naturalWidth) == '320,320'"
    )
