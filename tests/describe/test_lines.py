"""Recognised speech and text in the index: checkpoints, subtitles that win, and the lines that results show."""

import numpy as np
import pytest

from clipmatch.errors import InvalidInputError, PreconditionError
from clipmatch.v1 import concepts_pb2
from clipmatch.v1 import description_services_pb2 as pb
from clipmatch.v1.descriptions_pb2 import Model
from clipmatch_services.common.pictures import Box
from clipmatch_services.features.describe.layout import captions
from clipmatch_services.index.backup import copy_library
from clipmatch_services.index.descriptions.servicer import DescriptionIndexServicer
from clipmatch_services.index.library import Library
from clipmatch_services.index.similar.table import LookTables
from tests.concepts.test_index import Concepts, said
from tests.index.conftest import bucket, index, location, seaweed  # noqa: F401
from tests.index.fingerprints import content_hash, fingerprint

# ruff: noqa: F811

SPEECH, TEXT = Model(source="speech", name="a", revision="1"), Model(source="text", name="b", revision="2")


class Descriptions(Concepts):
    """About the content of seed 1, which lasts 30 s."""

    def __init__(self, location):
        super().__init__(location)
        library = Library(str(location))
        self.own = DescriptionIndexServicer(library, LookTables(library, lambda: None), lambda: None)

    def store(self, model, *lines, start=0, end=None, from_keyframes=False):
        request = pb.StoreLinesRequest(
            content=content_hash(1),
            model=model,
            from_keyframes=from_keyframes,
            range={"start": start, "end": end},
            finished=end is None,
            lines=[{"start": first, "end": last, "text": text} for first, last, text in lines],
        )
        self.own.StoreLines(request, None)

    def checkpoint(self, model, from_keyframes=False):
        request = pb.GetCheckpointRequest(content=content_hash(1), model=model, from_keyframes=from_keyframes)
        return self.own.GetCheckpoint(request, None)

    def pending(self, model):
        pages = self.own.ListPending(pb.ListPendingRequest(model=model), None)
        return [(each.videos[0].entry.name, each.needs_file) for page in pages for each in page.videos]

    def lines(self, expression):
        """Each result's start, end and the text of its lines."""
        [_, page] = self.ask(expression)
        results = [(*times, []) for times in np.frombuffer(page.times).reshape(-1, 2).tolist()]
        for at, line in zip(page.line_ranges, page.lines, strict=True):
            results[at][2].append(line.text)
        return results


@pytest.fixture
def described(index, location):
    parts = fingerprint(1)
    parts[0].header.has_sound = True
    index.store("film", parts)
    return Descriptions(location)


def test_work_goes_on_from_its_checkpoint_and_a_backup_has_it(described, location, tmp_path):
    described.store(SPEECH, (1, 3, "Good evening,"), (3, 5, "ladies."), end=10)
    assert (described.checkpoint(SPEECH).done, described.pending(SPEECH)) == (10, [("film", True)])
    with pytest.raises(PreconditionError, match="Another job"):
        described.store(SPEECH, (1, 3, "twice"), end=10)
    described.store(SPEECH, (20, 22, "Καλησπέρα, evening news"), start=10)
    described.own.SetModel(pb.SetModelRequest(model=SPEECH), None)

    copy_library(location, str(tmp_path / "backup"))
    for library in (described, Descriptions(tmp_path / "backup")):
        assert library.pending(SPEECH) == []
        assert library.own.GetModel(pb.GetModelRequest(source="speech"), None).model == SPEECH
        assert library.lines("evening") == [(1, 3, ["Good evening,"]), (20, 22, ["Καλησπέρα, evening news"])]
        assert library.lines('said:"evening ladies"') == [(1, 5, ["Good evening,", "ladies."])]


def test_another_model_replaces_the_lines_as_it_goes(described):
    described.store(SPEECH, (1, 3, "wreck a nice beach"), (20, 22, "late"))
    better = Model(source="speech", revision="3")
    assert described.pending(better) == [("film", True)]
    described.store(better, (1, 3, "recognise speech"), end=10)
    assert described.find("beach") == []
    assert described.find("speech OR late") == [("film", 1, 3), ("film", 20, 22)]


def test_subtitles_win_where_they_exist_for_as_long_as_they_do(described):
    described.store(SPEECH, (1, 3, "the sale of two cities"), (20, 22, "the end"))
    described.attach("film", "film.srt", said(1.2, "<i>The Tale</i> of\nTwo Cities", 3.1))
    assert described.lines("said:the") == [(1.2, 3.1, ["The Tale of Two Cities"]), (20, 22, ["the end"])]
    assert described.find("sale") == []
    assert [(each.start, each.end) for each in described.checkpoint(SPEECH).subtitled] == [(0.7, 3.6)]
    assert described.pending(SPEECH) == []
    [listed] = described.servicer.ListAttachments(concepts_pb2.ListAttachmentsRequest(), None)
    assert [(each.name, each.concepts) for each in listed.attachments] == [("film.srt", 5)]

    described.attach("film", "film.srt")
    assert described.lines("sale") == [(1, 3, ["the sale of two cities"])]
    assert described.pending(SPEECH) == [("film", True)]
    with pytest.raises(InvalidInputError, match="kept for"):
        described.attach("film", "describe:speech", said(1, "mine"))


def test_text_that_stays_on_the_screen_is_one_result(described):
    logo = [(second, second + 1, "STAR SPORTS") for second in range(6)]
    described.store(TEXT, *logo, (2, 3, "Amul"), (3, 4, "Amul butter"), (8, 9, "Star Sports"))
    assert described.lines("written:star") == [(0, 6, ["STAR SPORTS"]), (8, 9, ["Star Sports"])]
    assert described.lines("written:am*") == [(2, 4, ["Amul", "Amul butter"])]
    assert described.find('"sports amul"') == described.find("said:star") == []
    assert {term.partition(":")[0] for term in described.terms()} == {"shot", "written"}


def test_the_file_improves_on_the_keyframes_but_never_the_other_way(described):
    assert described.pending(TEXT) == [("film", False)]
    described.store(TEXT, (1, 2, "LARGE"), from_keyframes=True)
    assert described.pending(TEXT) == [("film", True)]
    described.store(TEXT, (1, 2, "LARGE and small"))
    assert described.pending(TEXT) == []
    assert described.checkpoint(Model(source="text", revision="other"), from_keyframes=True).finished


def test_other_footage_under_the_name_gets_none_of_it(described, index):
    described.store(TEXT, (1, 2, "old"))
    index.store("film", fingerprint(2))
    assert (described.find("old"), described.pending(TEXT)) == ([], [("film", False)])
    assert index.names(replaced=True) == []
    assert described.pending(SPEECH) == []  # it has no sound


def test_the_rows_of_a_title_are_one_caption_and_those_of_a_page_are_not():
    title = [(Box(100, 50, 200, 80), "MARUTI"), (Box(110, 84, 190, 112), "SUZUKI"), (Box(500, 50, 560, 70), "HD")]
    assert list(captions(title)) == ["MARUTI SUZUKI", "HD"]
    assert list(captions([(Box(70, 0, 120, 20), "paints"), (Box(0, 1, 60, 21), "asian")])) == ["asian paints"]
    page = [(Box(0, 22 * row, 300, 22 * row + 20), f"row {row}") for row in range(5)]
    assert list(captions(page)) == [text for _, text in page]
