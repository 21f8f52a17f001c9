"""What `describe` and its queries say where no model is needed, or none may be used."""

import sys

import pytest

import clipmatch
from clipmatch.cli.commands.concepts import _requoted
from clipmatch.concepts.records import Annotation, Line
from clipmatch.errors import InvalidInputError, PermissionDeniedError, PreconditionError
from clipmatch_services.features.describe.downloads import ModelFiles


def test_plain_words_get_both_ways_to_ask(cli):
    done = cli("find", "a car on a dirt road")
    assert done.returncode == 2
    assert """`find 'seen:"a car on a dirt road"'`""" in done.stderr
    assert '`similar --text "a car on a dirt road"`' in done.stderr


def test_quotation_marks_that_the_shell_took_are_put_back():
    assert _requoted("seen:a car on a dirt road") == 'seen:"a car on a dirt road"'
    for expression in ("seen:dog and pan", "seen:a dog AND pan", 'seen:"a dog"', "a:b c"):
        assert _requoted(expression) == expression


def test_a_library_that_is_not_described_says_so(server):
    with clipmatch.connect(server.address) as library:
        for ask in (lambda: library.find('seen:"a car"'), lambda: list(library.similar(text="a car"))):
            with pytest.raises(PreconditionError, match="Run `clipmatch describe` first"):
                ask()
        assert library.find("written:sale").incomplete == (
            "`clipmatch describe` has yet to describe the text of 2 videos.",
        )
        assert library.find("said:sale OR sale").incomplete == ()


@pytest.mark.parametrize("source", ["pictures", "speech", "text"])
def test_a_caller_cannot_choose_a_servers_model(server, tmp_path, source):
    with clipmatch.connect(server.address) as library, pytest.raises(PermissionDeniedError, match="its operator"):
        library.describe(source, models={source: tmp_path})


def test_without_the_extra_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with clipmatch.open(tmp_path) as library, pytest.raises(PreconditionError, match=r"pip install '.\[describe\]'"):
        library.describe()


def test_results_from_several_collections_keep_their_own_lines(server, media, collection):
    with clipmatch.connect(server.address, collection=f"{collection}-*") as library:
        for number, name in enumerate("ba"):
            part = library.in_collection(f"{collection}-{name}")
            part.add(media.still, name=name)
            part.attach(name, "subtitles", [Annotation(0, said=f"Take <b>{number}</b>!")])
        found = library.find("said:take")
    assert [each.lines for each in found] == [(Line("said", 0, 0.04, f"Take {number}!"),) for number in (1, 0)]
    assert found[0].to_dict()["lines"] == [{"source": "said", "start": 0, "end": 0.04, "text": "Take 1!"}]


def test_a_model_in_a_folder_is_known_by_its_weights(tmp_path):
    files = ModelFiles(None)
    for name in ("one", "copy"):
        (tmp_path / name).mkdir()
        with pytest.raises(InvalidInputError, match="is no model of text"):
            files.resolve("text", str(tmp_path / name))
        for part in ("det", "rec"):
            (tmp_path / name / f"{part}.onnx").write_bytes(part.encode() * 1000)
    one = files.resolve("text", str(tmp_path / "one"))
    assert files.resolve("text", str(tmp_path / "copy")).revision == one.revision
    (tmp_path / "one/rec.onnx").write_bytes(b"other" * 1000)
    with pytest.raises(PreconditionError, match="has changed"):
        files.on_disk(one)
    with pytest.raises(InvalidInputError, match="neither a folder nor a name"):
        files.resolve("speech", str(tmp_path / "mistyped"))
