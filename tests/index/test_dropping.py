"""Dropping a collection, and replicas that serve only some."""

import pytest
from pyarrow.fs import FileSelector, LocalFileSystem

from clipmatch.errors import PreconditionError
from clipmatch.v1 import gateway_pb2 as pb
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance import dropping
from clipmatch_services.index.maintenance.maintainer import Maintainer
from clipmatch_services.index.maintenance.upkeep import maintain
from tests.index.fingerprints import Index, fingerprint, vectors


def drop(index):
    return index.servicer.DropCollection(pb.DropCollectionRequest(collection="default"), None).videos


def stored_bytes(request, location, table):
    """Of the data and the indexes of a table."""
    files = request.getfixturevalue("seaweed").files if "://" in location else LocalFileSystem()
    folder = f"{location.removeprefix('s3://')}/default/{table}.lance"
    selectors = (FileSelector(f"{folder}/{part}", True, True) for part in ("data", "_indices"))
    return sum(file.size or 0 for selector in selectors for file in files.get_file_info(selector) if file.is_file)


@pytest.mark.usefixtures("eager_index")
def test_a_drop_frees_the_storage_and_other_replicas_go_on(index, location, request):
    other = Index(location)
    index.store("a", fingerprint(1, 250))
    index.store("kept", fingerprint(2), collection="other")
    maintain(index.collection)
    assert index.collection.contents["views"].table.latest().indexed
    other.assert_whole("a", 1, 250)
    assert all(stored_bytes(request, location, table) for table in ("videos", "views", "chunks"))

    assert drop(index) == 1
    assert [stored_bytes(request, location, table) for table in ("videos", "views", "chunks")] == [0, 0, 0]
    assert (other.names(), other.hits(vectors(1, 250)), other.library.names(["*"])) == ([], [], ["other"])
    assert drop(other) == 0

    other.store("b", fingerprint(3, 250))
    maintain(other.collection)
    index.assert_whole("b", 3, 250)
    assert index.library.names(["*"]) == ["default", "other"]


def test_a_video_that_is_added_during_a_drop_is_whole(tmp_path, monkeypatch):
    index, writer, purge = Index(tmp_path), Index(tmp_path), dropping.purge
    index.store("a", fingerprint(1))
    monkeypatch.setattr(dropping, "purge", lambda each: (writer.store("again", fingerprint(1)), purge(each)))
    drop(index)
    assert index.names() == ["again"]
    index.assert_whole("again", 1)


def test_a_replica_neither_opens_nor_maintains_the_collections_of_others(tmp_path):
    for name in ("tv-2025", "tv-2026"):
        Index(tmp_path).store("a", fingerprint(1), collection=name)
    library = Library(str(tmp_path), serves=lambda name: name == "tv-2026")
    maintainer = Maintainer(library, embedded=False)
    maintainer.close()
    maintainer._erase()
    assert library.names(["tv-*"]) == ["tv-2025", "tv-2026"]
    assert [collection.name for collection in library.opened()] == ["tv-2026"]
    with pytest.raises(PreconditionError, match="does not serve the collection tv-2025"):
        library.collection("tv-2025")
