import pytest

from clipmatch.folders import media_files


def walk(folder, names, exclude=()):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [str(path.relative_to(folder)) for path in media_files(folder, exclude)]


def test_only_media_outside_clutter_is_found(tmp_path):
    wanted = ["A.MOV", "b.jpg", "day/c.flac"]
    clutter = [
        "a.srt",
        "list.m3u8",
        "._A.MOV",
        ".git/x.mp4",
        "day/@eaDir/t.jpg",
        "#recycle/x.mp4",
        "$RECYCLE.BIN/x.mp4",
    ]
    assert walk(tmp_path, wanted + clutter) == wanted


@pytest.mark.parametrize("pattern", ["proxies", "proxies/", "day/proxies", "./day/proxies/*", "*_low.mp4"])
def test_a_pattern_excludes_by_name_or_by_path(tmp_path, pattern):
    assert walk(tmp_path, ["day/a.mp4", "day/proxies/a_low.mp4"], [pattern]) == ["day/a.mp4"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    walk(tmp_path, ["elsewhere/b.mp4", "top/a.mp4"])
    (tmp_path / "top/out").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "top")
    assert walk(tmp_path / "top", []) == ["a.mp4", "out/b.mp4"]


def test_a_folder_that_cannot_be_read_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        list(media_files(tmp_path / "gone"))
