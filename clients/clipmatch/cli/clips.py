"""`--save-clips`: each result of a command as an MP4 file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

import clipmatch
from clipmatch import cutting
from clipmatch.cli.batch import Batch
from clipmatch.cli.output import complain
from clipmatch.cutting.files import piece_of
from clipmatch.records import Video
from clipmatch.render.answers import Answer

Parts = Sequence[tuple[Video, float, float]]


@dataclass(frozen=True)
class Clips:
    save_clips: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Also write each result as an MP4 in this folder.", rich_help_panel="Hand over"
        ),
    ] = None

    def __post_init__(self) -> None:
        """Refuses what it can before the work, not after."""
        if not self.save_clips:
            return
        cutting.check_installed()
        nearest = next(path for path in (self.save_clips, *self.save_clips.parents) if os.path.lexists(path))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise typer.BadParameter(f"clips cannot be written to {self.save_clips}: {nearest} is no writable folder")

    def save(self, library: "clipmatch.Library", batch: Batch, answers: Iterable[Answer]) -> None:
        """No file is ever replaced: a name that is taken gets a number."""
        if not (folder := self.save_clips):
            return
        from clipmatch.cutting.results import clip_name, ranges_of

        planned: dict[str, Parts] = {}
        for query, result in ((answer.name, result) for answer in answers for result in answer.results):
            with batch.guard(result.video):
                name = clip_name(result.video, result.start, result.end, query)
                path = next(path for path in _variants(folder / name) if not (path in planned or os.path.lexists(path)))
                planned[path] = list(ranges_of(library, result))
        folder.mkdir(parents=True, exist_ok=True)
        saved: list[str] = []
        batch.as_done(
            list(planned),
            lambda path, _: cutting.save_pieces([piece_of(*part) for part in planned[path]], Path(path)),
            lambda path, _: saved.append(path),
        )
        complain(f"saved {len(saved)} {'clip' if len(saved) == 1 else 'clips'} in {folder}.")


def _variants(path: Path) -> Iterator[str]:
    yield str(path)
    for number in count(2):
        yield str(path.with_stem(f"{path.stem}_{number}"))
