"""`describe` with the real models, on drawn pictures and synthetic speech. The first run downloads 1.1 GB."""

import asyncio
import shlex
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from benchmarks.cluster import Server

import clipmatch
from clipmatch.concepts.records import Annotation
from clipmatch.errors import ClipmatchError, InvalidInputError
from clipmatch.web import search_box
from clipmatch.web.server import serving
from clipmatch_services.features.describe.downloads import ModelFiles
from clipmatch_services.gateway import describing
from tests import footage
from tests.client.test_docs import ROOT, commands
from tests.web.test_server import ask

pytestmark = pytest.mark.deployed

RATE, WIDTH, HEIGHT = 5, 480, 270
CIRCLE, TRIANGLE, CARD = (0, 4), (4, 8), (8, 12)  # the shots of the film


def circle(colour=(220, 0, 0)):
    return cv2.circle(np.full((HEIGHT, WIDTH, 3), 255, np.uint8), (240, 135), 100, colour, -1, cv2.LINE_AA)


def triangle():
    corners = np.array([[240, 30], [100, 240], [380, 240]])
    return cv2.fillPoly(np.zeros((HEIGHT, WIDTH, 3), np.uint8), [corners], (255, 220, 0), cv2.LINE_AA)


def card(*rows):
    picture = np.full((HEIGHT, WIDTH, 3), (20, 60, 160), np.uint8)
    for number, row in enumerate(rows):
        cv2.putText(picture, row, (70, 120 + 48 * number), cv2.FONT_HERSHEY_DUPLEX, 1.5, (255, 255, 255), 2)
    return picture


def held(pictures, seconds):
    return np.repeat(pictures, seconds * RATE, axis=0)


def spoken(folder, text, voice):
    subprocess.run(["espeak-ng", "-v", voice, "-s", "145", "-w", folder / "voice.wav", text], check=True)
    resampler = av.AudioResampler("flt", "mono", footage.SAMPLE_RATE)
    with av.open(folder / "voice.wav") as file:
        return np.hstack([part.to_ndarray()[0] for frame in file.decode(audio=0) for part in resampler.resample(frame)])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The film has music, and from its sixth second a sentence."""
    folder = tmp_path_factory.mktemp("files")
    sentence = spoken(folder, "Good evening. The weather will be cold tomorrow morning.", "en-us")
    sound = np.hstack([footage.tune(1, 5), np.zeros(footage.SAMPLE_RATE), sentence, np.zeros(6 * footage.SAMPLE_RATE)])
    frames = held([circle(), triangle(), card("HARBOUR", "FESTIVAL")], 4)
    spanish = spoken(folder, "Buenos días. Mañana vamos a la playa con toda la familia.", "es")
    return SimpleNamespace(
        film=footage.write(folder / "film.mp4", frames, rate=RATE, sound=sound[: 12 * footage.SAMPLE_RATE]),
        spanish=footage.write(folder / "spanish.wav", sound=spanish, sound_codec="pcm_s16le"),
        music=footage.write(folder / "music.wav", sound=footage.tune(2, 10), sound_codec="pcm_s16le"),
        green=footage.write_image(folder / "green.png", circle((0, 170, 0))),
    )


@pytest.fixture(scope="module")
def served(tmp_path_factory, files):
    """A described library, on a server whose larger models run in a features service of their own."""
    folder = tmp_path_factory.mktemp("served")
    describer = Server(folder / "describer.log", "features")
    server = Server(folder / "log", "--library", folder / "library", "--describer", describer.address)
    with describer, server, clipmatch.connect(server.address) as library:
        for file in vars(files).values():
            library.add(file)
        plans = library.describe(dry_run=True)
        library.describe()
        yield SimpleNamespace(library=library, server=server, describer=describer, plans=plans)


def places(results):
    return [(Path(each.video).name, round(each.start), round(each.end)) for each in results]


def test_each_source_is_done_once_and_only_by_the_describer(served, cli):
    assert [(plan.source, plan.videos) for plan in served.plans] == [("pictures", 2), ("speech", 3), ("text", 2)]
    again = cli("describe", "--server", served.server.address, "--json")
    assert (again.returncode, [row["videos"] for row in again.rows]) == (0, [0, 0, 0])
    assert "Recognise" in served.describer.log.read_text()
    assert "Recognise" not in served.server.log.read_text()


def test_a_description_ranks_shots_and_takes_feedback(served, cli):
    library = served.library
    assert places(library.similar(text="a yellow triangle"))[0] == ("film.mp4", *TRIANGLE)
    first = library.similar(text="a red circle")
    assert places(first)[:2] == [("film.mp4", *CIRCLE), ("green.png", 0, 0)]
    assert places(library.similar(first.profile, unlike=[first[0]], like=[first[1]]))[0] == ("green.png", 0, 0)
    done = cli("similar", "--text", "a green circle", "--whole", "--server", served.server.address, "--json")
    assert [(row["query"], Path(row["video"]).name) for row in done.rows] == [
        ("a green circle", name) for name in ("green.png", "film.mp4")
    ]
    [answer] = search_box.reply_to(library, "a yellow triangle").answers
    assert places(answer.results)[0] == ("film.mp4", *TRIANGLE)


def test_the_page_shows_a_phrase_with_its_line_and_then_the_shots_that_it_describes(served):
    with serving(served.library) as site:
        page = ask(site, "find", text="harbour festival").body.decode()
    assert (
        0 < page.index("<blockquote>HARBOUR FESTIVAL</blockquote>") < page.index("Shots most like “harbour festival”")
    )


def test_seen_finds_what_is_there_and_nothing_else(served):
    find = served.library.find
    assert places(find('seen:"a yellow triangle"')) == [("film.mp4", *TRIANGLE)]
    assert places(find('seen:"a yellow triangle" ADJ written:festival')) == [("film.mp4", 4, 12)]
    assert find('seen:"an elephant" OR seen:"a car on a dirt road"') == []
    assert find("man").unknown[0].suggestions[-1] == "seen:man"


def test_a_description_searches_several_collections_and_tells_of_one_that_is_not_described(served, files, cli):
    film, green, bare = (served.library.in_collection(f"several-{name}") for name in ("film", "green", "bare"))
    for library, file in ((film, files.film), (green, files.green), (bare, files.green)):
        library.add(file)
    film.describe("pictures")
    green.describe("pictures")
    target = "--server", served.server.address, "--json", "--collection"

    ranked = cli("similar", "--text", "a green circle", "--top", 2, *target, "several-film,several-green")
    assert ranked.returncode == 0, ranked.stderr
    assert [row["collection"] for row in ranked.rows] == ["several-green", "several-film"]
    found = cli("find", 'seen:"a yellow triangle" OR seen:"a green circle"', *target, "several-*")
    assert found.returncode == 3, found.stderr
    assert {row["collection"] for row in found.rows if "collection" in row} == {"several-film", "several-green"}
    assert "pictures of 1 video" in found.stderr


def test_a_description_searches_files_that_are_in_no_library(files, cli):
    done = cli("similar", "--text", "a yellow triangle", "--in", files.film, "--in", files.green, "--json")
    assert done.returncode == 0, done.stderr
    assert places(SimpleNamespace(**row) for row in done.rows)[0] == ("film.mp4", *TRIANGLE)


def test_speech_is_found_with_its_time_in_any_language_and_music_has_none(served, files):
    [weather] = served.library.find("said:weather")
    assert 5.5 < weather.start < 8 < weather.end < 11.5
    assert "cold tomorrow" in weather.lines[0].text
    assert [Path(each.video).name for each in served.library.find("said:familia")] == ["spanish.wav"]
    assert served.library.concepts(source="said", where=clipmatch.Filter(files.music.name)) == []


def test_text_is_found_and_shown(served, cli):
    done = cli("find", "written:harbour festival", "--server", served.server.address)
    assert done.returncode == 0
    assert "0:00:08.000   0:00:12.000" in done.stdout
    assert done.stdout.endswith("written: HARBOUR FESTIVAL\n")


def test_without_its_file_a_video_gets_large_text_and_the_rest_once_it_is_found(served, files, collection, tmp_path):
    library = served.library.in_collection(collection)
    library.add(files.film.read_bytes(), name="upload")
    library.attach("upload", "subtitles", [Annotation(5.5, 12, said="Il fera froid demain.")])
    impostor = tmp_path / "impostor.mp4"
    impostor.write_bytes(files.film.read_bytes()[:-1] + b"?")
    speech, text = library.describe(["speech", "text"], files=impostor)
    assert (speech.without_file, text.from_keyframes) == (("upload",), ("upload",))
    assert places(library.find("written:harbour")) == [("upload", *CARD)]

    shutil.copy(files.film, tmp_path)
    with pytest.raises(InvalidInputError, match="does not know the language 'klingon'"):
        library.describe("speech", files=tmp_path, language="klingon")

    async def describe():
        async with clipmatch.aio.connect(served.server.address, collection=collection) as other:
            return await other.describe(["speech", "text"], files=tmp_path)

    assert [(each.videos, each.without_file, each.from_keyframes) for each in asyncio.run(describe())] == [
        (1, (), ())
    ] * 2
    assert (places(library.find("said:froid OR said:weather")), library.find("said:weather")) == (
        [("upload", 6, 12)],
        [],
    )


def test_the_manuals_commands_run(served, cli):
    for command, _ in commands(ROOT / "docs/describe.md"):
        if "-model" not in command and "serve" not in command:
            done = cli(*shlex.split(command, comments=True)[1:], "--server", served.server.address)
            assert done.returncode == 0, (command, done.stderr)


def counted(monkeypatch, kind, method, before):
    """Runs `before` with the number of each call of a real model's method. Returns the calls' arguments."""
    real, calls = getattr(kind, method), []

    def call(model, argument):
        calls.append(argument)
        before(len(calls))
        return real(model, argument)

    monkeypatch.setattr(kind, method, call)
    return calls


def test_a_job_that_breaks_off_goes_on_where_it_was_and_holds_up_no_query(files, tmp_path, monkeypatch):
    from clipmatch_services.features.describe.pictures import PictureModel
    from clipmatch_services.features.describe.text import TextModel

    monkeypatch.setattr(describing, "SAVE_LINES_SECONDS", 0)
    monkeypatch.setattr(describing, "SAVE_PICTURES_SECONDS", 0)
    names = ["ALPHA", "BRAVO", "CHARLIE", "DELTA", "ECHO", "FOXTROT"]
    cards = footage.write(tmp_path / "cards.mp4", held([card(name) for name in names], 1), rate=RATE)
    broken = {"now": True}

    def break_at_delta(_):
        if broken["now"] and frames[-1].start >= 3:
            raise RuntimeError("the machine went down")

    frames = counted(monkeypatch, TextModel, "lines", break_at_delta)
    with clipmatch.open(tmp_path / "library") as library:
        library.add(cards)
        with pytest.raises(ClipmatchError):
            library.describe("text")
    broken["now"] = False
    frames.clear()
    reached, go_on = threading.Event(), threading.Event()
    with clipmatch.open(tmp_path / "library") as library, ThreadPoolExecutor(1) as beside:
        library.describe("text")
        assert {frame.start for frame in frames} == {3, 4, 5}
        assert [library.find(f"written:{name}")[0].start for name in names] == [0, 1, 2, 3, 4, 5]

        # The default model from a folder, which is a model of its own, and the one that later runs keep to.
        store = ModelFiles(None)
        folder = store.fetch(store.resolve("pictures", "google/siglip-base-patch16-224"))
        library.describe("pictures", models={"pictures": folder})
        library.add(files.green)
        batches = counted(monkeypatch, PictureModel, "picture_vectors", lambda _: (reached.set(), go_on.wait(120)))
        job = beside.submit(library.describe, "pictures")
        try:
            assert reached.wait(120)
            assert [job.output for job in library.status().jobs] == ["descriptions of pictures"]
            assert library.search(files.green)
            assert "pictures of 1 video" in library.similar(text="a green circle").report.incomplete[0]
        finally:
            go_on.set()
        assert (job.result()[0].model, list(map(len, batches))) == (str(folder.resolve()), [1])
        assert places(library.similar(text="a green circle"))[0] == ("green.png", 0, 0)

    with clipmatch.open(tmp_path / "library", model_folder=tmp_path / "empty") as library:
        [plan] = library.describe("pictures", models={"pictures": "google/siglip-base-patch16-224"}, dry_run=True)
    assert plan.download_notice.startswith("google/siglip-base-patch16-224 (816 MB) will be downloaded")
