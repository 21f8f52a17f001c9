"""The vectors of pictures: which stretches get one, and how a description finds and ranks them."""

from types import SimpleNamespace

import numpy as np
import pytest

from clipmatch.v1 import look_services_pb2 as pb
from clipmatch.v1.descriptions_pb2 import Model, TextQuery
from clipmatch.v1.looks_pb2 import Facet, Look, SimilarOptions
from clipmatch.v1.media_pb2 import Chunk
from clipmatch_services.common.descriptions import picture_kind
from clipmatch_services.common.vectors import pack, unit
from clipmatch_services.gateway import stretches
from clipmatch_services.index.backup import copy_library
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.similar.servicer import LookIndexServicer
from clipmatch_services.index.similar.table import LookTables
from clipmatch_services.matching.similar.search import look_alikes
from tests.concepts.test_index import Concepts
from tests.index.conftest import eager_index  # noqa: F401
from tests.index.fingerprints import Index, content_hash, fingerprint

MODEL = Model(source="pictures", name="a", revision="1", dimensions=64)
AXES = np.eye(64)
CAR = TextQuery(text="a car", vector=pack(AXES[0]), min_cosine=0.1, slope=80)


def picture(cosine, kind=1):
    """With this cosine to the description of a car. Pictures of one kind are alike."""
    rest = unit(np.append(0, 1 + np.random.default_rng(kind).normal(size=63)))
    return pack(cosine * AXES[0] + np.sqrt(1 - cosine**2) * rest)


def described(location, looks):
    index = Index(location)
    index.store("film", fingerprint(1))
    LookTables(index.library, lambda: None).of_pictures("", MODEL).store({content_hash(1): looks})
    return index


def seen(location, expression='seen:"a car"'):
    found = Concepts(location).find(expression, seen=[CAR], picture_model=MODEL)
    return [(start, end) for _, start, end in found]


def ranked(location, **options):
    library = Library(str(location))
    servicer = LookIndexServicer(library, LookTables(library, lambda: None), lambda: None)
    index = SimpleNamespace(
        FindLooks=lambda request: servicer.FindLooks(request, None),
        ReadLooks=lambda request: servicer.ReadLooks(request, None),
    )
    facet = Facet(by="text", kind=picture_kind(MODEL), looks=[Look(vector=CAR.vector)], min_cosine=0.1, slope=80)
    found = look_alikes(index, SimilarOptions(profile={"facets": [facet]}, **options))
    return {each.excerpt.start: each.score for each in found}


def chunks(cuts, length):
    """With a keyframe every 2 s, whose JPEG is its time."""
    for start in range(0, length, 10):
        shots = [{"end": end} for end in [*cuts, length] if start < end <= start + 10]
        keyframes = [{"time": time, "jpeg": b"%d" % time} for time in range(start, start + 10, 2)]
        yield Chunk(start=start, end=start + 10, shots=shots, keyframes=keyframes)


def test_a_shot_gets_a_picture_for_every_ten_seconds():
    made = stretches.for_pictures(chunks([4, 28], 30))
    assert list(made) == [
        (0, 4, 0, b"2"),
        (4, 12, 8, b"8"),
        (12, 20, 9, b"16"),
        (20, 28, 10, b"24"),
        (28, 30, 16, b"28"),
    ]


@pytest.mark.parametrize("divide", [stretches.for_pictures, stretches.for_text])
def test_the_stretches_of_a_very_long_shot_cover_it(divide):
    starts, ends, *_ = np.array([each[:2] for each in divide(chunks([3], 400))]).T
    assert (starts[0], ends[-1]) == (0, 400)
    assert (starts[1:] == ends[:-1]).all()
    assert (ends - starts).max() <= 10


def test_seen_joins_the_stretches_of_a_shot_works_with_operators_and_is_backed_up(tmp_path):
    rows = [(0, 5, 0, 0.12), (5, 10, 1, 0.11), (10, 20, 8, 0.15), (20, 25, 16, 0.09), (25, 30, 17, 0.2)]
    described(tmp_path / "library", [Look(start=a, end=b, number=n, vector=picture(cos)) for a, b, n, cos in rows])
    copy_library(str(tmp_path / "library"), str(tmp_path / "backup"))
    for location in (tmp_path / "library", tmp_path / "backup"):
        assert seen(location) == [(0, 10), (10, 20), (25, 30)]
        assert seen(location, 'tilt NOT seen:"A Car"') == [(20, 25)]
    scores = ranked(tmp_path / "backup")
    assert list(scores) == [25, 10, 0]  # the best stretch of each shot
    assert scores[0] == pytest.approx(1 / (1 + np.exp(-80 * 0.02)), abs=0.01)


@pytest.mark.parametrize("feedback", ["arbfn", "rbf", "rocchio"])
def test_feedback_lifts_what_looks_like_the_liked_and_the_description_still_counts(tmp_path, feedback):
    rows = [(0.13, 1), (0.125, 2), (0.12, 1), (0.11, 2), (-0.05, 2)]
    described(tmp_path, [Look(start=n, end=n + 1, number=8 * n, vector=picture(*row)) for n, row in enumerate(rows)])
    assert list(ranked(tmp_path)) == [0, 1, 2, 3, 4]
    liked, unliked = ([{"video": "film", "range": {"start": start, "end": start + 1}}] for start in (1, 0))
    assert list(ranked(tmp_path, liked=liked, unliked=unliked, feedback=feedback)) == [1, 3, 2, 4]


@pytest.mark.usefixtures("eager_index")
def test_an_indexed_table_gives_what_a_scan_would(tmp_path):
    vectors = unit(np.random.default_rng(0).normal(size=(1500, 64)) * np.append(0.3, np.ones(63)) + 8 * AXES[63])
    looks = [Look(start=n / 50, end=(n + 1) / 50, number=8 * n, vector=pack(each)) for n, each in enumerate(vectors)]
    cosines = vectors[:, 0].astype(np.float16)
    index = described(tmp_path, looks)
    maintain(index.collection)
    assert all(
        table.row_map().version.indexed for name, table in index.collection.derived.items() if "pictures" in name
    )
    query = TextQuery(vector=CAR.vector, min_cosine=0.06)
    table = LookTables(index.library, lambda: None).get(pb.LookTable(kind=picture_kind(MODEL)))
    _, starts, _ = table.showing(query, SimilarOptions().filter)
    wanted = np.flatnonzero(cosines >= query.min_cosine) / 50
    assert len(wanted) > 10
    assert set(starts) <= set(wanted)
    assert len(starts) >= 0.9 * len(wanted)  # with so few dimensions, the index is far rougher than in use
