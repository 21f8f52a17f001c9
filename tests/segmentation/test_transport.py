"""Transport streams as broadcasters send them: with several programmes, and with streams that change midway."""

import av
import numpy as np
import pytest

from clipmatch.errors import InvalidInputError
from clipmatch.media.tables import TableReader
from clipmatch.v1.segmentation_pb2 import SegmentOptions
from clipmatch_services.segmentation.fingerprint import fingerprint_file
from clipmatch_services.segmentation.limits import LIMITS
from clipmatch_services.segmentation.workers.spool import open_file
from tests import footage
from tests.segmentation.reading import Reading, read

OTHER_PIDS = {"mpegts_start_pid": "768"}
OTHER_PROGRAM = {"mpegts_start_pid": "1024", "mpegts_pmt_start_pid": "4100", "mpegts_service_id": "7"}


def recording(folder, seed, *, start=10, seconds=2, muxer=None, sound_codec="mp2", **options):
    """The bytes of one shot with its own tune, on a clock that begins at `start`."""
    frames = footage.shot(seed, seconds, size=(160, 90))
    sound = footage.tune(seed, seconds) if sound_codec else None
    media = {"sound": sound, "sound_codec": sound_codec, "times": start + np.arange(len(frames)) / footage.RATE}
    return footage.write(folder / "part.ts", frames, container_options=muxer, **media, **options).read_bytes()


def saved(folder, data):
    (folder / "file.ts").write_bytes(data)
    return folder / "file.ts"


def packets(data):
    return [data[at : at + 188] for at in range(0, len(data), 188)]


def pid(packet):
    return int.from_bytes(packet[1:3]) & 0x1FFF


def crc(data):
    value = 0xFFFFFFFF
    for byte in data:
        value ^= byte << 24
        for _ in range(8):
            value = (value << 1) ^ (0x104C11DB7 if value >> 31 else 0)
    return value.to_bytes(4)


def multiplex(folder):
    """Programmes 1 and 7, packet by packet, under one table that lists both."""
    table = bytes.fromhex("00b011 0001 c1 00 00 0001f000 0007f004")
    first, second = packets(recording(folder, 1)), packets(recording(folder, 2, muxer=OTHER_PROGRAM))
    first = [each if pid(each) else (each[:5] + table + crc(table)).ljust(188, b"\xff") for each in first]
    second = [each for each in second if pid(each) > 32]
    placed = [(number / len(each), packet) for each in (first, second) for number, packet in enumerate(each)]
    return saved(folder, b"".join(packet for _, packet in sorted(placed, key=lambda pair: pair[0])))


def assert_same_sound(heard, expected):
    assert np.median(np.abs(heard[5:45] - expected[5:45])) <= 1.5


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return {seed: read(saved(folder, recording(folder, seed))) for seed in (1, 2)}


@pytest.mark.parametrize(
    "change",
    [
        {"muxer": OTHER_PIDS},
        {"muxer": OTHER_PROGRAM},
        {"codec": "mpeg2video"},
        {"sound_codec": "ac3"},
        {"muxer": OTHER_PIDS, "start": 5000},
    ],
    ids=["pids", "programme", "picture codec", "sound codec", "pids and clock"],
)
@pytest.mark.parametrize("cores", [1, 2])
def test_all_of_a_stream_that_changes_and_changes_back_is_read(tmp_path, alone, change, cores):
    middle = recording(tmp_path, 2, **{"start": 12} | change)
    path = saved(tmp_path, recording(tmp_path, 1) + middle + recording(tmp_path, 1, start=14))
    with open_file(path) as file:
        reading = Reading(list(fingerprint_file(file, SegmentOptions(), LIMITS, cores)))
    assert (reading.summary.frames, reading.cuts, reading.left_out) == (150, [2, 4], [])
    assert not reading.summary.damaged
    assert np.abs(reading.motion[50:100] - alone[2].motion).mean() < 2
    assert_same_sound(reading.sound[50:], alone[2].sound)
    assert_same_sound(reading.sound[100:], alone[1].sound)


def test_a_change_is_found_after_a_torn_packet_and_in_m2ts(tmp_path):
    torn = recording(tmp_path, 1) + b"G\x01\x00\x10torn" + recording(tmp_path, 2, start=12, muxer=OTHER_PIDS)
    assert read(saved(tmp_path, torn)).summary.duration == 4
    m2ts = {"mpegts_m2ts_mode": "1"}
    parts = recording(tmp_path, 1, muxer=m2ts), recording(tmp_path, 2, start=12, muxer=m2ts, codec="mpeg2video")
    assert read(saved(tmp_path, b"".join(parts))).summary.frames == 100


def test_a_table_that_spans_packets_is_read(tmp_path):
    with av.open(tmp_path / "many.ts", "w") as container:
        streams = [container.add_stream("mp2", 48000, layout="mono") for _ in range(50)]
        for stream in streams:
            container.mux(footage._encode_sound(stream, footage.tune(1, 0.1), 0))
    with open_file(tmp_path / "many.ts") as file:
        (program,) = [table.program for table in TableReader(file).read_block() if table.program]
    assert len(program.streams) == 50
    assert read(tmp_path / "many.ts").left_out == ["sound: only one of its 50 sound tracks was read"]


def test_packets_that_no_table_announces_are_reported(tmp_path):
    unannounced = [
        each for each in packets(recording(tmp_path, 2, seconds=4, muxer=OTHER_PIDS)) if 768 <= pid(each) < 770
    ]
    (note,) = read(saved(tmp_path, recording(tmp_path, 1) + b"".join(unannounced))).left_out
    assert note.startswith("data: ")
    assert note.endswith("bytes after 0:00:02.000 could not be read")


def test_minutes_without_a_picture_are_not_taken_for_a_splice(tmp_path):
    frames, times = footage.shot(1, 2, size=(32, 32)), np.r_[0:25, 8000:8025] / footage.RATE
    path = footage.write(tmp_path / "a.ts", frames, times=times, sound=footage.tune(1, 20), sound_codec="mp2")
    assert read(path).left_out == ["data: 319 s without a picture were left out, so the times after them are early"]


def test_a_change_between_two_keyframes_loses_no_frame_in_silence(tmp_path):
    encoding = {"seconds": 4, "codec_options": {"bf": "0", "sc_threshold": "0"}}
    before, after = (packets(recording(tmp_path, 1, sound_codec=codec, **encoding)) for codec in ("mp2", "ac3"))
    ends = [
        [n for n, packet in enumerate(each) if pid(packet) == 256 and packet[1] & 0x40][35] for each in (before, after)
    ]
    reading = read(saved(tmp_path, b"".join(before[: ends[0]] + after[ends[1] :])))
    lost = sum(each.end - each.start for each in reading.summary.damaged)
    assert reading.summary.duration == 4
    assert lost < 1
    assert reading.summary.frames + lost * footage.RATE >= 100


def test_sound_that_begins_midway_is_reported(tmp_path):
    reading = read(saved(tmp_path, recording(tmp_path, 1, sound_codec=None) + recording(tmp_path, 2, start=12)))
    assert reading.summary.frames == 100
    assert reading.left_out == ["sound: its sound was left out, since it begins only midway"]


def test_one_programme_is_read_with_its_own_sound_and_the_others_are_named(tmp_path, alone):
    path = multiplex(tmp_path)
    first, second = read(path, hash_content=True), read(path, hash_content=True, program=7)
    assert first.left_out == ["program: only programme 1 was read, and not 7; choose another with --program"]
    assert (first.header.program, second.header.program, second.left_out) == (1, 7, [])
    assert first.header.content_hash != second.header.content_hash
    for reading, expected in (first, alone[1]), (second, alone[2]):
        assert np.abs(reading.motion - expected.motion).mean() < 1
        assert_same_sound(reading.sound, expected.sound)
    with pytest.raises(InvalidInputError, match="no programme 3, only 1, 7"):
        read(path, program=3)


def test_a_programme_never_borrows_the_sound_of_another(tmp_path):
    path = multiplex(tmp_path)
    mute = next(each for each in packets(recording(tmp_path, 1, sound_codec=None)) if pid(each) == 4096)
    kept = [mute if pid(each) == 4096 else each for each in packets(path.read_bytes()) if pid(each) != 257]
    assert not read(saved(tmp_path, b"".join(kept))).header.has_sound


def test_programmes_that_are_listed_but_were_not_recorded_are_no_news(tmp_path, alone):
    kept = [each for each in packets(multiplex(tmp_path).read_bytes()) if pid(each) not in (256, 257)]
    reading = read(saved(tmp_path, b"".join(kept)))
    assert (reading.left_out, reading.header.program) == ([], 0)
    assert np.abs(reading.motion - alone[2].motion).mean() < 2


@pytest.mark.parametrize("earlier", [0, 1], ids=["at the start", "after a splice"])
def test_sound_that_precedes_the_first_frame_stays_in_step(tmp_path, earlier):
    keyframes = {"g": "50", "sc_threshold": "0"}
    path = saved(tmp_path, recording(tmp_path, 3, seconds=4, codec_options=keyframes))
    whole = read(path)
    with av.open(path) as container:
        keyframe = [each.pos for each in container.demux(video=0) if each.is_keyframe][1] // 188
    late = [each for number, each in enumerate(packets(path.read_bytes())) if number >= keyframe or pid(each) != 256]
    capture = read(saved(tmp_path, recording(tmp_path, 1, start=900) * earlier + b"".join(late)))
    assert capture.summary.frames == 50 + 50 * earlier
    assert_same_sound(capture.sound[50 * earlier :], whole.sound[50:])


def test_sound_stays_in_step_when_its_sample_rate_changes(tmp_path, monkeypatch):
    options = {"sound_codec": "aac", "muxer": {"max_delay": "700000"}}  # several frames share a timestamp
    first = recording(tmp_path, 1, **options)
    monkeypatch.setattr(footage, "SAMPLE_RATE", 24000)
    second = recording(tmp_path, 2, start=12, **options)
    assert_same_sound(read(saved(tmp_path, first + second)).sound[50:], read(saved(tmp_path, second)).sound)
