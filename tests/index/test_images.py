"""Images that are added together share a commit, and each must still end as `add` would leave it."""

from dataclasses import replace

import lance
import pytest

import clipmatch
from clipmatch.errors import InvalidInputError
from tests import footage


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    return [footage.write_image(folder / f"{seed}.jpg", footage.scene(seed, 320, 180)) for seed in range(5)]


def commits(tmp_path):
    [catalogue] = (tmp_path / "library").rglob("videos.lance")
    return lance.dataset(catalogue).version


def test_images_share_a_commit_and_are_stored_as_add_stores_them(photos, tmp_path):
    with clipmatch.open(tmp_path / "library") as library:
        library.add(photos[0], labels={"kind": "photo"})
        before = commits(tmp_path)
        added = library.add_images(photos, labels={"kind": "photo"})
        assert library.add_images(photos) == added
        assert commits(tmp_path) == before + 1
        assert [match.video for match in library.search(photos[3])] == [str(photos[3])]
        alone = library.in_collection("alone").add(photos[3], labels={"kind": "photo"})
        assert added[str(photos[3])] == replace(alone, collection="default")


def test_what_is_no_new_image_is_handled_as_add_handles_it(photos, tmp_path):
    folder = photos[0].parent
    (twin := folder / "twin.jpg").write_bytes(photos[0].read_bytes())
    (bad := folder / "bad.jpg").write_text("no image")
    film = footage.write(folder / "film.mp4", footage.shot(1, 0.4, size=(96, 64))).rename(folder / "film.png")
    with clipmatch.open(tmp_path / "library") as library:
        library.add_images(photos[1:3], labels={"kind": "old"})
        moved = photos[1].rename(folder / "moved.jpg")
        photos[2].write_bytes(photos[4].read_bytes())
        failed = []
        paths = [photos[0], twin, bad, film, moved, photos[2], folder / "gone.jpg"]
        added = library.add_images(paths, on_error=lambda path, error: failed.append(path))
        assert failed == [str(bad), str(folder / "gone.jpg")]
        assert sorted(added) == [video.name for video in library.videos()]
        assert (added[str(film)].kind, added[str(moved)].labels) == ("video", {"kind": "old"})
        assert {match.video for match in library.search(photos[0])} == {str(photos[0]), str(twin)}
        assert [match.video for match in library.search(photos[4])] == [str(photos[2])]
        with pytest.raises(InvalidInputError, match=r"bad\.jpg: it is not a video"):
            library.add_images([bad])


def test_the_command_adds_a_folder_of_images_and_names_the_bad_one(cli, photos, tmp_path):
    (bad := photos[0].with_name("bad.jpg")).write_text("no image")
    done = cli("add", bad.parent, "--library", tmp_path / "library", "--json")
    assert (done.returncode, sorted(row["video"] for row in done.rows)) == (1, list(map(str, photos)))
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [str(bad)]
