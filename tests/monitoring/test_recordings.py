from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pytest

from clipmatch import Filter
from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.recordings import time_in_name
from clipmatch.monitoring.totals import airing_totals
from tests import footage

PARIS = ZoneInfo("Europe/Paris")
EIGHT = datetime(2026, 3, 2, 20, tzinfo=UTC)


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("/tv/one_20260302-201500.ts", "%Y%m%d-%H%M%S"),
        ("/tv/20250101-000000/24h 20260302-201500 (copy).ts", "%Y%m%d-%H%M%S"),
        ("/tv/2026-03-02/20.15.ts", "%Y-%m-%d/%H.%M"),
        ("/tv/2026-03-02T141500-0500.ts", "%Y-%m-%dT%H%M%S%z"),
        ("/tv/one-1772478900.ts", "%s"),
    ],
)
def test_the_time_is_read_from_the_name(path, pattern):
    assert time_in_name(path, pattern, PARIS) == datetime(2026, 3, 2, 19, 15, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "pattern", "cause"),
    [
        ("one.ts", "%Y%m%d-%H%M", "holds no time"),
        ("20261302-2015.ts", "%Y%m%d-%H%M", "holds no time"),
        ("20261025-0230.ts", "%Y%m%d-%H%M", "twice or never"),
        ("2015.ts", "%H%M", "with a date"),
    ],
)
def test_a_doubtful_time_is_refused(name, pattern, cause):
    with pytest.raises(InvalidInputError, match=cause):
        time_in_name(name, pattern, PARIS)


@pytest.mark.slow
def test_the_log_joins_files_and_lists_gaps_and_recordings_age_out(run, library, media, tmp_path):
    spot = footage.clip([1, 2, 3])
    files = {
        "200000": [footage.shot(4, 3), spot[:25]],
        "200004": [spot[25:], footage.shot(5), spot[:75]],
        "200014": [spot[75:], footage.shot(6)],
        "200100": [footage.shot(7), spot[:100]],
    }
    paths = [str(footage.write(tmp_path / f"20260302-{at}.mp4", np.concatenate(parts))) for at, parts in files.items()]
    added = run("add", tmp_path, "--channel", "one", "--time-pattern", "%Y%m%d-%H%M%S", "--time-zone", "Europe/Paris")
    assert (added.returncode, added.stderr) == (0, "")

    *airings, gap = run("search", media.spot, "--log", "--json", "--output", tmp_path / "log.csv").rows
    assert [(row["aired_at"][11:19], row["ended_at"][11:19], row["complete"], row["files"]) for row in airings] == [
        ("19:00:03", "19:00:09", True, paths[:2]),
        ("19:00:11", "19:00:17", True, paths[1:3]),
        ("19:01:02", "19:01:06", False, paths[3:]),
    ]
    assert [row["end"] - row["start"] for row in airings] == pytest.approx([6, 6, 4], abs=0.021)
    assert (gap["channel"], gap["started_at"][11:19], gap["ended_at"][11:19]) == ("one", "19:00:19", "19:01:00")
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 4
    table = run("search", media.spot, "--log").stdout
    assert "no recording" in table
    assert f"2   0:00:12.000  {media.spot}: complete" in table
    totals = [row for row in run("search", media.spot, "--log", "--json", "--totals").rows if "total" in row]
    assert [(row["version"], row["count"], row["duration"]) for row in totals] == [
        ("complete", 2, 12),
        ("without 0:00:04.000-0:00:06.000", 1, 4),
    ]

    day = {"recorded_after": datetime(2026, 3, 2, tzinfo=UTC), "recorded_before": datetime(2026, 3, 3, tzinfo=UTC)}
    assert len(library.not_recorded(Filter(**day))) == 3
    [never] = library.not_recorded(Filter(labels={"channel": "two"}, **day))
    assert (never.started_at, never.ended_at) == tuple(day.values())

    library.add(media.spot)
    assert run("remove", "--before", "2027-01-01", "--channel", "two", "--json").rows == []
    assert [row["video"] for row in run("remove", "--before", "2026-03-02T19:00:15Z", "--json").rows] == paths[:2]
    assert {video.name for video in library.videos()} == {*paths[2:], str(media.spot)}
    assert run("remove").returncode == 2


def test_an_airing_across_a_seam_is_judged_as_if_it_lay_in_one_file(library, tmp_path):
    def edition(price):
        frames = footage.clip([11, 12, 13])
        for frame in frames[100:]:
            cv2.putText(frame, price, (90, 120), cv2.FONT_HERSHEY_DUPLEX, 1.1, (255, 255, 255), 3, cv2.LINE_AA)
        return frames

    spot, aired = edition("NOW $15"), np.concatenate([footage.shot(4), edition("NOW $29"), footage.shot(5)])
    library.add(footage.write(tmp_path / "whole.mp4", aired), labels={"channel": "whole"}, recorded_at=EIGHT)
    # The price is in the shorter part, and the second file's name is a second off.
    for frames, seconds in ((aired[:150], 0), (aired[150:], 7)):
        path = footage.write(tmp_path / f"{seconds}.mp4", frames)
        library.add(path, labels={"channel": "split"}, recorded_at=EIGHT + timedelta(seconds=seconds))

    split, whole = sorted(library.airings(footage.write(tmp_path / "spot.mp4", spot)), key=lambda each: each.channel)
    assert (len(split.files), len(whole.files)) == (2, 1)
    assert (split.start, split.end, split.ended_at) == (2, 8, whole.ended_at)
    assert split.score == pytest.approx(whole.score, abs=0.02)
    [change], [expected] = split.differences.picture_changes, whole.differences.picture_changes
    assert change.time == pytest.approx(expected.time, abs=0.1)
    [total] = airing_totals([("spot", [split, whole])])
    assert (total.count, total.duration, total.version[:18]) == (2, 12, "picture differs at")


def test_a_clip_in_an_undated_file_makes_the_log_incomplete(run, library, media):
    library.add(media.montage, recorded_at=EIGHT - timedelta(days=9))
    library.add(media.spot)
    assert library.airings(media.spot).report.incomplete == ()
    library.add(media.tuesday)
    [cause] = library.airings(media.spot, where=Filter(recorded_after=EIGHT)).report.incomplete
    assert f"0:00:02.000 of {media.tuesday}, which has no recording time" in cause

    table, lines = (run("search", media.spot, "--log", *options) for options in ([], ["--json"]))
    assert (table.returncode, lines.returncode) == (3, 3)
    assert cause in table.stdout
    assert "Not aired" not in table.stdout
    assert cause in lines.stderr


def test_a_torn_last_frame_is_neither_a_gap_nor_a_warning(run, library, tmp_path):
    path = footage.write(tmp_path / "torn.ts", footage.shot(4), codec_options={"bf": "0", "crf": "5"})
    path.write_bytes(path.read_bytes()[:-700])
    assert run("add", path, "--recorded-at", "2026-03-02").stderr == ""
    assert library.get(path).damaged
    assert library.not_recorded() == []
