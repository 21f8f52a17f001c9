"""The files that were dropped on the page. Those that came together are one drop."""

import shutil
import tempfile
import threading
from pathlib import Path
from typing import IO

from cachetools import LRUCache

from clipmatch.errors import ExhaustedError, NotFoundError
from clipmatch.web.questions import Clip

MAX_DROPS = 8


class _Recent(LRUCache[str, list[Clip]]):
    def popitem(self) -> tuple[str, list[Clip]]:
        key, clips = super().popitem()
        for clip in clips:
            Path(str(clip.query)).unlink(missing_ok=True)
        return key, clips


class Drops:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._recent = _Recent(MAX_DROPS)
        self._lock = threading.Lock()

    def add(self, drop: str, name: str, content: IO[bytes]) -> None:
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            try:
                shutil.copyfileobj(content, file)
                file.flush()
            except BaseException as error:
                Path(file.name).unlink()
                if isinstance(error, OSError):
                    raise ExhaustedError(f"{name}: {error.strerror} in {self._folder.parent}.") from None
                raise
        with self._lock:
            clips = self._recent.setdefault(drop, [])
            clips.append(Clip(name, file.name, address=(("drop", drop), ("item", str(len(clips))))))

    def clips(self, drop: str, item: int | None = None) -> list[Clip]:
        """All the clips of a drop, or one."""
        with self._lock:
            clips = list(self._recent.get(drop, ()))
        if not (chosen := clips if item is None else clips[item : item + 1]):
            raise NotFoundError(f"Only the last {MAX_DROPS} drops are kept. Drop the clip again.")
        return chosen
