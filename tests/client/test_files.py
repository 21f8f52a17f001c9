"""Searching files with no library must give what a library gives, while it decodes only a part of them."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest

import clipmatch.aio
from clipmatch.errors import InvalidInputError
from tests import footage

SIZE = (160, 90)


def clip(seeds, seconds=4):
    return footage.clip(seeds, seconds, size=SIZE)


def filler(seed, seconds):
    """Shots of drifting grey blocks, or for a seed of 0 of fine coloured ones. Neither is anything like the spot."""
    random = np.random.default_rng(seed)
    shots = []
    for _ in range(seconds // 4):
        side = 10 if seed else 2
        cells = random.integers(0, 256, (SIZE[1] // side, SIZE[0] // side, 1 if seed else 3), np.uint8)
        picture = np.broadcast_to(cells, (*cells.shape[:2], 3)).repeat(side, 0).repeat(side, 1)
        shots += [np.roll(picture, step, axis=1) for step in range(100)]
    return np.array(shots)


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    """`whole` airs the spot at 40 s. `edition` airs it at 24 s, with its last 3 s 16 s after the rest."""
    folder, spot = tmp_path_factory.mktemp("tapes"), clip([1, 2, 3])
    quick = {"codec_options": {"preset": "ultrafast"}}
    (tapes := folder / "tapes").mkdir()
    whole = np.concatenate([filler(4, 40), spot, filler(5, 48)])
    edition = np.concatenate([filler(6, 24), spot[:-75], filler(7, 16), spot[-75:], filler(8, 160)])
    return SimpleNamespace(
        folder=tapes,
        spot=footage.write(folder / "spot.mp4", spot),
        whole=footage.write(tapes / "whole.ts", whole, **quick),
        edition=footage.write(tapes / "edition.mkv", edition, **quick),
        other=footage.write(tapes / "other.mp4", filler(0, 60), **quick),
        copy=footage.write(folder / "copy.mp4", whole[13:], **quick),
    )


@pytest.fixture(scope="module")
def library(tapes, tmp_path_factory):
    with clipmatch.open(tmp_path_factory.mktemp("library")) as library:
        for path in (tapes.whole, tapes.edition):
            library.add(path)
        yield library


def places(results, *more):
    fields = "video", "start", "end", "query_start", "query_end", *more
    return [tuple(getattr(result, name) for name in fields) for result in results]


def decoded(files):
    """By file name, whether only a part was decoded."""
    return {video.name.rsplit("/", 1)[1]: bool(video.left_out) for video in files.library.videos()}


def test_results_are_those_of_a_library(tapes, library):
    with clipmatch.open_files(tapes.folder) as files:
        found, expected = files.search(tapes.spot), library.search(tapes.spot)
        assert [(match.start, match.end) for match in expected] == [(40, 52), (24, 52)]
        assert places(found) == places(expected)
        assert [match.differences.inserted for match in found] == [match.differences.inserted for match in expected]
        assert (found.report.incomplete, found[0].video_info.left_out) == ((), ())
        assert found.report.query.size_bytes == tapes.spot.stat().st_size
        assert decoded(files) == {"whole.ts": True, "edition.mkv": True}

        only = clipmatch.Filter("*.ts")
        sources, frames = files.trace(tapes.spot, where=only), ("first_frame", "last_frame")
        assert places(sources, *frames) == places(library.trace(tapes.spot, where=only), *frames)
        assert (sources[0].first_frame, sources[-1].last_frame) == (1000, 1299)


def test_a_still_image_needs_every_frame_and_asyncio_can_ask(tapes, tmp_path):
    still = footage.write_image(tmp_path / "still.png", clip([2])[5])

    async def search():
        async with clipmatch.aio.open_files(tapes.whole) as files:
            return await files.search(still), decoded(files.blocking)

    matches, is_partial = asyncio.run(search())
    assert ([44 <= match.start < 48 for match in matches], is_partial) == ([True], {"whole.ts": False})
    assert {name for name in vars(clipmatch.files.Files) if name[0] != "_"} <= set(vars(clipmatch.aio.AsyncFiles))


@pytest.mark.slow
def test_only_likely_duplicates_are_decoded(tapes):
    with clipmatch.open_files([tapes.whole, tapes.other, tapes.copy]) as files:
        assert [{pair.query, pair.video} for pair in files.duplicates()] == [{str(tapes.whole), str(tapes.copy)}]
        assert decoded(files) == {"whole.ts": False, "copy.mp4": False}


@pytest.mark.slow
def test_quickly_cut_copies_are_paired_though_their_keyframes_never_show_one_shot(tmp_path):
    frames = footage.clip(range(10, 50), 2, size=SIZE, rate=5)
    options = {"rate": 5, "codec_options": {"preset": "ultrafast", "g": "30", "sc_threshold": "0"}}
    pair = (
        footage.write(tmp_path / "a.mp4", frames, **options),
        footage.write(tmp_path / "b.mp4", frames[15:], **options),
    )
    with clipmatch.open_files(pair) as files:
        assert len(files.duplicates()) == 1


def test_a_file_that_resembles_the_query_throughout_is_not_sampled_closely(tapes, tmp_path):
    spot = clip([1], 4)
    loop = footage.write(tmp_path / "loop.mp4", np.tile(spot, (6, 1, 1, 1)), codec_options={"preset": "ultrafast"})
    with clipmatch.open_files([loop, tapes.other]) as files:
        assert len(files.search(footage.write(tmp_path / "spot.mp4", spot))) == 6
        gaps = [(file.is_whole, round(file.sample_gap)) for file in files._skimmed.files]
        assert gaps == [(True, 20), (False, 1)]


def test_a_bad_file_or_query_fails_alone(cli, tapes, tmp_path):
    (bad := tmp_path / "bad.mp4").write_text("no video")
    with tapes.spot.open("rb") as spot:
        done = cli("search", bad, "-", "--in", tapes.whole, "--in", tmp_path / "gone.mp4", "--json", stdin=spot)
    assert (done.returncode, [(row["query"], row["start"]) for row in done.rows]) == (1, [("-", 40)])
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [str(tmp_path / "gone.mp4"), str(bad)]
    with clipmatch.open_files(bad) as files, pytest.raises(InvalidInputError, match=r"bad\.mp4: it is not a video"):
        list(files.search(tapes.spot))
