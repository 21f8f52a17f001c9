import lance
import numpy as np
import pytest

from clipmatch.errors import AlreadyExistsError, InvalidInputError, NotFoundError, PreconditionError
from clipmatch.v1 import index_pb2 as pb
from clipmatch.v1.media_pb2 import Chunk, Header, Keyframe, Part, Shot, Summary, View
from clipmatch.v1.video_pb2 import Entry, Video
from clipmatch_services.common.projection import descriptor_version, projection_bytes
from clipmatch_services.index.catalogue import catalogue
from clipmatch_services.index.storage import rows, schemas
from tests.index.fingerprints import Index, as_read, content_hash, fingerprint, vectors, with_motion


@pytest.fixture
def location(tmp_path):
    """These rules are the same on S3, where the tests of storage run too."""
    return tmp_path / "library"


def test_a_stored_video_is_whole_for_another_replica(index, tmp_path):
    other = Index(tmp_path / "library")
    assert other.names() == []
    video = index.store("a", fingerprint(1), labels={"channel": "one"}, recorded_at={"seconds": 10**9, "nanos": 5000})
    other.assert_whole("a", 1)
    assert other.servicer.LookUpVideos(pb.LookUpVideosRequest(names=["b", "a"]), None).videos == [video]
    assert (video.entry.labels, video.entry.recorded_at.nanos, video.summary.shots) == ({"channel": "one"}, 5000, 3)


def test_reading_creates_nothing(index, tmp_path):
    assert index.names() == []
    assert index.hits(vectors(1)) == []
    for call in (index.drop, index.edit, index.chunks):
        with pytest.raises(NotFoundError, match="ghost"):
            call("ghost")
    assert list(tmp_path.iterdir()) == []


def test_every_field_of_the_messages_has_a_column():
    for message in (Entry, Header, Summary):
        assert set(message.DESCRIPTOR.fields_by_name) <= set(schemas.VIDEOS.names)
    assert set(Shot.DESCRIPTOR.fields_by_name) == set(schemas.SHOT_FIELDS.names)
    in_other_tables, never_stored = {"keyframes", "cues"}, {"silences", "lost"}
    assert set(Chunk.DESCRIPTOR.fields_by_name) - in_other_tables - never_stored <= set(schemas.CHUNKS.names)
    video = Video(entry={"name": "é'\"\n"}, header={"reel": "A1"}, summary={"damaged": [{"start": 1, "end": 2}]})
    assert rows.video_of(rows.video_row(video, 1).to_pylist()[0]) == video


def test_the_projection_is_recorded(index, tmp_path):
    index.store("a", fingerprint(1, version=descriptor_version()))
    index.store("b", fingerprint(2, version=descriptor_version()))
    stored = lance.dataset(tmp_path / "library/default/projections.lance").to_table().to_pylist()
    assert stored == [{"descriptor_version": descriptor_version(), "npz": projection_bytes()}]


def test_held_content_is_named_from_its_header_alone(index):
    index.store("a", fingerprint(1))
    assert index.store("b", fingerprint(1)[:1]).summary.duration == 30
    assert [len(content.videos) for content in index.neighbours(vectors(1)).contents] == [2]
    index.drop("a")
    index.assert_whole("b", 1)


@pytest.mark.parametrize(
    "order", [[], [1, 2, 4], [0, 1, 2, 3], [0, 2, 1, 4], [0, 1, 1, 4], [0, 0, 4]], ids=lambda order: str(order)
)
def test_a_broken_fingerprint_leaves_nothing(index, tmp_path, order):
    with pytest.raises(InvalidInputError):
        index.store("a", [fingerprint(1)[k] for k in order])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("vector", [b"", b"\0" * 512, np.full(256, np.nan, "<f2").tobytes(), b"\0<" * 256])
def test_bad_descriptors_are_refused(index, vector):
    parts = fingerprint(1)
    parts[1].chunk.keyframes[0].views[0].vector = vector
    with pytest.raises(InvalidInputError):
        index.store("a", parts)


def test_a_neighbour_comes_with_its_shot_and_region(index):
    parts = fingerprint(1)
    parts[2].chunk.keyframes[1].views.add(vector=vectors(2)[0].tobytes(), region={"left": 0.25, "bottom": 0.5})
    index.store("a", parts)
    found = index.neighbours(vectors(2))
    assert (found.time, found.shot, found.region) == ([12], [1], [0.25, 0, 0, 0.5])


def test_query_views_are_not_stored(index):
    parts = fingerprint(1)
    parts[1].chunk.keyframes[0].views.append(View(vector=vectors(2)[0].tobytes(), query_only=True))
    index.store("a", parts)
    assert index.hits(vectors(2)) == []


def test_images_and_sounds_are_stored(index):
    header, *_, summary = fingerprint(1)
    image = Chunk(frame_times=[0], keyframes=[Keyframe(jpeg=b"flat")])
    index.store("image", [header, Part(chunk=image), summary])
    index.store("nothing", [fingerprint(2)[0], summary])
    assert (index.chunks("image"), index.chunks("nothing"), index.hits(vectors(1))) == ([image], [], [])


def test_a_changed_file_replaces_itself_and_keeps_its_labels(index):
    index.store("a", with_motion(fingerprint(1), 7), labels={"kept": "yes"}, modified_ns=1)
    entry = index.store("a", with_motion(fingerprint(2, 4), 7), labels={"new": "yes"}, modified_ns=2).entry
    assert (entry.labels, entry.modified_ns) == ({"kept": "yes", "new": "yes"}, 2)
    assert (index.hits(vectors(1)), index.names(replaced=True)) == ([], [])
    assert len(index.hits(vectors(2, 4))) == 20


def test_another_origin_must_ask_to_replace(index):
    index.store("a", with_motion(fingerprint(1), 1), origin="first", labels={"old": "yes"})
    with pytest.raises(AlreadyExistsError):
        index.store("a", fingerprint(2), origin="second")
    assert index.store("a", fingerprint(1), origin="second").entry.origin == "first"
    taken = index.store("a", with_motion(fingerprint(2), 2), origin="second", replace=True)
    assert taken.entry == Entry(name="a", origin="second")


def test_damaged_content_never_replaces_whole_content(index):
    index.store("a", fingerprint(1, partial=True))
    index.store("a", fingerprint(2))
    with pytest.raises(PreconditionError, match="damaged"):
        index.store("a", fingerprint(3, partial=True), replace=True)
    index.assert_whole("a", 2)


def test_another_descriptor_is_refused(index):
    index.store("a", fingerprint(1))
    with pytest.raises(PreconditionError, match="test-descriptor, not other"):
        index.store("b", fingerprint(2, version="other"))
    with pytest.raises(PreconditionError):
        index.hits(vectors(1), version="other")


def test_editing_sets_and_removes_labels(index):
    index.store("a", fingerprint(1), labels={"a": "1", "b": "2"}, recorded_at={"seconds": 5})
    entry = index.edit("a", labels={"a": "", "c": "3"}).entry
    assert (entry.labels, entry.recorded_at.seconds) == ({"b": "2", "c": "3"}, 5)
    for edit in ({"labels": {"a": "x" * 20000}}, {"labels": {"": "x"}}, {"recorded_at": {"seconds": 10**13}}):
        with pytest.raises(InvalidInputError):
            index.edit("a", **edit)


def test_pages_cover_the_names_in_order(index, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "PAGE_ROWS", 3)
    for name in "hcafbgde":
        index.store(name, fingerprint(1))
    for name in "hca":
        index.drop(name)
    pages = [Index(tmp_path / "library").scan(page_size=2)]
    while pages[-1].next_page_token:
        pages.append(index.scan(page_size=2, page_token=pages[-1].next_page_token))
    assert ["".join(video.entry.name for video in page.videos) for page in pages] == ["bd", "ef", "g"]
    for request in ({"page_size": -1}, {"page_token": "?"}):
        with pytest.raises(InvalidInputError):
            index.scan(**request)


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ({"names": ["*.ts"]}, ["/tv/mon[1].ts", "/tv/tue.ts"]),
        ({"names": ["mon[1].ts", "/ads/*"]}, ["/ads/spot.mp4", "/tv/mon[1].ts"]),
        ({"labels": {"channel": "two"}}, ["/tv/tue.ts"]),
        ({"recorded_after": {"seconds": 129}}, ["/tv/mon[1].ts", "/tv/tue.ts"]),
        ({"recorded_after": {"seconds": 130}}, ["/tv/tue.ts"]),
        ({"recorded_before": {"seconds": 200}}, ["/tv/mon[1].ts"]),
        ({"names": ["tue*"], "labels": {"channel": "one"}}, []),
    ],
)
def test_filters_restrict_lists_and_searches(index, wanted, names):
    index.store("/tv/mon[1].ts", fingerprint(1), labels={"channel": "one"}, recorded_at={"seconds": 100})
    index.store("/tv/tue.ts", fingerprint(1), labels={"channel": "two"}, recorded_at={"seconds": 200})
    index.store("/ads/spot.mp4", fingerprint(2, descriptors=vectors(1)))
    assert index.names(**wanted) == names
    assert [name for _, name, _ in index.hits(vectors(1)[:1], count=2, **wanted)] == names


def test_chunks_come_once_and_in_order(index):
    parts = fingerprint(1, 200, jpeg_bytes=6000)
    index.store("a", parts)
    light = as_read(parts, pictures=False)
    assert index.chunks("a", (55, 70), (10, 20.5), (60, 61), pictures=False) == [light[k] for k in (1, 2, 5, 6)]
    assert index.chunks("a", (1995, 0), (5000, 6000), pictures=False) == light[-1:]
    request = pb.ReadChunksRequest(ranges=[{"id": "gone"}, {"id": content_hash(1)}], pictures=True)
    responses = list(index.servicer.ReadChunks(request, None))
    assert [chunk for response in responses for chunk in response.chunks] == as_read(parts)
    assert max(response.ByteSize() for response in responses) < 2 << 20


def test_collections_are_apart(index):
    index.store("a", fingerprint(1), collection="ads")
    assert (index.names(), len(index.scan(collection="ads").videos)) == ([], 1)
    for name in ("../ads", "Ads", "a/b", "."):
        with pytest.raises(InvalidInputError):
            index.scan(collection=name)
