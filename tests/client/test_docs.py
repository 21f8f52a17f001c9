"""Runs the examples of the README and the manual, in a folder that holds the files they name."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
import typer
from benchmarks import plots
from examples import guide_footage

import clipmatch
from clipmatch import cli
from tests import footage

ROOT = Path(__file__).parents[2]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
PAGES = [ROOT / "README.md", *GUIDES, *sorted(ROOT.glob("docs/*.md"))]
# These wait for ever, or need another host or the larger models. Their options are checked, and other tests run them.
NOT_RUN = re.compile(r"clipmatch (serve|ui|describe)|--text|seen:|written:|--follow|--server|://")
COPIES = {
    "spot": "spot.mp4 advert.mp4 soap.mp4 rally.mp4 spots/soap.mp4",
    "montage": "montage.mp4 trailer.mp4 offline.mov master.mov",
    "monday": "monday.mp4 recordings/monday.ts tv/one/20260302-200000.ts",
    "tuesday": "tuesday.mp4 films/final.mp4 recordings/proxies/tuesday.mp4",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """Each command that calls clipmatch or deletes a file, with the output that the page shows."""
    found = [each for block in blocks(page, "console") for each in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block)]
    return [(command, shown) for command, shown in found if re.search(r"(^|\| )clipmatch |^rm ", command)]


def pages_with(examples):
    return pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)


@pytest.fixture(scope="module")
def originals(media, tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    footage.write(folder / "bark.wav", sound=footage.tune(1, 2), sound_codec="pcm_s16le")
    footage.write(folder / "darts.mp4", footage.shot(11, 80, rate=5), rate=5, sound=footage.tune(2, 80))
    footage.write_image(folder / "sunset.jpg", footage.scene(12))
    (folder / "copies").mkdir()
    film, music = footage.clip([13, 14]), footage.tune(3, 4)
    for name, frames in (("film", film), ("small", film[:, ::2, ::2])):
        footage.write(folder / f"copies/{name}.mp4", frames, sound=music)
    (folder / "log.csv").write_text(blocks(ROOT / "docs/concepts.md", "csv")[0])
    (folder / "notes.jsonl").write_text('{"start": 1, "end": 2, "concept": "dog"}\n')
    (folder / "other.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nGood evening\n")
    for source, names in COPIES.items():
        for name in names.split():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(getattr(media, source), folder / name)
    with clipmatch.open(folder / "archive") as library:
        library.add(folder / "darts.mp4", name="monday.ts", recorded_at=datetime(2026, 3, 2, 20, tzinfo=UTC))
        for name in ("darts.mp4", "films/final.mp4"):
            library.add(folder / name, name=name)
        library.add(media.monday, name="recordings/monday.mp4")
    for copy in ("demo-library", "data/clipmatch/library"):
        shutil.copytree(folder / "archive", folder / copy)
    return folder


@pytest.fixture(scope="module")
def transcripts(originals, tmp_path_factory):
    """Each page's commands run in order, in a folder of its own; pages run side by side."""
    practice = tmp_path_factory.mktemp("practice")
    guide_footage.draw(practice)

    def run(page, folder):
        shutil.copytree(practice if page in GUIDES else originals, folder, dirs_exist_ok=True)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "XDG_DATA_HOME": str(folder / "data")}
        return [
            (subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True), shown)
            for command, shown in commands(page)
            if not NOT_RUN.search(command)
        ]

    with ThreadPoolExecutor(2) as pool:
        return {page: pool.submit(run, page, tmp_path_factory.mktemp(page.stem)) for page in PAGES}


@pages_with(commands)
def test_the_commands_parse(page):
    program = typer.main.get_command(cli.app)
    for command, _ in commands(page):
        if command.startswith("rm "):
            continue
        words = shlex.split(re.search(r"clipmatch ([^&<]*)", command)[1], comments=True)
        subcommand = program.commands[words[0]]
        subcommand.make_parser(typer.Context(subcommand)).parse_args(words[1:])


@pages_with(lambda page: [command for command, _ in commands(page) if not NOT_RUN.search(command)])
@pytest.mark.slow
def test_the_commands_run(page, transcripts):
    for done, shown in transcripts[page].result():
        if shown.startswith("clipmatch: "):
            assert done.stderr == shown, done.args
        else:
            assert done.returncode == 0, (done.args, done.stderr)
            if "demo-library" not in done.args:  # test_demo.py has those, on the demo's own footage
                assert wording(shown) <= wording(done.stdout), (done.args, done.stdout)


def wording(output):
    """Its lines without the numbers and the folders, which depend on the footage, the time zone and the machine."""
    return {" ".join(re.sub(r"/\S*/|[-+]?\d+", "", line).split()) for line in output.splitlines()}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_charts_show_what_the_tables_say():
    assert {path: path.read_text() for path in plots.charts()} == plots.charts(), "run python -m benchmarks.plots"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def printed_by(page, folder):
    program = "\n".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_sdks_examples_run(media, tmp_path):
    for path in (media.monday, media.tuesday, media.spot):
        shutil.copy(path, tmp_path)
    printed = printed_by(ROOT / "docs/sdk.md", tmp_path)
    assert printed.startswith(f"{tmp_path / 'monday.mp4'} 4.0 10.0")
    assert len(printed.splitlines()) == 4


@pages_with(lambda page: page.name != "sdk.md" and blocks(page, "python"))
@pytest.mark.slow
def test_the_other_programs_run(page, originals, tmp_path):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    assert printed_by(page, tmp_path) or (tmp_path / "conform.edl").exists()
