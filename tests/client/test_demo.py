"""The demo says what it really did, and the manual shows what the demo really prints."""

import re
import subprocess
import sys

import pytest

from tests.client.test_docs import PAGES, ROOT, commands

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """What each of the demo's commands printed, with the folder called /demo."""
    folder = tmp_path_factory.mktemp("demo")
    done = subprocess.run([sys.executable, "-m", "examples.demo", folder], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    text = done.stdout.replace(f"{folder}/broadcasts", "/demo")
    return dict(re.findall(r"(?m)^\$ (.*)\n((?:.+\n)*)", text))


def rows(table):
    """Without the scores and confidences, whose last digit depends on the processor."""
    return [" ".join(re.sub(r"(?<!\S)([01]\.\d\d|\d\d\.\d%)(?!\S)", "", line).split()) for line in table.splitlines()]


def test_the_search_names_each_edit_that_was_made_and_no_other(printed):
    assert rows(printed["clipmatch search advert.mp4 --library demo-library"])[1:] == [
        "0:00:06.000 0:00:14.000 4 absent /demo/monday.mp4",
        "0:00:04.000 0:00:12.000 4 absent /demo/tuesday.mp4",
        "mirrored; shows 64% of the query's frame",  # 80% of each side
        "0:00:20.000 0:00:26.000 3 absent /demo/monday.mp4",
        "75% of the query; lacks the query's 0:00:04.000-0:00:06.000",
    ]


def test_the_trace_names_the_frames_that_were_taken(printed):
    assert rows(printed["clipmatch trace montage.mp4 --library demo-library"])[1:] == [
        "0:00:00.000 0:00:02.000 0:00:14.000 0:00:16.000 350-399 /demo/tuesday.mp4",
        "0:00:02.000 0:00:04.000 (no source)",
        "0:00:04.000 0:00:06.000 0:00:02.000 0:00:04.000 50-99 /demo/monday.mp4",
    ]


def test_the_manual_shows_what_the_demo_prints(printed):
    samples = [(command, shown) for page in PAGES for command, shown in commands(page) if shown and command in printed]
    assert len(samples) >= 2
    for command, shown in samples:
        assert rows(shown) == rows(printed[command])
