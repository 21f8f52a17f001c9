"""In Chromium: counting airings, and reviewing duplicates."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests import footage
from tests.web.pages import ask, assert_accessible, press, saved, settled

pytestmark = pytest.mark.deployed

A4_WIDTH = 718  # pixels between the margins


def cells(table):
    return [row.locator("td").all_inner_texts() for row in table.locator("tbody tr").all()]


def test_airings_are_totalled_and_their_report_prints_whole(page, own, media, tmp_path):
    library, site = own
    advert = footage.clip(range(100, 115), 1)
    for name, frames, moment in [
        ("first.mp4", advert, datetime(2026, 3, 2, 20)),
        ("second.mp4", advert[:250], datetime(2026, 3, 2, 20, 1)),
        ("third.mp4", np.concatenate([footage.shot(7), advert]), datetime(2026, 3, 3, 20)),
    ]:
        library.add(footage.write(tmp_path / name, frames), labels={"channel": "one"}, recorded_at=moment)
    ask(page, site, "airings", footage.write(tmp_path / "advert.mp4", advert), media.spot)
    totals = cells(page.get_by_label("Totals"))
    assert totals == [
        ["advert.mp4", "complete", "2", "0:30.000"],
        ["advert.mp4", "without 0:00:10.000-0:00:15.000", "1", "0:10.000"],
        ["spot.mp4", "not aired", "0", "0:00.000"],
        ["In all", "3", "0:40.000"],
    ]
    expect(page.locator(".day b")).to_have_text(["2", "1"])
    assert [page.locator(f".line .{kind}").count() for kind in ("complete", "edited", "gap")] == [2, 1, 3]
    assert [row[1][:19] for row in cells(page.get_by_label("Gaps"))] == ["2026-03-02 20:00:15", "2026-03-02 20:01:10"]
    assert_accessible(page)
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    name, report = saved(page, page.get_by_role("button", name="HTML").click)
    assert name == "advert_and_1_more_airings.html"

    page.get_by_label("First day").fill("2026-03-03")
    press(page, page.get_by_role("button", name="Apply"))
    expect(page.locator(".sum td")).to_have_text(["In all", "1", "0:15.000"])

    (tmp_path / "report.html").write_bytes(report)
    page.goto((tmp_path / "report.html").as_uri())
    assert_accessible(page)
    page.emulate_media(media="print")
    assert cells(page.locator("table").first) == totals
    assert len(cells(page.get_by_label("Results"))) == 4
    expect(page.locator(".row", has_text="first.mp4").locator(".below img")).to_have_count(15)
    boxes = page.locator(".tile, table").evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    assert all(box["right"] <= A4_WIDTH and box["width"] > 60 for box in boxes)


def test_duplicates_are_reviewed_by_keyboard_and_no_file_is_deleted(page, own, media, tmp_path):
    library, site = own
    master = shutil.copy(media.spot, tmp_path / "a-master.mp4")
    proxy = footage.write(tmp_path / "a-proxy.mp4", footage.clip([1, 2, 3], size=(160, 90)))
    twins = [shutil.copy(media.still, tmp_path / f"b-{number}.png") for number in (1, 2)]
    for path in (master, proxy, *twins):
        library.add(path)
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{site.url}#duplicates")
    press(page, page.get_by_role("button", name="Compare"))
    expect(page.locator("h2")).to_have_text("Group 1 of 2")
    expect(page.locator(".copy", has_text=master.name).locator(".good")).to_contain_text("keep: ")
    expect(page.locator(".copy:has(:checked) h3")).to_contain_text([proxy.name])
    assert_accessible(page)
    page.keyboard.press("p")
    expect(page.locator("dialog video")).to_have_count(2)
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect(page.locator("h2")).to_have_text("Group 2 of 2")

    for number, box in enumerate(page.get_by_role("checkbox").all(), 1):
        if not box.is_checked():
            page.keyboard.press(str(number))
    page.keyboard.press("a")
    expect(page.locator("#problem")).to_contain_text("Keep at least one copy.")
    page.keyboard.press("k")
    expect(page.locator(".verdict")).to_have_text("Decided: keep all.")
    page.keyboard.press("u")
    expect(page.locator(".heading p")).to_contain_text("1 decided")
    page.reload()
    settled(page)

    assert (
        saved(page, lambda: press(page, page.get_by_role("button", name="Save the judged")))[0] == "judged-pairs.jsonl"
    )
    assert saved(page, lambda: press(page, page.get_by_role("button", name="Save the list"))) == (
        "discard.txt",
        f"{proxy}\n".encode(),
    )
    judged = saved(page, page.get_by_role("button", name="Save the judged").click)[1]
    assert json.loads(judged)["discard"] == [str(proxy)]
    page.get_by_text("Compare again").click()
    page.get_by_label("Judged pairs").set_input_files({"name": "j.jsonl", "mimeType": "text/plain", "buffer": judged})
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("h2")).to_have_text("Group 1 of 1")
    assert all(Path(path).exists() for path in (master, proxy, *twins))
