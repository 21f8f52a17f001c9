import hashlib
import math
import random
from dataclasses import replace

import cv2
import numpy as np
import pytest

import clipmatch
from clipmatch.errors import InvalidInputError
from clipmatch_services.common import tracks
from clipmatch_services.gateway.fingerprint_file import layout
from clipmatch_services.gateway.fingerprint_file.checks import checked
from tests import footage


@pytest.fixture(scope="module")
def prints(server, media, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prints")
    with clipmatch.connect(server.address) as library:
        library.export(media.spot, folder / "spot.clipmatch")
        library.export(clipmatch.InLibrary("monday.mp4"), folder / "monday.clipmatch")
    return folder


def parts_of(data):
    return list(layout.Reader(iter([data])).parts())


def places(matches):
    return [replace(match, video="", video_info=None) for match in matches]


def test_a_fingerprint_searches_as_its_video_does(server, media, prints):
    with clipmatch.connect(server.address) as library:
        for stretch in ({}, {"start": 2, "end": 5}):
            expected = list(library.search(media.spot, **stretch))
            assert len(expected) == 2
            assert list(library.search(prints / "spot.clipmatch", **stretch)) == expected
        assert list(library.shots(prints / "spot.clipmatch")) == list(library.shots(media.spot))


def test_an_added_fingerprint_is_found_as_its_video_is(server, media, prints, collection):
    with clipmatch.connect(server.address) as held, clipmatch.connect(server.address, collection=collection) as fresh:
        video = fresh.add(prints / "monday.clipmatch")
        assert (video.duration, video.shots) == (12, 6)
        assert video.content_hash == hashlib.sha256((prints / "monday.clipmatch").read_bytes()).hexdigest()
        expected = held.search(media.spot, where=clipmatch.Filter("monday.mp4"))
        assert places(fresh.search(media.spot)) == places(expected) != []


def test_images_and_sounds_have_fingerprints(server, media, collection, tmp_path):
    sound = footage.write(tmp_path / "tune.m4a", sound=footage.tune(1, 11))
    with clipmatch.connect(server.address, collection=collection) as library:
        for file, kind in ((media.still, "image"), (sound, "sound"), (media.black, "video")):
            library.export(file, tmp_path / f"{kind}.clipmatch")
            assert library.add(tmp_path / f"{kind}.clipmatch").kind == kind


def test_descriptors_of_another_version_are_made_again(server, media, prints):
    parts = parts_of((prints / "spot.clipmatch").read_bytes())
    parts[0].header.descriptor_version = "older"
    for keyframe in parts[1].chunk.keyframes:
        keyframe.views[0].vector = b"other numbers"
    with clipmatch.connect(server.address) as library:
        assert list(library.search(b"".join(layout.write(parts)))) == list(library.search(media.spot))


@pytest.mark.slow
def test_the_commands_need_no_video_and_no_server(cli, media, prints, tmp_path):
    library = "--library", tmp_path / "library"
    assert {row["shots"] for row in cli("add", prints, *library, "--json").rows} == {6, 3}
    assert cli("export", media.spot, "--output", tmp_path / "new.clipmatch", *library).returncode == 0
    rows = cli("search", tmp_path / "new.clipmatch", "--video", "monday.*", *library, "--json").rows
    assert [(row["start"], row["end"]) for row in rows] == [(4, 10)]


def test_a_failed_export_leaves_the_old_file(server, media, tmp_path):
    (old := tmp_path / "old.clipmatch").write_bytes(b"kept")
    with clipmatch.connect(server.address) as library:
        with pytest.raises(InvalidInputError):
            library.export(b"not a video", old)
        with pytest.raises(InvalidInputError, match=r"ends in \.clipmatch"):
            library.export(media.spot, tmp_path / "spot.mp4")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"kept"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:12], "cut short"),
        (lambda data: data + b"\n", "follows its end"),
        (lambda data: data.replace(b"\r\n", b"\n"), "copied as text"),
        (lambda data: data[:14] + b"\2" + data[15:], "version 2"),
        (lambda data: data[:16] + b"\xff" * 4 + data[20:], "impossible size"),
        (lambda data: data.replace(b"h264", b"h265"), "checksum"),
    ],
)
def test_a_damaged_file_is_refused_and_nothing_is_stored(server, prints, collection, spoil, cause):
    with clipmatch.connect(server.address, collection=collection) as library:
        with pytest.raises(InvalidInputError, match=cause):
            library.add(spoil((prints / "spot.clipmatch").read_bytes()), name="spot")
        assert not list(library.videos())


def test_any_changed_byte_is_noticed(prints):
    data, chance = (prints / "spot.clipmatch").read_bytes(), random.Random(1)
    for at in [*range(150), *chance.sample(range(len(data)), 100)]:
        spoiled = data[:at] + bytes([data[at] ^ chance.randrange(1, 256)]) + data[at + 1 :]
        with pytest.raises(InvalidInputError):
            list(checked(layout.Reader(iter([spoiled])).parts(), whole=True))


LARGE_JPEG = cv2.imencode(".jpg", np.zeros((8, 2000), np.uint8))[1].tobytes()


@pytest.mark.parametrize(
    ("target", "field", "value"),
    [
        ("header", "kind", 9),
        ("header", "height", 0),
        ("header", "frame_rate_denominator", 0),
        ("chunk", "start", 10),
        ("chunk", "end", math.nan),
        ("chunk", "first_frame", 3),
        ("chunk", "motion_track", tracks.pack(np.zeros((249, 16, 16), np.int16))),
        ("chunk", "motion_track", tracks.pack(np.full((250, 16, 16), -5, np.int16))),
        ("chunk", "motion_track", (250).to_bytes(2, "little") + b"not Zstandard"),
        ("chunk", "sound_track", tracks.pack(np.zeros((60_000, 16), np.int16))),
        ("shot", "last_frame", 10**9),
        ("shot", "end", math.inf),
        ("shot", "transition", 77),
        ("keyframe", "time", 0.001),
        ("keyframe", "shot", -1),
        ("keyframe", "jpeg", b""),
        ("keyframe", "jpeg", LARGE_JPEG),
        ("view", "vector", np.full(256, np.nan, "<f2").tobytes()),
        ("view", "vector", np.ones(256, "<f2").tobytes()),
        ("view", "quarter_turns", 1),
        ("summary", "frames", 1),
        ("summary", "duration", 1e9),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_wrong_numbers_are_refused_whatever_the_checksum(prints, target, field, value):
    parts = parts_of((prints / "monday.clipmatch").read_bytes())
    assert list(checked(parts, whole=True)) == parts
    chunk = parts[1].chunk
    within = {"shot": chunk.shots[0], "keyframe": chunk.keyframes[0], "view": chunk.keyframes[0].views[0]}
    setattr(({"header": parts[0].header, "chunk": chunk, "summary": parts[-1].summary} | within)[target], field, value)
    with pytest.raises(InvalidInputError, match="damaged"):
        list(checked(parts, whole=True))


@pytest.mark.parametrize("order", [[], [0, 3], [1, 2, 3], [0, 2, 1, 3], [0, 1, 3], [0, 1, 2], [0, 1, 2, 3, 3]])
def test_parts_out_of_order_are_refused(prints, order):
    parts = parts_of((prints / "monday.clipmatch").read_bytes())
    with pytest.raises(InvalidInputError, match="damaged"):
        list(checked([parts[at] for at in order], whole=True))
