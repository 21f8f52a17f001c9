"""Searching and tracing by sound, through a real server."""

import cv2
import numpy as np
import pytest

from clipmatch.errors import InvalidInputError
from tests import footage
from tests.sounds import RATE, for_video, hiss, part, tune, under, write


def places(results):
    return sorted((each.video, each.start, each.end) for each in results)


def near(*wanted):
    return [(name, *(pytest.approx(time, abs=0.1) for time in times)) for name, *times in wanted]


def in_a_room(samples):
    echoes = np.zeros(600)
    echoes[[0, 190, 330, 540]] = 1, 0.5, -0.4, 0.3
    return under(np.diff(np.convolve(samples, echoes))[: len(samples)], hiss(20), 15)


def test_a_query_without_a_picture_finds_every_airing(radio):
    found = radio.library.search(radio.spot)
    assert places(found) == near(("morning", 5.01, 11.01), ("morning", 37, 43))
    for match in found:
        said = match.differences
        assert match.confidence > 0.95
        assert (said.by_sound, said.sound, said.speed, said.coverage, said.missing) == (True, "same", 1, 1, ())
    assert not found.report.notice


@pytest.mark.parametrize(
    ("edited", "speed"),
    [
        pytest.param(lambda: under(tune(3, 10), hiss(10), 3), 1, id="noise"),
        pytest.param(lambda: under(tune(3, 10), tune(9, 10), 3), 1, id="under other sound"),
        pytest.param(lambda: in_a_room(tune(3, 10)), 1, id="room"),
        pytest.param(lambda: tune(3, 10 / 1.1, tempo=1.1), 1 / 1.1, id="faster"),
        pytest.param(lambda: tune(3, 10 / 0.9, tempo=0.9), 1 / 0.9, id="slower"),
        pytest.param(lambda: tune(3, 10 / 0.9, tempo=0.9, pitch=0.9), 1 / 0.9, id="slower and lower"),
        pytest.param(lambda: tune(3, 10, pitch=1.1), 1, id="higher"),
        pytest.param(lambda: tune(3, 10, pitch=0.9), 1, id="lower"),
    ],
)
def test_an_edited_sound_is_placed_with_its_speed(radio, tmp_path, edited, speed):
    found = list(radio.library.search(write(tmp_path / "edited.wav", edited())))
    assert places(found) == near(("song", 0, 10))
    assert found[0].differences.speed == pytest.approx(speed, abs=0.01)
    assert "replaced" not in {change.kind for change in found[0].differences.sound_changes}


def test_a_long_query_is_one_occurrence(radio):
    whole, *_ = radio.library.search(radio.morning)
    assert (whole.start, whole.end, len(whole.pairs)) == (pytest.approx(0, abs=0.05), pytest.approx(50, abs=0.05), 1)


def test_a_range_of_the_query(radio):
    assert places(radio.library.search(radio.morning, start=15, end=22)) == near(("morning", 15, 22))


def test_a_replaced_passage_is_reported(radio, tmp_path):
    song = tune(3, 20)
    [match] = radio.library.search(write(tmp_path / "cut.wav", part(song, 2, 7), tune(9, 2), part(song, 9, 14)))
    [missing] = match.differences.missing
    assert (missing.start, missing.end) == pytest.approx((5, 7), abs=0.15)


def test_a_refrain_under_other_parts_reaches_the_verifier_and_is_refused(library, tmp_path):
    loop = np.tile(tune(4, 2), 5)
    library.add(write(tmp_path / "verse.wav", under(loop, tune(3, 10), 3)))
    found = library.search(write(tmp_path / "chorus.wav", under(loop, tune(9, 10), 3)))
    assert (list(found), found.report.notice) == ([], "")
    assert next(stage for stage in found.report.stages if stage.stage == "proof").entered


def test_a_loop_is_found_in_its_own_verse_alone(library, tmp_path):
    song = under(np.tile(tune(4, 2), 15), tune(3, 30), 6)
    library.add(write(tmp_path / "song.wav", song), name="song")
    noisy = under(part(song, 11, 19), hiss(8), 6)
    assert places(library.search(write(tmp_path / "verse.wav", noisy))) == near(("song", 11, 19))


def test_an_airing_under_other_sound_is_found_beside_a_clean_one(library, radio, tmp_path):
    spot, talk = tune(1, 6), tune(2, 50)
    pieces = part(talk, 0, 3), spot, part(talk, 10, 14), under(spot, tune(9, 6), 3), part(talk, 20, 23)
    library.add(write(tmp_path / "show.wav", *pieces), name="show")
    assert places(library.search(radio.spot)) == near(("show", 3, 9), ("show", 13, 19))


@pytest.mark.parametrize("kind", ["silence", "hum", "pips"])
def test_plain_sounds_do_not_even_match_themselves_and_say_why(library, tmp_path, kind):
    time = np.arange(6 * RATE) / RATE
    sounds = {
        "silence": 0 * time,
        "hum": sum(np.sin(2 * np.pi * 60 * n * time) / 4 / n for n in range(1, 9)),
        "pips": np.sin(2 * np.pi * 1000 * time) * (time % 1 < 0.2) / 2,
    }
    library.add(path := write(tmp_path / "plain.wav", sounds[kind]))
    found = library.search(path)
    assert list(found) == []
    assert "silence, hum or tones" in found.report.notice


def test_trace_names_each_source_and_leaves_out_a_stranger(radio, tmp_path):
    pieces = part(tune(3, 20), 12, 15.5), part(tune(2, 50), 20, 23), part(tune(9, 4), 1, 4), part(tune(3, 20), 1, 4)
    sources = radio.library.trace(write(tmp_path / "edit.wav", *pieces))
    offsets = [(each.video, each.query_end, each.start - each.query_start) for each in sources]
    assert offsets == near(("song", 3.5, 12), ("morning", 6.5, 16.5), ("song", 12.5, -8.5))
    first, second, last = (each.query_start for each in sources)
    assert (first, second) == pytest.approx((0, 3.5), abs=0.1)
    assert last == pytest.approx(9.5, abs=0.15)  # the stranger's last tenth of a second resembles the song


def test_two_adverts_with_one_tune_are_one_only_by_sound(library, tmp_path):
    jingle = for_video(tune(1, 6))
    soap, cars = (
        footage.write(tmp_path / f"{name}.mp4", footage.clip(shots), sound=jingle)
        for name, shots in (("soap", [1, 2]), ("cars", [4, 5]))
    )
    library.add(soap, name="soap")
    by_default = library.search(cars)
    assert list(by_default) == []
    assert "only its sound was found, at 0:00:00" in by_default.report.notice
    [source] = library.trace(cars, by="sound", start=1, end=3)
    assert (source.video, source.first_frame, source.last_frame) == ("soap", 25, 74)


def test_the_sound_proposes_a_place_for_pictures_too_coarse_to_be_retrieved(library, tmp_path):
    frames, sound = footage.clip([1, 2]), for_video(tune(1, 4))
    library.add(footage.write(tmp_path / "advert.mp4", frames, sound=sound), name="advert")
    blocks = (cv2.resize(frame, (8, 6), interpolation=cv2.INTER_AREA) for frame in frames)
    mosaic = np.array([cv2.resize(each, footage.SIZE, interpolation=cv2.INTER_NEAREST) for each in blocks])
    query = footage.write(tmp_path / "mosaic.mp4", mosaic, sound=sound)
    assert list(library.search(query, by="picture")) == []
    found = list(library.search(query))
    assert places(found) == near(("advert", 0, 4))
    assert not found[0].differences.by_sound


def test_a_query_that_lacks_what_is_asked_for_says_so(radio, media):
    for query, by, notice in ((radio.spot, "picture", "no picture"), (media.black, "sound", "no sound")):
        found = radio.library.search(query, by=by)
        assert list(found) == []
        assert notice in found.report.notice
    with pytest.raises(InvalidInputError, match="picture or sound"):
        radio.library.search(radio.spot, by="smell")
