"""Follows one programme through a transport stream, and divides the file wherever its streams change.

Each part is then opened as a file of its own, since a demuxer knows only the streams that it found at its start.
"""

import os
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO, NamedTuple

from clipmatch.errors import InvalidInputError
from clipmatch.media.tables import ProgramMap, Table, TableReader, is_transport_stream
from clipmatch.media.window import Window

_MAX_SURVEY_BYTES = 8 * 2**20  # tables repeat twice a second or more, and this is a second of a full multiplex
_TAIL_BYTES = 2 * 2**20
_MAX_SCAN_AHEAD_BYTES = 16 * 2**20  # a read further ahead is FFmpeg's look at the end, for the file's length


class Part(NamedTuple):
    start: int
    program: ProgramMap | None  # None while the wanted programme is absent


class Multiplex:
    """The tables are read just ahead of the demuxer, so the disk is read once, and only as far as needed."""

    def __init__(self, file: BinaryIO, present: list[ProgramMap], wanted: int) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._wanted = wanted
        self._reader = TableReader(file)
        self._listed_together: set[int] = set()
        if wanted:
            first = next((each for each in present if each.number == wanted), None)
        else:
            first = next((each for each in present if each.picture), present[0])
        self._parts = [Part(0, first)]
        self._has_begun = first is None
        self.has_several = len(present) > 1 or first is None

    @classmethod
    def of(cls, file: BinaryIO, wanted: int) -> "Multiplex | None":
        """None for any other kind of file. `wanted` is a programme's number, or 0 for the first with a picture."""
        present = _survey(file) if is_transport_stream(file) else []
        return cls(file, present, wanted) if present else None

    def parts(self) -> Iterator[tuple[Window, ProgramMap]]:
        """Those in which the programme is present."""
        for index in count():
            self._scan(self._size, index - 1)
            if index == len(self._parts):
                break
            start, program = self._parts[index]
            if program:
                if not self._ends_with(program):  # FFmpeg would take the codecs at the end of the file for this part's
                    self._scan(self._size, index)
                yield _PartWindow(self._file, start, self, index), program
        if not any(part.program for part in self._parts):
            numbers = ", ".join(map(str, sorted(self._reader.programs)))
            raise InvalidInputError(f"it has no programme {self._wanted}, only {numbers}", "NO_SUCH_PROGRAM")

    def others(self) -> list[int]:
        """The programmes that were passed over, as far as the file has been read."""
        followed = {part.program.number for part in self._parts if part.program}
        numbers = set(self._reader.programs) if self._wanted else self._listed_together & set(self._reader.programs)
        return sorted(each for each in numbers - followed if _is_present(self._reader.programs[each], self._reader))

    def end_of(self, index: int, position: int) -> int:
        """Where a part ends, if that is before `position`."""
        if position < self._reader.position + _MAX_SCAN_AHEAD_BYTES:
            self._scan(position, index)
        return self._parts[index + 1].start if index + 1 < len(self._parts) else self._size

    def _scan(self, position: int, index: int) -> None:
        """Reads the tables up to a position, or until a part has ended."""
        while len(self._parts) <= index + 1 and self._reader.position < position and not self._reader.is_finished:
            for table in self._reader.read_block():
                self._follow(table)

    def _follow(self, table: Table) -> None:
        current, new = self._parts[-1].program, table.program
        if len(table.listed) > 1:
            self._listed_together.update(table.listed)
        if not self._has_begun:  # the first part begins with the file, before its table
            self._has_begun = new == current
        elif current and current.number in table.listed:
            if new and new.number == current.number and _needs_new_demuxer(current, new):
                self._parts.append(Part(table.offset, new))
        elif self._wanted:
            if current or (new and new.number == self._wanted):
                self._parts.append(Part(table.offset, None if current else new))
        elif new and (new.picture or len(table.listed) == 1):
            self._parts.append(Part(table.offset, new))

    def _ends_with(self, program: ProgramMap) -> bool:
        reader = TableReader(self._file, max(self._size - _TAIL_BYTES, 0))
        tables = []
        while not reader.is_finished:
            tables += reader.read_block()
        maps = {table.program for table in tables if table.program and table.program.number == program.number}
        return maps == {program} and all(program.number in table.listed for table in tables)


class _PartWindow(Window):
    _LOOKAHEAD_BYTES = 2**18  # more than FFmpeg reads at once

    def __init__(self, file: BinaryIO, start: int, multiplex: Multiplex, index: int) -> None:
        super().__init__(file, start)
        self._multiplex, self._index = multiplex, index

    def _end(self) -> int:
        return self._multiplex.end_of(self._index, self._position + self._LOOKAHEAD_BYTES)


def _survey(file: BinaryIO) -> list[ProgramMap]:
    """The programmes at the start of a file. A recording of one channel often lists its neighbours too."""
    reader = TableReader(file)
    listed: tuple[int, ...] = ()
    maps: dict[int, ProgramMap] = {}
    present: list[ProgramMap] = []
    while reader.position < _MAX_SURVEY_BYTES and not reader.is_finished and not 0 < len(listed) == len(present):
        for table in reader.read_block():
            if table.program:
                listed = listed or table.listed
                maps.setdefault(table.program.number, table.program)
        present = [maps[number] for number in listed if number in maps and _is_present(maps[number], reader)]
    return present


def _is_present(program: ProgramMap, reader: TableReader) -> bool:
    leading = program.picture or program.sound
    return bool(leading and leading.pid in reader.carried)


def _needs_new_demuxer(old: ProgramMap, new: ProgramMap) -> bool:
    """Subtitles and further sound tracks come and go, and the picture is not interrupted for them."""
    pairs = (old.picture, new.picture), (old.sound, new.sound)
    return any(before not in new.streams if before else after for before, after in pairs if after)
