"""Watching, logging and finding duplicates by sound."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from clipmatch.monitoring.records import Airing
from tests import footage
from tests.sounds import for_video, part, tune, under, write


def times(events):
    return [(each.query_start, each.query_end) for each in events]


def test_the_radio_is_watched_with_each_airing_once(library, radio, tmp_path):
    spot, talk = tune(1, 6), tune(2, 50)
    pieces = part(talk, 0, 3), spot, spot, part(talk, 10, 14), part(spot, 0, 4), part(talk, 20, 28)
    library.add(radio.spot)
    events = list(library.watch(write(tmp_path / "radio.wav", *pieces), by="sound", wait=0))
    assert np.array(times(events)) == pytest.approx(np.array([(3, 9), (9, 15), (19, 23)]), abs=0.1)
    assert [each.complete for each in events] == [True, True, False]


def test_television_is_watched_by_its_sound_and_a_dropout_is_reported(library, radio, tmp_path):
    sound = for_video(np.concatenate([tune(2, 9), tune(1, 6), tune(3, 1)]))
    stream = footage.write(tmp_path / "tv.ts", np.zeros((400, 16, 16, 3), np.uint8), sound=sound)
    data = stream.read_bytes()
    step = len(data) // 188 // 8 * 188
    stream.write_bytes(data[:step] + data[2 * step :])
    library.add(radio.spot)
    gap, airing = library.watch(stream, by="sound", wait=0)
    assert not isinstance(gap, Airing)
    assert np.array(times([gap])) == pytest.approx(np.array([(2, 4)]), abs=0.7)
    assert np.array(times([airing])) == pytest.approx(np.array([(9, 15)]), abs=0.1)


def test_an_airing_across_two_recordings_is_logged_once(library, radio, tmp_path):
    whole, began = np.concatenate([tune(2, 9), tune(1, 6), tune(3, 5)]), datetime(2026, 3, 2, 8, tzinfo=UTC)
    for start, end in ((0, 12.5), (12.5, 20)):
        path = write(tmp_path / f"{start}.wav", part(whole, start, end))
        library.add(path, labels={"channel": "fm"}, recorded_at=began + timedelta(seconds=start))
    [airing] = library.airings(radio.spot)
    assert (airing.complete, len(airing.files)) == (True, 2)
    assert (airing.aired_at - began).total_seconds() == pytest.approx(9, abs=0.1)


@pytest.mark.slow
def test_duplicates_of_sound_files(library, tmp_path):
    song = tune(3, 20)
    library.add(write(tmp_path / "song.wav", song), name="song")
    library.add(footage.write(tmp_path / "song.m4a", sound=for_video(song)), name="encoded")
    library.add(write(tmp_path / "part.wav", part(song, 4, 12)), name="part")
    library.add(write(tmp_path / "mix.wav", song[:80_000], under(song[80_000:], tune(9, 10), 3)), name="mix")
    library.add(write(tmp_path / "other.wav", tune(2, 20)), name="other")
    pairs = {frozenset((pair.query, pair.video)): pair for pair in library.duplicates()}
    with_song = {next(iter(names - {"song"})): pair for names, pair in pairs.items() if "song" in names}
    verdicts = {name: (pair.verdict, pair.keep) for name, pair in with_song.items()}
    assert verdicts == {"encoded": ("same", "song"), "part": ("contained", None), "mix": ("version", None)}
    assert not any("other" in names for names in pairs)


def test_a_spot_that_repeats_within_a_sound_file_is_a_repeated_clip(radio):
    [pair] = radio.library.duplicates(clips=True)
    assert (pair.query_start, pair.query_end, pair.start, pair.end) == pytest.approx((5.01, 11.01, 37, 43), abs=0.1)


@pytest.mark.slow
def test_the_command_searches_files_by_sound_and_saves_the_results(cli, radio, tmp_path):
    film = footage.write(tmp_path / "film.mp4", footage.clip([1, 2]), sound=for_video(tune(1, 4)))
    report = tmp_path / "report.html"
    done = cli("search", film, "--by", "sound", "--in", radio.morning, "--json", "--output", report)
    assert done.returncode == 0, done.stderr
    assert sorted(row["start"] for row in done.rows) == pytest.approx([5.01, 37], abs=0.1)
    assert "matched by sound" in report.read_text()
