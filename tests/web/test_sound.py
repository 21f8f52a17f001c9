"""In Chromium: matching by sound."""

import pytest
from playwright.sync_api import expect

from tests import footage
from tests.sounds import for_video, part, tune, write
from tests.web.pages import ask, assert_accessible, saved, settled

pytestmark = pytest.mark.deployed


def test_a_video_whose_sound_alone_is_found_is_searched_again_by_sound(page, own, tmp_path):
    library, site = own
    library.add(write(tmp_path / "song.wav", tune(3, 20)))
    sound = for_video(part(tune(3, 20), 12, 16))
    ask(page, site, "search", footage.write(tmp_path / "advert.mp4", footage.clip([1, 2]), sound=sound))
    expect(page.locator("#view .notice")).to_contain_text("only its sound was found")
    page.get_by_label("Match by").select_option("sound")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".row .remarks")).to_contain_text("matched by sound")
    expect(page.locator(".row .times")).to_contain_text("0:12.0")
    assert_accessible(page)
    page.get_by_role("button", name="Play").click()
    page.wait_for_function(
        "() => [...document.querySelectorAll('.found video, .found audio')].some(each => each.currentTime > 0)"
    )


def test_a_sound_file_is_traced_and_saved_as_an_edl(page, own, tmp_path):
    library, site = own
    library.add(write(tmp_path / "song.wav", tune(3, 20)))
    ask(page, site, "trace", write(tmp_path / "edit.wav", part(tune(3, 20), 12, 16), part(tune(3, 20), 2, 6)))
    settled(page)
    expect(page.locator(".count")).to_have_text("2 sources in 1 sound")
    assert "frames" not in page.locator(".row .times").first.text_content()
    _, edl = saved(page, page.get_by_role("button", name="EDL").click)
    assert [line.split()[2] for line in edl.decode().splitlines() if line.startswith("00")] == ["A", "A"]
