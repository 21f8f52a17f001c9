"""Content that is decoded again, moved, or erased."""

import logging
from contextlib import closing

import pytest

from clipmatch.errors import AlreadyExistsError, NotFoundError, PreconditionError
from clipmatch.v1 import gateway_pb2
from clipmatch.v1.concepts_pb2 import Annotation
from clipmatch.v1.looks_pb2 import Look, LookKind
from clipmatch_services.index import library
from clipmatch_services.index.catalogue import catalogue
from clipmatch_services.index.concepts.attachments import attach, of_content
from clipmatch_services.index.maintenance.maintainer import Maintainer
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.similar.table import LookTable
from clipmatch_services.index.storage.table import Table
from tests.index.fingerprints import Index, content_hash, fingerprint, vectors, with_motion


def annotate(index, name, tag):
    record = index.collection.catalogue.latest().named(name)
    attach(index.collection.contents["concepts"], record, tag, [Annotation(start=1, end=2, tags=[tag])])


def test_replacing_repairs_every_name_of_a_content(index, monkeypatch):
    monkeypatch.setattr(catalogue, "PAGE_ROWS", 1)
    index.store("a", [fingerprint(1)[0], *fingerprint(2)[1:]], labels={"is": "a"})
    index.store("b", fingerprint(1), labels={"is": "b"})
    annotate(index, "a", "goal")
    index.store("a", fingerprint(1), replace=True)
    for name in "ab":
        index.assert_whole(name, 1)
        assert index.names(labels={"is": name}) == [name]
    ingest = index.collection.catalogue.latest().named("b").ingest
    assert (index.hits(vectors(2)), of_content(index.collection.contents["concepts"], ingest)) == ([], {"goal": 1})


def test_a_recording_may_grow_by_a_damaged_part(tmp_path):
    index = Index(tmp_path)
    index.store("a", with_motion(fingerprint(1), 7), labels={"kept": "yes"})

    def store(footage, damaged_at):
        parts = with_motion(fingerprint(2, 4), footage)
        parts[-1].summary.damaged.add(start=damaged_at, end=damaged_at + 1)
        return index.store("a", parts)

    for worse in ((7, 5), (8, 35)):
        with pytest.raises(PreconditionError, match="now damaged"):
            store(*worse)
    assert store(7, 35).entry.labels == {"kept": "yes"}


def test_a_move_loses_no_label(tmp_path):
    index = Index(tmp_path)
    for name in "ab":
        index.store(name, fingerprint(1), labels={"is": name, name: "yes"})

    def move(seed, **labels):
        request = gateway_pb2.UpdateVideoRequest(entry={"name": "b", "labels": labels})
        request.move.name, request.move.content_hash = "a", content_hash(seed)
        return index.servicer.UpdateVideo(request, None).video.entry.labels

    with pytest.raises(NotFoundError):
        move(2)
    with pytest.raises(AlreadyExistsError):
        move(1)
    assert (move(1, **{"is": "c"}), index.names()) == ({"is": "c", "a": "yes", "b": "yes"}, ["b"])


@pytest.mark.parametrize("how", ["purge", "command", "server"])
def test_a_short_video_is_erased_from_a_large_file(tmp_path, monkeypatch, how):
    index, secret = Index(tmp_path), fingerprint(99, 1, jpeg_bytes=5000)
    index.store("secret-name", secret)
    for seed in range(7):
        index.store(str(seed), fingerprint(seed, 6))
    annotate(index, "secret-name", "secret-word")
    kind, look = LookKind(name="colour", version=1, dimensions=256), Look(vector=vectors(99)[0].tobytes())
    LookTable(index.collection, kind, whole=False).store({content_hash(99): [look]})
    for content in index.collection.contents.values():
        content.rewrite(list(content.row_map().fragments.values()), without=[])
    traces = [secret[1].chunk.keyframes[0].jpeg[:64], b"secret-name", b"secret-word"]

    def found():
        stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        return [trace for trace in traces if trace in stored]

    other = Index(tmp_path)
    other.drop("secret-name")
    maintain(other.collection)
    assert traces[0] in found()
    if how == "purge":
        Index(tmp_path).servicer.RemoveVideo(gateway_pb2.RemoveVideoRequest(purge=True), None)
    elif how == "command":
        Maintainer(other.library, embedded=True).close()
    else:
        monkeypatch.setattr("clipmatch_services.index.maintenance.upkeep.ABANDONED_SECONDS", -1)
        with closing(Maintainer(library.Library(str(tmp_path)), embedded=False)) as running:
            running._erase()
    assert found() == []
    assert LookTable(index.collection, kind, whole=False)._content.row_map().fragments == {}
    index.assert_whole("3", 3, 6)


def test_a_command_warns_of_maintenance_that_fails(tmp_path, monkeypatch, caplog):
    index = Index(tmp_path)
    index.store("a", fingerprint(1))
    index.drop("a")
    monkeypatch.setattr(Table, "forget_history", lambda _: (tmp_path / "gone/file").touch())
    Maintainer(index.library, embedded=True).close()
    assert [(each.levelno, "maintenance is put off" in each.message) for each in caplog.records] == [
        (logging.WARNING, True)
    ]


def test_asking_for_many_collections_keeps_few(tmp_path):
    opened = library.Library(str(tmp_path))
    for number in range(2 * library.MAX_OPEN_COLLECTIONS):
        opened.collection(str(number))
    assert len(opened.opened()) == library.MAX_OPEN_COLLECTIONS
