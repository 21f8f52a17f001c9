from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from clipmatch import Filter
from clipmatch.errors import InvalidInputError
from clipmatch.monitoring.recordings import time_in_name
from tests import footage

PARIS = ZoneInfo("Europe/Paris")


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
    assert airings[0]["score"] == pytest.approx(1, abs=0.1)
    assert (gap["channel"], gap["started_at"][11:19], gap["ended_at"][11:19]) == ("one", "19:00:19", "19:01:00")
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 4
    assert "no recording" in run("search", media.spot, "--log").stdout

    day = {"recorded_after": datetime(2026, 3, 2, tzinfo=UTC), "recorded_before": datetime(2026, 3, 3, tzinfo=UTC)}
    assert len(library.not_recorded(Filter(**day))) == 3
    [never] = library.not_recorded(Filter(labels={"channel": "two"}, **day))
    assert (never.started_at, never.ended_at) == tuple(day.values())

    library.add(media.spot)
    assert run("remove", "--before", "2027-01-01", "--channel", "two", "--json").rows == []
    assert [row["video"] for row in run("remove", "--before", "2026-03-02T19:00:15Z", "--json").rows] == paths[:2]
    assert {video.name for video in library.videos()} == {*paths[2:], str(media.spot)}
    assert run("remove").returncode == 2
