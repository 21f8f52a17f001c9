"""`said:` and `written:`: how many of the true words are found, and what recognising them costs."""

import json
from pathlib import Path

from benchmarks.describe.common import described
from clipmatch.concepts.words import quoted, words
from clipmatch.records import Filter

_SUNG = "lets-go-fishin.ogg"
_COSTED = [
    ("speech", "commentary", ["kinds/news.mp4", "kinds/cricket.mp4"]),
    ("text", "talk", ["films/interviews.mp4", "kinds/news.mp4"]),
    ("text", "page", ["kinds/screencast.mp4"]),  # the worst case: a screen full of text that keeps changing
]


def speech(footage: Path, work: Path) -> None:
    transcripts = dict(line.split("\t") for line in (footage / "speech/transcripts.tsv").read_text().splitlines())
    music = sorted((footage / "music").iterdir())
    with described(
        [*(footage / "speech" / name for name in transcripts), *music], work / "speech", "speech"
    ) as library:
        spoken = [(name, word) for name, text in transcripts.items() for word in words(text)]
        missed = [word for name, word in spoken if not library.find(f"said:{quoted(word)}", where=Filter(name))]
        print(f"{len(spoken) - len(missed)} of {len(spoken)} spoken words found; missed: {' '.join(missed)}")
        for piece in music:
            heard = sum(concept.ranges for concept in library.concepts(source="said", where=Filter(piece.name)))
            print(f"{piece.name} ({'sung' if piece.name == _SUNG else 'instrumental'}): {heard} words")


def sponsors(footage: Path, work: Path) -> None:
    """A sponsor counts if its name, typed as it is listed, is found within a second of one of its cards."""
    cards = json.loads((footage / "break.json").read_text())["sponsor_cards_at"]
    for way, has_file in (("file", True), ("keyframes", False)):
        with described([footage / "break.mp4"], work / f"break-{way}", "text", has_file) as library:
            missed = [
                name
                for name, times in cards.items()
                if not any(
                    start - 1 <= time <= end + 1
                    for _, start, end in library.find(f'written:"{name}"')
                    for time in times
                )
            ]
        print(f"from the {way}: {len(cards) - len(missed)} of {len(cards)} sponsors; missed: {', '.join(missed)}")


def costs(footage: Path, work: Path) -> None:
    for source, name, files in _COSTED:
        with described([footage / file for file in files], work / name, source):
            pass
