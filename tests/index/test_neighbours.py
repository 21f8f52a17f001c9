import numpy as np
import pytest

from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.vectors import ivf
from tests.index.fingerprints import fingerprint, unit, vectors


def blurred(descriptors, cosine, seed=0):
    noise = unit(np.random.default_rng([seed, 1]).normal(size=descriptors.shape))
    return unit(cosine * descriptors.astype(float) + np.sqrt(1 - cosine**2) * noise)


def is_all_indexed(index):
    version = index.collection.contents["views"].row_map().version
    return version.indexed == set(version.fragments)


@pytest.mark.parametrize(("count", "min_cosine"), [(1, -1), (7, 0), (7, 0.17), (1000, 0.1)])
def test_a_small_library_is_searched_exactly(index, count, min_cosine):
    for seed in range(4):
        index.store(str(seed), fingerprint(seed, 10))
    index.drop("0")
    queries = vectors(99, 60)
    cosines = (
        queries.astype(np.float32) @ np.concatenate([vectors(seed, 10) for seed in (1, 2, 3)]).astype(np.float32).T
    )
    assert index.hits(queries, count=count, min_cosine=min_cosine) == sorted(
        (query, str(1 + row // 50), 2.0 * (row % 50))
        for query, near in enumerate(cosines)
        for row in np.argsort(-near)[:count]
        if near[row] >= min_cosine
    )


@pytest.mark.usefixtures("eager_index")
def test_one_hit_brings_in_the_whole_of_a_faint_copy(index, monkeypatch):
    monkeypatch.setattr(ivf, "PROBES_A_CALL", 1)
    monkeypatch.setattr(ivf, "MIN_PROBES", 2)
    for seed in range(4):
        index.store(str(seed), fingerprint(seed, 200, jpeg_bytes=1))
    maintain(index.collection)
    queries = blurred(vectors(2, 200)[500:540], 0.5)
    dataset = index.collection.contents["views"].row_map().version.dataset
    rough = ivf.probe(dataset, "vector", queries.astype(np.float32), 1, 0.35, ivf.PROBES_A_CALL)
    assert 0 < len(rough.query) < 30
    assert index.hits(queries, min_cosine=0.35) == [(k, "2", 2.0 * (500 + k)) for k in range(40)]
    found = index.neighbours(queries, min_cosine=0.35)
    exact = (queries.astype(float) * vectors(2, 200)[500:540]).sum(axis=1)
    assert list(found.cosine) == pytest.approx(exact[list(found.query)], abs=1e-5)


@pytest.mark.usefixtures("eager_index")
def test_two_thousand_airings_all_come_back(index):
    spot = vectors(1, 1)[:2]
    airings = blurred(np.tile(spot, (2000, 1)), 0.97)
    index.store("day", fingerprint(1, descriptors=airings, jpeg_bytes=1))
    index.store("other", fingerprint(2, 100, jpeg_bytes=1))
    maintain(index.collection)
    assert is_all_indexed(index)
    assert index.hits(spot, count=100_000) == sorted((k % 2, "day", 2.0 * k) for k in range(4000))


@pytest.mark.usefixtures("eager_index")
def test_filtered_and_removed_rows_do_not_crowd_out_the_rest(index):
    query = vectors(1, 1)[:1]
    index.store("crowd", fingerprint(1, descriptors=blurred(np.tile(query, (600, 1)), 0.97), jpeg_bytes=1))
    for name, seed, chunks in (("long", 2, 200), ("short", 3, 2)):
        descriptors = vectors(seed, chunks)
        descriptors[7] = blurred(query, 0.7, seed)[0]
        index.store(name, fingerprint(seed, descriptors=descriptors, jpeg_bytes=1))
    maintain(index.collection)
    assert is_all_indexed(index)
    for name in ("long", "short"):
        assert index.hits(query, names=[name]) == [(0, name, 14.0)]
    index.drop("crowd")
    assert index.hits(query, count=2) == [(0, "long", 14.0), (0, "short", 14.0)]


@pytest.mark.usefixtures("eager_index")
@pytest.mark.slow
def test_the_index_follows_growth_and_removal(index):
    lists = set()
    for seed in range(8):
        index.store(str(seed), fingerprint(seed, 110, jpeg_bytes=1))
        index.assert_whole(str(seed), seed, 110, jpeg_bytes=1)
        maintain(index.collection)
        assert is_all_indexed(index) == (seed > 0)
        if seed:
            dataset = index.collection.contents["views"].row_map().version.dataset
            (segment,) = dataset.stats.index_stats("vector_index")["indices"]
            lists.add(segment["num_partitions"])
    assert max(lists) >= 4 * min(lists)
    for seed in range(8):
        index.assert_whole(str(seed), seed, 110, jpeg_bytes=1)
        index.drop(str(seed))
        maintain(index.collection)
        assert index.hits(vectors(seed)) == []
    index.store("again", fingerprint(9, 250, jpeg_bytes=1))
    maintain(index.collection)
    assert is_all_indexed(index)
    index.assert_whole("again", 9, 250, jpeg_bytes=1)
