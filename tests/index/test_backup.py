import shutil

import pytest

from clipmatch.errors import AlreadyExistsError, NotFoundError, PreconditionError
from clipmatch_services.common.projection import descriptor_version
from clipmatch_services.index import backup
from clipmatch_services.index.backup import copy_library
from clipmatch_services.index.concepts.attachments import of_content
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.storage.content_table import ContentTable
from tests.index.fingerprints import Index, fingerprint
from tests.index.test_replacing import annotate


@pytest.mark.slow
def test_a_library_is_backed_up_and_restored(location, tmp_path, cli):
    index = Index(f"{location}/live")
    index.store("a", fingerprint(1), labels={"channel": "one"})
    index.store("b", fingerprint(2))
    index.store("spot", fingerprint(3, version=descriptor_version()), collection="ads")
    for source, target in ((f"{location}/live", tmp_path / "backup"), (tmp_path / "backup", f"{location}/restored")):
        assert cli("backup", target, "--library", source).returncode == 0
    restored = Index(f"{location}/restored")
    assert [restored.scan(collection=name) for name in ("", "ads")] == [index.scan(collection=n) for n in ("", "ads")]
    assert restored.library.collection("ads").projections.latest().dataset.count_rows() == 1
    restored.store("c", fingerprint(3))
    for seed, name in enumerate("abc", 1):
        restored.assert_whole(name, seed)


def test_a_backup_is_whole_although_the_library_changes_under_it(tmp_path, monkeypatch):
    index = Index(tmp_path / "live")
    for seed in range(6):
        index.store(str(seed), fingerprint(seed))

    def change_first(*arguments):
        monkeypatch.undo()
        index.drop("4")
        for seed in range(6, 9):
            index.store(str(seed), fingerprint(seed))
        maintain(index.collection)
        return ContentTable.batches(*arguments)

    monkeypatch.setattr(ContentTable, "batches", change_first)
    assert copy_library(str(tmp_path / "live"), str(tmp_path / "backup")) == {"default": 8}
    for name in index.names():
        Index(tmp_path / "backup").assert_whole(name, int(name))


def test_an_unfinished_backup_says_so_and_ends_as_a_true_snapshot(location, monkeypatch):
    live, copy = f"{location}/live", f"{location}/copy"
    index = Index(live)
    index.store("a", fingerprint(1))
    index.store("spot", fingerprint(2), collection="spots")
    annotate(index, "a", "before")
    with monkeypatch.context() as patch:
        patch.setattr(backup, "purge", lambda _: 1 / 0)  # between the two collections
        with pytest.raises(ZeroDivisionError):
            copy_library(live, copy)
    for use in (lambda: Index(copy), lambda: copy_library(copy, f"{location}/restored")):
        with pytest.raises(PreconditionError, match="backup that has not finished"):
            use()
    annotate(index, "a", "after")
    assert copy_library(live, copy) == {"default": 1, "spots": 1}
    copied = Index(copy)
    ingest = copied.collection.catalogue.latest().named("a").ingest
    assert of_content(copied.collection.contents["concepts"], ingest) == {"before": 1, "after": 1}
    copied.assert_whole("a", 1)


def test_a_backup_never_overwrites_a_library(tmp_path):
    for seed, name in enumerate("ab"):
        Index(tmp_path / name).store(name, fingerprint(seed))
    with pytest.raises(AlreadyExistsError):
        copy_library(str(tmp_path / "a"), str(tmp_path / "b"))
    with pytest.raises(NotFoundError):
        copy_library(str(tmp_path / "none"), str(tmp_path / "c"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_an_idle_folder_can_be_copied_and_moved(tmp_path):
    moved = tmp_path / "my vidéos #1 (100%20)?"
    Index(tmp_path / "here").store("a", fingerprint(1))
    shutil.copytree(tmp_path / "here", moved)
    shutil.rmtree(tmp_path / "here")
    Index(moved).store("b", fingerprint(2))
    Index(moved).assert_whole("a", 1)
    assert list(tmp_path.iterdir()) == [moved]
