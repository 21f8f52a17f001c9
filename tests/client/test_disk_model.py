"""Whatever happens to a folder, the library agrees with a simple model of it."""

import hashlib
import itertools
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import clipmatch
from clipmatch.concepts.records import Annotation
from clipmatch_services.index.backup import copy_library
from tests import footage

FILMS, LENGTHS = 4, 2
PATHS = st.sampled_from(["a.mp4", "b.mp4", "kept/a.mp4", "kept/c.mp4"])
WHICH = st.integers(0, 11)


@dataclass
class File:
    film: int
    length: int = 0
    typed: set[str] = field(default_factory=set)  # each word is both a label and an annotation's tag
    added_as: tuple[Path, int] | None = None  # its path and length at the last add


class Folder(RuleBasedStateMachine):
    def __init__(self, library, root, contents):
        super().__init__()
        self.library, self.root, self.contents = library, root, contents
        self.film_of_hash = {hashlib.sha256(data).hexdigest(): film for (film, _), data in contents.items()}
        self.files, self.film_of_word = {}, {}
        self.unused, self.copied = list(range(FILMS)), set()
        self.words = (f"word{number}" for number in itertools.count())
        (root / "disk/kept").mkdir(parents=True)

    def teardown(self):
        shutil.rmtree(self.root / "disk")
        for video in self.library.missing():
            self.library.remove(video.name)

    def _pick(self, which):
        return sorted(self.files)[which % len(self.files)]

    def _write(self, path, file):
        self.files[path] = file
        path.write_bytes(self.contents[file.film, file.length])

    @initialize()
    def start(self):
        for which, name in enumerate(("a.mp4", "b.mp4")):
            self.create(name)
            self.label_and_annotate(which)

    @precondition(lambda self: self.unused)
    @rule(name=PATHS)
    def create(self, name):
        self._write(self.root / "disk" / name, File(self.unused.pop()))

    @precondition(lambda self: self.files)
    @rule(which=WHICH, name=PATHS)
    def move(self, which, name):
        path = self._pick(which)
        self.files[path.rename(self.root / "disk" / name)] = self.files.pop(path)

    @precondition(lambda self: self.files)
    @rule(which=WHICH, name=PATHS)
    def copy(self, which, name):
        file = self.files[self._pick(which)]
        self.copied.add(file.film)
        self._write(self.root / "disk" / name, File(file.film, file.length))

    @precondition(lambda self: self.files)
    @rule(which=WHICH)
    def grow(self, which):
        file = self.files[path := self._pick(which)]
        file.length = LENGTHS - 1
        self._write(path, file)

    @precondition(lambda self: len(self.files) > 1)
    @rule(which=WHICH)
    def delete(self, which):
        del self.files[path := self._pick(which)]
        path.unlink()

    @rule(backwards=st.booleans())
    def add(self, backwards=False):
        for path, file in sorted(self.files.items(), reverse=backwards):
            self.library.add(path)
            if file.added_as and file.added_as[0] != path and file.added_as[1] != file.length:
                file.typed = set()  # it has both moved and changed, so nothing says that it is the same file
            file.added_as = path, file.length
        present = {Path(video.name): video for video in self.library.videos() if not video.file_missing}
        assert present.keys() == self.files.keys()
        for path, file in self.files.items():
            assert present[path].content_hash == hashlib.sha256(path.read_bytes()).hexdigest()
            if file.film not in self.copied:  # of identical files, any may be taken for the one that moved
                assert file.typed <= present[path].labels.keys()
                assert all((str(path), 0, 0.5) in self.library.find(word) for word in file.typed)

    @precondition(lambda self: self.files)
    @rule(which=WHICH)
    def label_and_annotate(self, which):
        self.add()
        path, word = self._pick(which), next(self.words)
        self.library.update(path, labels={word: "yes"})
        self.library.attach(path, word, [Annotation(0, 0.5, tags=word)])
        self.files[path].typed.add(word)
        self.film_of_word[word] = self.files[path].film

    @rule()
    def remove_missing(self):
        self.add()
        for video in self.library.missing():
            self.library.remove(video.name)
            self.film_of_word = {word: film for word, film in self.film_of_word.items() if word not in video.labels}
        assert [Path(video.name) for video in self.library.videos()] == sorted(self.files, key=str)

    @rule()
    def back_up(self):
        shutil.rmtree(self.root / "backup", ignore_errors=True)
        copy_library(str(self.root / "library"), str(self.root / "backup"))
        with clipmatch.open(self.root / "backup") as backup:
            for read in (clipmatch.Library.videos, clipmatch.Library.missing, clipmatch.Library.attachments):
                assert list(read(backup)) == list(read(self.library))

    @invariant()
    def nothing_typed_is_lost_or_on_other_footage(self):
        videos, replaced = list(self.library.videos()), clipmatch.Filter(replaced=True)
        assert all(video.file_missing != (Path(video.name) in self.files) for video in videos)
        videos += self.library.videos(replaced)
        film = {video.name: self.film_of_hash[video.content_hash] for video in videos}
        assert {(word, film[video.name]) for video in videos for word in video.labels} == set(self.film_of_word.items())
        attached = self.library.attachments() + self.library.attachments(replaced)
        assert {(each.name, film[each.video]) for each in attached if each.name in self.film_of_word} == set(
            self.film_of_word.items()
        )


@pytest.mark.slow
def test_the_library_agrees_with_a_model_of_its_folder(tmp_path):
    contents = {}
    for film in range(FILMS):
        frames = footage.shot(30 + film, 0.6 * LENGTHS, size=(160, 90))
        for length in range(LENGTHS):
            contents[film, length] = footage.write(tmp_path / "film.mp4", frames[: 15 * (length + 1)]).read_bytes()
    quick = settings(
        max_examples=int(os.environ.get("FOLDER_ROUNDS", 4)),
        stateful_step_count=15,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    with clipmatch.open(tmp_path / "library") as library:
        run_state_machine_as_test(lambda: Folder(library, tmp_path, contents), settings=quick)
