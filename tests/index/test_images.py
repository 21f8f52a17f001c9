"""Images that are added at once share commits, and each must still be stored as itself."""

from concurrent.futures import ThreadPoolExecutor

import lance

import clipmatch
from tests import footage


def test_images_added_at_once(tmp_path):
    paths = [footage.write_image(tmp_path / f"{seed}.jpg", footage.scene(seed, 320, 180)) for seed in range(10)]
    (twin := tmp_path / "twin.jpg").write_bytes(paths[0].read_bytes())
    with clipmatch.open(tmp_path / "library") as library, ThreadPoolExecutor(11) as pool:
        added = list(pool.map(lambda path: library.add(path, labels={"stem": path.stem}), [*paths, twin]))
        assert [video.labels["stem"] for video in added] == [path.stem for path in [*paths, twin]]
        assert {match.video for match in library.search(paths[0])} == {str(paths[0]), str(twin)}
        assert [match.video for match in library.search(paths[7])] == [str(paths[7])]
        [catalogue] = (tmp_path / "library").rglob("videos.lance")
        assert lance.dataset(catalogue).version <= len(paths), "some shared a commit"
