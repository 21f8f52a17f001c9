"""Reads the tables that say which packets of an MPEG transport stream belong to which programme (ISO/IEC 13818-1).

PyAV shows neither the programmes nor the streams that appear after a file is opened, so the tables are read here.
"""

import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_PACKET_BYTES = 188
_PACKET_SPACINGS = (188, 192, 204)  # M2TS adds a timestamp to each packet, and some tuners add parity
_SYNC = re.compile(b"G(?:%s)" % b"|".join(b"((?:.{%d}G){4})" % (size - 1) for size in _PACKET_SPACINGS), re.DOTALL)
_SYNC_BYTES = 5 * max(_PACKET_SPACINGS)
_MAX_LEADING_JUNK = 64 * 1024
_BLOCK_BYTES = 256 * 1024
_PAT_PID, _PAT, _PMT = 0, 0, 2
_PID_BITS = bytes(byte & 0x1F for byte in range(256))
_MIRRORED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

_PICTURE_TYPES = frozenset({0x01, 0x02, 0x10, 0x1B, 0x21, 0x24, 0x33, 0x42, 0xD1, 0xD2, 0xD4, 0xEA})
_SOUND_TYPES = frozenset({0x03, 0x04, 0x0F, 0x11, 0x1C, 0x80, 0x81, 0x82, 0x83, 0x84, 0x85, 0x87})
_PRIVATE_TYPE = 0x06  # a descriptor names the codec
_SOUND_DESCRIPTORS = frozenset({0x05, 0x6A, 0x7A, 0x7B, 0x7C})  # registered (such as Opus), AC-3, E-AC-3, DTS, AAC


class ElementaryStream(NamedTuple):
    pid: int
    type: int
    sound_descriptors: frozenset[int]


class ProgramMap(NamedTuple):
    number: int
    streams: tuple[ElementaryStream, ...]

    @property
    def picture(self) -> ElementaryStream | None:
        return next((each for each in self.streams if each.type in _PICTURE_TYPES), None)

    @property
    def sound(self) -> ElementaryStream | None:
        return next((each for each in self.streams if each.type in _SOUND_TYPES or each.sound_descriptors), None)


class Table(NamedTuple):
    """A table that is new, or differs from the last of its kind."""

    offset: int  # where it takes effect
    listed: tuple[int, ...]  # the numbers of the programmes, by the latest program association table (PAT)
    program: ProgramMap | None  # None if the table is that PAT


def is_transport_stream(file: BinaryIO) -> bool:
    file.seek(0)
    return bool(_SYNC.search(file.read(_MAX_LEADING_JUNK)))


class TableReader:
    """Goes through a file a block at a time. Only the tables' own packets are handled in Python."""

    def __init__(self, file: BinaryIO, start: int = 0) -> None:
        self.position = start
        self.is_finished = False
        self.programs: dict[int, ProgramMap] = {}  # the latest map of each
        self.carried: set[int] = set()  # the PIDs in any map, once their packets have been seen unscrambled
        self._awaited: set[int] = set()
        self._file = file
        self._map_pids: dict[int, int] = {}  # by programme
        self._table_pids = _any_of([_PAT_PID])
        self._pat_offset = 0
        self._unfinished: dict[int, tuple[int, bytes]] = {}  # by PID: the offset and bytes of a long table
        self._latest: dict[tuple[int, bytes], bytes] = {}
        self._repeated: dict[int, tuple[int, int, bytes]] = {}  # by PID: the last packet, if it held whole tables

    def read_block(self) -> list[Table]:
        self._file.seek(self.position)
        block, start = self._file.read(_BLOCK_BYTES), self.position
        tables: list[Table] = []
        at = 0
        while sync := _SYNC.search(block, at):
            spacing = _PACKET_SPACINGS[(sync.lastindex or 1) - 1]
            marks = block[sync.start() : len(block) - _PACKET_BYTES + 1 : spacing]
            at = sync.start() + spacing * (len(marks) - len(marks.lstrip(b"G")))
            tables += self._read_packets(block, range(sync.start(), at, spacing), start)
        self.is_finished = len(block) < _BLOCK_BYTES
        self.position += len(block) if self.is_finished else max(at, len(block) - _SYNC_BYTES)
        return tables

    def _read_packets(self, block: bytes, offsets: range, start: int) -> Iterator[Table]:
        # With each packet's PID as one character, finding the few that matter is a search in a string.
        codes = bytearray(2 * len(offsets))
        codes[0::2] = block[offsets.start + 1 : offsets.stop : offsets.step].translate(_PID_BITS)
        codes[1::2] = block[offsets.start + 2 : offsets.stop : offsets.step]
        pids, index = codes.decode("utf-16-be"), -1
        while found := self._table_pids.search(pids, index + 1):
            index = found.start()
            packet = block[offsets[index] : offsets[index] + _PACKET_BYTES]
            pid, offset = ord(pids[index]), start + offsets[index]
            if self._repeated.get(pid) == (content := (packet[1], packet[3] >> 4, packet[4:])):  # as nearly all are
                self._pat_offset = offset if pid == _PAT_PID else self._pat_offset
                continue
            is_alone = pid not in self._unfinished
            self._repeated.pop(pid, None)
            for begun, section in self._sections(pid, packet, offset):
                yield from self._read_section(pid, section, begun)
            if is_alone and pid not in self._unfinished:
                self._repeated[pid] = content
        for pid in self._awaited - self.carried:
            if (index := pids.find(chr(pid))) >= 0 and not block[offsets[index] + 3] >> 6:
                self.carried.add(pid)

    def _sections(self, pid: int, packet: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
        """A table's section may span several packets, and a packet may hold several sections."""
        payload = packet[5 + packet[4] :] if packet[3] & 0x20 else packet[4:]
        if not (payload and packet[3] & 0x10):
            return
        begins_section = packet[1] & 0x40
        pieces = []
        if unfinished := self._unfinished.pop(pid, None):
            pieces.append((unfinished[0], unfinished[1] + (payload[1 : 1 + payload[0]] if begins_section else payload)))
        if begins_section:
            pieces.append((offset, payload[1 + payload[0] :]))
        for begun, data in pieces:
            while data and data[0] != 0xFF:
                size = 3 + (int.from_bytes(data[1:3]) & 0xFFF)
                if len(data) < size:
                    self._unfinished[pid] = begun, data
                    break
                yield begun, data[:size]
                data = data[size:]

    def _read_section(self, pid: int, section: bytes, offset: int) -> Iterator[Table]:
        if pid == _PAT_PID:
            self._pat_offset = offset
        key = pid, section[3:5] if pid != _PAT_PID else b""
        if self._latest.get(key) == section or not _is_valid(section):
            return
        body, number = section[8:-4], int.from_bytes(section[3:5])
        if pid == _PAT_PID and section[0] == _PAT:
            entries = ((int.from_bytes(body[at : at + 2]), _pid(body, at + 2)) for at in range(0, len(body) - 3, 4))
            self._map_pids = {number: map_pid for number, map_pid in entries if number}  # 0 is the network's table
            self._table_pids = _any_of([_PAT_PID, *self._map_pids.values()])
            self._latest, self._repeated = {key: section}, {}
            yield Table(offset, tuple(self._map_pids), None)
        elif section[0] == _PMT and self._map_pids.get(number) == pid:
            self._latest[key] = section
            self.programs[number] = ProgramMap(number, tuple(_streams(body)))
            self._awaited.update(stream.pid for stream in self.programs[number].streams)
            # A decoder that starts here needs the PAT, which mostly comes just before.
            follows_pat = 0 < offset - self._pat_offset <= _SYNC_BYTES
            yield Table(self._pat_offset if follows_pat else offset, tuple(self._map_pids), self.programs[number])


def _any_of(pids: list[int]) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(chr(pid)) for pid in pids))


def _is_valid(section: bytes) -> bool:
    """Whether it is in force and whole. Its CRC-32 is zlib's, with the bits of each byte in the other order."""
    return len(section) >= 12 and bool(section[5] & 1) and zlib.crc32(section.translate(_MIRRORED_BITS)) == 0xFFFFFFFF


def _streams(body: bytes) -> Iterator[ElementaryStream]:
    at = 4 + (int.from_bytes(body[2:4]) & 0xFFF)
    while at + 5 <= len(body):
        end = at + 5 + (int.from_bytes(body[at + 3 : at + 5]) & 0xFFF)
        tags = _descriptor_tags(body[at + 5 : end]) if body[at] == _PRIVATE_TYPE else ()
        yield ElementaryStream(_pid(body, at + 1), body[at], _SOUND_DESCRIPTORS.intersection(tags))
        at = end


def _descriptor_tags(data: bytes) -> Iterator[int]:
    while len(data) >= 2:
        yield data[0]
        data = data[2 + data[1] :]


def _pid(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 2]) & 0x1FFF
