"""The concept index by itself, in a folder and on S3."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import concepts_pb2 as pb
from clipmatch_services.index.backup import copy_library
from clipmatch_services.index.concepts.servicer import ConceptIndexServicer
from clipmatch_services.index.library import Library
from clipmatch_services.index.maintenance.upkeep import maintain
from clipmatch_services.index.similar.table import LookTables
from tests.index.conftest import bucket, index, location, seaweed  # noqa: F401
from tests.index.fingerprints import Index, fingerprint, with_motion

# ruff: noqa: F811


class Concepts:
    def __init__(self, location):
        library = Library(str(location))
        self.servicer = ConceptIndexServicer(library, LookTables(library, lambda: None), lambda: None)

    def ask(self, expression, **options):
        return list(self.servicer.FindRanges(pb.FindRangesRequest(expression=expression, **options), None))

    def find(self, expression, **options):
        pages = self.ask(expression, **options)
        names = [name for page in pages for name in np.repeat(page.videos, page.counts).tolist()] if pages[1:] else []
        times = np.frombuffer(b"".join(page.times for page in pages)).reshape(-1, 2).tolist()
        return [(name, *pair) for name, pair in zip(names, times, strict=True)]

    def attach(self, video, name, *annotations):
        self.servicer.Attach(pb.AttachRequest(video=video, name=name, annotations=annotations), None)

    def terms(self):
        pages = self.servicer.ListConcepts(pb.ListConceptsRequest(), None)
        return {f"{each.source}:{each.name}": (each.videos, each.ranges) for page in pages for each in page.concepts}


@pytest.fixture
def concepts(location):
    return Concepts(location)


def with_dog(seed, *keyframes):
    """Three shots of 10 s, each a tilt after a cut, with a keyframe every 2 s."""
    parts = fingerprint(seed)
    for number in keyframes:
        parts[1 + number // 5].chunk.keyframes[number % 5].concepts.append("object:dog")
    return parts


def said(start, text, end=None):
    return {"start": start, "end": end or start + 1, "said": text}


def test_an_object_lasts_halfway_to_the_next_keyframe_and_ends_with_its_shot(index, concepts):
    index.store("b", with_dog(1, 1, 3, 4, 5))
    index.store("a", with_dog(2))
    assert concepts.find("dog AND tilt") == [("b", 1, 3), ("b", 5, 10), ("b", 10, 11)]
    assert concepts.find("NOT dog") == [("a", 0, 30), ("b", 0, 1), ("b", 3, 5), ("b", 11, 30)]
    assert concepts.find("NOT dog", filter={"names": ["b"]}, limit=2) == [("b", 0, 1), ("b", 3, 5)]
    assert concepts.terms() == {"shot:cut": (2, 6), "shot:tilt": (2, 6), "object:dog": (1, 3)}


def test_pages_lose_no_range(index, concepts, monkeypatch):
    monkeypatch.setattr("clipmatch_services.index.concepts.servicer._PAGE_RANGES", 2)
    for name in "ab":
        index.store(name, with_dog(1))
    assert concepts.find("tilt") == [(name, start, start + 10) for name in "ab" for start in (0, 10, 20)]


def test_a_phrase_spans_subtitles_but_no_pause_file_or_video(index, concepts):
    index.store("a", with_dog(1))
    index.store("b", with_dog(2))
    concepts.attach("a", "en", said(1, "Very good"), said(2.5, "evening, all good"), said(9, "evening"))
    concepts.attach("a", "fr", said(1, "un deux evening"))
    concepts.attach("b", "en", said(1, "one two evening"), said(29, "good good evening", 99), said(31, "late"))
    assert concepts.find('"good evening"') == [("a", 1, 3.5), ("b", 29, 30)]
    assert concepts.find('"evening good" OR late OR note:evening') == []
    assert concepts.find('"good good evening" OR "very all good" OR "deux good evening all"') == [("b", 29, 30)]
    assert concepts.find("very-good-e*") == [("a", 1, 3.5)]
    assert concepts.find("ver* OR deu*") == [("a", 1, 2)]


def test_an_attachment_replaces_only_itself(index, concepts):
    index.store("a", with_dog(1, 0))
    concepts.attach("a", "one", {"start": 1, "end": 1, "tags": ["Red Car"]})
    concepts.attach("a", "two", {"start": 5, "end": 6, "tags": ["goal"]})
    assert concepts.find('tag:"red car"') == concepts.find("car") == [("a", 1, 2)]
    concepts.attach("a", "one", {"start": 3, "end": 4, "tags": ["foul"]})
    with pytest.raises(InvalidInputError, match="Annotation 1"):
        concepts.attach("a", "one", {"start": float("nan"), "tags": ["lost"]})
    assert concepts.find("dog OR car OR foul OR goal") == [("a", 0, 1), ("a", 3, 4), ("a", 5, 6)]
    concepts.attach("a", "two")
    assert concepts.find("dog OR foul OR goal") == [("a", 0, 1), ("a", 3, 4)]


def test_a_removed_video_leaves_nothing(index, concepts):
    for seed, name in enumerate("ab", 1):
        index.store(name, with_dog(seed))
    concepts.attach("a", "notes", {"start": 1, "end": 2, "tags": ["secret"]})
    assert concepts.ask("secrte")[0].unknown[0].suggestions[0] == "secret"
    index.collection.drop("a")
    assert (concepts.find("secret"), concepts.terms()) == ([], {"shot:cut": (1, 3), "shot:tilt": (1, 3)})
    assert "secret" not in concepts.ask("secrte")[0].unknown[0].suggestions
    maintain(index.collection)
    stored = index.collection.contents["concepts"].table.latest().dataset.to_table()
    assert sorted(stored["term"].to_pylist()) == ["shot:cut", "shot:tilt", "whole"]


def test_attachments_survive_races_merges_and_a_backup(index, concepts, location, tmp_path):
    for seed in range(1, 10):
        index.store(str(seed), with_dog(seed))

    def attach(number):
        Concepts(location).attach(str(1 + number % 2), str(number), {"start": number, "end": number + 1, "tags": ["x"]})
        maintain(Index(location).collection)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(attach, range(8)))
    copy_library(location, str(tmp_path / "copy"))
    for each in (concepts, Concepts(tmp_path / "copy")):
        assert each.find("x") == sorted((str(1 + number % 2), number, number + 1) for number in range(8))
        assert each.terms() == {"shot:cut": (9, 27), "shot:tilt": (9, 27), "tag:x": (2, 8)}


def test_attachments_outlive_a_change_that_keeps_the_footage(index, concepts):
    index.store("a", with_motion(with_dog(1, 0), 7))
    concepts.attach("a", "notes", {"start": 5, "end": 6, "tags": ["goal"]})
    index.store("a", with_motion(with_dog(2), 7))
    maintain(index.collection)
    assert concepts.find("goal OR dog") == [("a", 5, 6)]
    index.store("a", fingerprint(3, chunks=2))
    assert concepts.find("goal") == []
