"""The player, in Chromium and in Firefox. What is on screen is compared with the footage itself."""

import base64
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from examples.demo import cropped
from playwright.sync_api import expect

import clipmatch
from clipmatch.web.server import serving
from tests import footage
from tests.web.browser import firefox
from tests.web.pages import PATIENCE_MS, ask, assert_accessible

pytestmark = pytest.mark.deployed

FORMATS = {
    "late.mp4": {"times": 10 + np.arange(200) / 25},
    "capture.ts": {"times": 7200 + np.arange(200) / 25, "sound": footage.tune(1, 8)},
    "master.mxf": {"codec": "mpeg2video", "codec_options": {"bf": "2", "b": "2M"}},
    "master.mov": {"codec": "prores", "pixels": "yuv422p10le"},
}
SHOWN = """source => {
    const size = {width: source.videoWidth ?? source.width, height: source.videoHeight ?? source.height};
    const canvas = Object.assign(document.createElement("canvas"), size);
    canvas.getContext("2d").drawImage(source, 0, 0);
    return canvas.toDataURL();
}"""
SLIDE = 'value => Object.assign(document.querySelector("#position"), {value}).dispatchEvent(new Event("input"))'


@pytest.fixture(scope="module")
def aired():
    """Holds the spot from 2 s to its end."""
    return footage.clip([7, 1, 2, 3])


@pytest.fixture(scope="module")
def formats(server, aired, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    with clipmatch.connect(server.address, collection="formats") as library, serving(library) as site:
        for name, options in FORMATS.items():
            library.add(footage.write(folder / name, aired, **options))
        yield site


def decoded(url):
    png = np.frombuffer(base64.b64decode(url.partition(",")[2]), np.uint8)
    return cv2.imdecode(png, cv2.IMREAD_COLOR)[..., ::-1].astype(np.float32)


def pixels(element):
    return decoded(element.evaluate(SHOWN))


def number_of(picture, frames):
    return int(np.abs(frames[:, ::4, ::4] - picture[::4, ::4]).mean(axis=(1, 2, 3)).argmin())


def frame_on(element, frames):
    return number_of(pixels(element), frames)


def play(page, name):
    page.locator(".row", has_text=name).get_by_role("button", name="Play").click()


def pause_at(page, position):
    page.get_by_role("button", name="Pause").click()
    go_to(page, position)


def go_to(page, position):
    page.evaluate(SLIDE, position)


def clocks(page, *seconds):
    """Waits until the query's and the result's clocks show these times. None is no time."""
    for clock, time in zip(page.locator(".clock").all(), seconds, strict=True):
        expect(clock).to_be_empty() if time is None else expect(clock).to_contain_text(f"0:00:{time:06.3f}")
    expect(page.locator("dialog")).to_have_attribute("aria-busy", "false")


def test_every_format_plays_in_step_and_steps_by_frames(page, formats, media, aired):
    ask(page, formats, "search", media.spot)
    for name in FORMATS:
        play(page, name)
        if name == "capture.ts":  # on through the seam between two pieces of preview
            page.wait_for_function("() => document.querySelector('.found .clock').textContent > '0:00:04'")
        pause_at(page, 1.96)
        query, found = page.locator(".query video"), page.locator(".found video")
        for key, number in [(None, 99), ("ArrowRight", 100), ("ArrowRight", 101), ("ArrowLeft", 100)]:
            if key:
                page.keyboard.press(key)
            clocks(page, number / 25 - 2, number / 25)
            assert (frame_on(query, aired), frame_on(found, aired)) == (number, number), name
        go_to(page, 6)
        clocks(page, 5.96, 7.96)
        assert frame_on(found, aired) == 199
        page.get_by_role("button", name="Close").click()
        expect(page.locator("video")).to_have_count(0)


def test_firefox_plays_in_step_and_steps_by_frames(formats, media, aired, tmp_path):
    from marionette_driver import Wait
    from marionette_driver.keys import Keys

    def element(selector):
        return session.find_element("css selector", selector)

    def wait_until(check):
        Wait(session, PATIENCE_MS / 1000).until(lambda _: check())

    def expect_frame(number):
        wait_until(lambda: element(".found .clock").text == f"0:00:{number / 25:06.3f}")
        videos = session.find_elements("css selector", "video")
        pictures = [session.execute_script(f"return ({SHOWN})(arguments[0])", [video]) for video in videos]
        assert [number_of(decoded(each), aired) for each in pictures] == [number, number]

    with firefox(tmp_path) as session:
        session.timeout.implicit = PATIENCE_MS / 1000
        session.navigate(f"{formats.url}#words")
        element("#file").send_keys(str(media.spot))
        for name in ("capture.ts", "master.mov"):
            element(f".row:has(h3[title$='{name}']) [data-play]").click()
            wait_until(lambda: element(".found .clock").text > "0:00:04")
            element("#pause").click()
            session.execute_script(f"({SLIDE})(1.96)", sandbox=None)
            expect_frame(99)
            element("#pause").send_keys(Keys.ARROW_RIGHT)
            expect_frame(100)
            session.execute_script(f"({SLIDE})(6)", sandbox=None)
            expect_frame(199)
            element("#close").click()


def test_inserted_moved_and_missing_footage_is_played_and_named(page, own, tmp_path):
    library, site = own
    library.add(footage.write(tmp_path / "aired.ts", footage.clip([3, 32, 1, 2, 33])))
    ask(page, site, "search", footage.write(tmp_path / "spot.mp4", footage.clip([1, 2, 3, 31])))
    play(page, "aired.ts")
    pause_at(page, 0)
    clocks(page, 4, 0)
    for words, times in [("Missing", (6, None)), ("Inserted", (None, 2)), ("Reordered", (0, 4))]:
        page.keyboard.press("Shift+ArrowRight")
        expect(page.locator("#leg")).to_contain_text(words)
        clocks(page, *times)
    page.keyboard.press("ArrowLeft")
    clocks(page, None, 3.96)
    assert_accessible(page)
    page.get_by_role("button", name="Play", exact=True).last.click()
    expect(page.locator("#leg")).to_contain_text("Reordered")


def test_the_wipe_registers_a_mirrored_crop(page, own, media, tmp_path):
    library, site = own
    changed = cropped(footage.clip([1, 2, 3])[:, :, ::-1], 0.8)
    library.add(footage.write(tmp_path / "crop.mp4", changed))
    ask(page, site, "search", media.spot)
    play(page, "crop.mp4")
    pause_at(page, 1)
    clocks(page, 1, 1)
    page.keyboard.press("w")
    page.get_by_label("Wipe position").fill("1")
    page.evaluate("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    unregistered = np.abs(pixels(page.locator(".query video")) - changed[25]).mean()
    registered = np.abs(pixels(page.locator("canvas")) - changed[25]).mean()
    result_alone = np.abs(pixels(page.locator(".found video")) - changed[25]).mean()
    assert result_alone < registered < unregistered / 3


def test_an_airing_plays_on_into_the_next_recording(page, own, media, aired, tmp_path):
    library, site = own
    for second in (0, 5):
        part = footage.write(tmp_path / f"part{second}.ts", aired[25 * second : 25 * second + 125])
        library.add(part, recorded_at=datetime(2026, 3, 2, 20, tzinfo=UTC) + timedelta(seconds=second))
    ask(page, site, "airings", media.spot)
    play(page, "part0.ts")
    pause_at(page, 2.96)
    page.keyboard.press("ArrowRight")
    clocks(page, 3, 0)
    expect(page.locator(".found .title")).to_have_text("part5.ts")
    assert frame_on(page.locator(".found video.shown"), aired) == 125


def test_a_sound_plays_and_so_does_a_result_whose_query_cannot(page, own, media, tmp_path):
    library, site = own
    library.add(footage.write(tmp_path / "tune.flac", sound=footage.tune(1, 4), sound_codec="flac"))
    library.add(media.monday)
    page.goto(site.url)
    page.get_by_role("link", name="tune.flac").click()
    page.locator(".heading").get_by_role("button", name="Play").click()
    page.wait_for_function("() => document.querySelector('.found .clock').textContent > '0:00:02'")
    library.export(media.spot, tmp_path / "spot.clipmatch")
    ask(page, site, "search", tmp_path / "spot.clipmatch")
    play(page, "monday.mp4")
    expect(page.locator("#player-problem")).to_contain_text("spot.clipmatch cannot be played")
    page.wait_for_function("() => document.querySelector('.found .clock').textContent > '0:00:04.2'")
