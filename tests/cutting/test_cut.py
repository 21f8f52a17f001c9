"""A clip holds exactly the frames that were asked for, and their sound, whatever the source's format."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from clipmatch.cutting import cut, save_pieces
from clipmatch.cutting.files import Piece
from clipmatch.errors import InvalidInputError
from tests import footage

BITS, FRAMES = 10, 400
UNEVEN = np.cumsum([0, *np.resize([1, 1, 2, 1, 3], FRAMES - 1)]) / 25
MPEG2 = {"codec": "mpeg2video", "codec_options": {"bf": "2", "g": "15", "b": "1M"}}
NULL_PACKET = b"\x47\x1f\xff\x10" + bytes(184)
FORMATS = {
    "plain.mp4": {},
    "late.mp4": {"times": 10 + np.arange(FRAMES) / 25},
    "open-gop.ts": {"times": 3600 + np.arange(FRAMES) / 25, "codec_options": {"x264-params": "open-gop=1"}},
    "wrapping.ts": {"times": 95_440 + np.arange(FRAMES) / 25, **MPEG2, "sound_codec": "mp2"},
    "ntsc.ts": {"rate": Fraction(30_000, 1001)},
    "long-gop.mxf": {**MPEG2, "sound_codec": "pcm_s16le"},
    "prores.mov": {"codec": "prores", "pixels": "yuv422p10le", "sound_codec": "pcm_s16le"},
    "uneven.mkv": {"times": UNEVEN, "sound_codec": "flac"},
    "old.avi": {"codec": "mpeg4", "codec_options": {"bf": "2", "b": "1M"}, "sound": None},
    "raw.h264": {"sound": None},
}


def numbered(first=0, count=FRAMES):
    """Frames that show their own numbers, as stripes."""
    bits = (np.arange(first, first + count)[:, None] >> np.arange(BITS)) & 1
    return np.broadcast_to(np.repeat(bits * 255, 16, axis=1).astype(np.uint8)[:, None, :, None], (count, 32, 160, 3))


def frames_of(path):
    """The number and the time of each frame."""
    with av.open(path) as container:
        stripes = [
            (frame.to_ndarray(format="gray")[16, 8::16] > 127, frame.time) for frame in container.decode(video=0)
        ]
    return [int(bits @ (1 << np.arange(BITS))) for bits, _ in stripes], [time for _, time in stripes]


def sound_of(path):
    with av.open(path) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


def lag(heard, whole, start):
    """Seconds by which a clip's sound is out of place in the whole."""
    first, reach = round(start * footage.SAMPLE_RATE), 2400
    around = np.pad(whole, reach)[first : first + 9600 + 2 * reach]
    return (np.correlate(around, heard[:9600]).argmax() - reach) / footage.SAMPLE_RATE


@pytest.fixture(scope="module")
def noise():
    return np.convolve(np.random.default_rng(1).normal(0, 0.3, 26 * footage.SAMPLE_RATE), np.ones(8) / 8, "same")


@pytest.mark.parametrize("name", FORMATS)
def test_a_clip_has_exactly_the_frames_and_the_sound_of_its_range(name, noise, tmp_path):
    options = FORMATS[name]
    times = np.asarray(options.get("times", np.arange(FRAMES + 0.0) / float(options.get("rate", 25))))
    times = np.append(times, 2 * times[-1] - times[-2]) - times[0]
    sound = noise[: round(times[-1] * footage.SAMPLE_RATE)]
    source = footage.write(tmp_path / name, numbered(), **{"sound": sound, **options})
    for first, stop, duration in [
        (0, 7, None),
        (43, 58, None),
        (343, 366, None),
        (344, 367, times[-1]),
        (391, 400, None),
    ]:
        start, end = round(times[first], 3), round(times[stop], 3)
        written = save_pieces([Piece(source, start, end, duration)], tmp_path / "clip.mp4")
        numbers, shown_at = frames_of(tmp_path / "clip.mp4")
        assert numbers == list(range(first, stop))
        assert shown_at == pytest.approx(times[first:stop] - times[first], abs=0.001)
        assert (written.frames, written.start) == (stop - first, pytest.approx(start, abs=0.001))
        if written.has_sound:
            heard = sound_of(tmp_path / "clip.mp4")
            assert len(heard) / footage.SAMPLE_RATE == pytest.approx(written.end - written.start, abs=0.025)
            assert abs(lag(heard, sound, times[first])) < 0.002
    assert written.has_sound == ("sound" not in options)


@pytest.mark.parametrize("second_clock", [0, 9000])
def test_times_run_on_across_a_splice(second_clock, tmp_path):
    parts = [
        footage.write(tmp_path / f"{first}.ts", numbered(first, 200), times=clock + np.arange(200) / 25)
        for first, clock in [(0, 100), (200, second_clock)]
    ]
    joined = io.BytesIO(b"".join(part.read_bytes() for part in parts))
    index = {}
    for first, stop in [(190, 215), (370, 380), (380, 390), (195, 205)]:
        save_pieces([Piece(joined, first / 25, stop / 25, duration=16, seek_index=index)], tmp_path / "clip.mp4")
        assert frames_of(tmp_path / "clip.mp4")[0] == list(range(first, stop))

    # With the index, what lies between the file's beginning and the range is not read.
    spoilt = bytearray(joined.getvalue())
    lost = slice(index[4].position, index[11].position)
    spoilt[lost] = NULL_PACKET * (len(spoilt[lost]) // len(NULL_PACKET))
    save_pieces([Piece(io.BytesIO(spoilt), 15, 15.2, seek_index=index)], tmp_path / "clip.mp4")
    assert frames_of(tmp_path / "clip.mp4")[0] == list(range(375, 380))


def test_a_clip_runs_on_where_the_pids_and_the_codec_change(tmp_path):
    first = footage.write(tmp_path / "a.ts", numbered(0, 100))
    other = {"mpegts_start_pid": "768", "mpegts_service_id": "7"}
    second = footage.write(tmp_path / "b.ts", numbered(100, 200), container_options=other, **MPEG2)
    joined = io.BytesIO(first.read_bytes() + second.read_bytes())
    index = {}
    for first, stop in [(90, 115), (270, 280), (280, 290)]:
        save_pieces([Piece(joined, first / 25, stop / 25, duration=12, seek_index=index)], tmp_path / "clip.mp4")
        assert frames_of(tmp_path / "clip.mp4")[0] == list(range(first, stop))


def test_a_frame_that_stays_for_long_is_held_from_the_start(tmp_path):
    slides = footage.write(tmp_path / "slides.mkv", numbered(0, 4), times=[0, 10, 20, 30])
    written = cut(slides, tmp_path / "clip.mp4", start=12, end=23)
    assert frames_of(tmp_path / "clip.mp4") == ([1, 2], [0, 8])
    assert (written.start, written.end) == (12, 23)


def test_a_sound_is_cut_to_the_sample(noise, tmp_path):
    source = footage.write(tmp_path / "talk.flac", sound=noise, sound_codec="flac")
    written = cut(source, tmp_path / "clip.mp4", start=20.013, end=21.5)
    assert (written.start, written.end, written.frames) == (20.013, 21.5, 0)
    assert lag(sound_of(tmp_path / "clip.mp4"), noise, 20.013) == 0


def test_a_turned_anamorphic_picture_is_written_as_it_is_shown(tmp_path):
    def prepare(_, video):
        video.codec_context.sample_aspect_ratio = Fraction(2)
        video.set_display_rotation(90)

    frames = footage.shot(1, 0.2)
    cut(footage.write(tmp_path / "phone.mp4", frames, prepare=prepare), tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as container:
        frame = next(container.decode(video=0))
    assert (frame.width, frame.height, frame.rotation) == (180, 640, 0)
    assert np.abs(frame.to_ndarray(format="rgb24")[::2] - np.rot90(frames[0]).astype(int)).mean() < 8


def test_a_failure_names_its_cause_and_loses_nothing(tmp_path):
    source, old = footage.write(tmp_path / "a.mp4", numbered(0, 25)), tmp_path / "old.mp4"
    old.write_bytes(b"old")
    (tmp_path / "link.mp4").symlink_to(source)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    for file, output, start, cause in [
        (source, old, 5, "it ends at 0:00:01.000"),
        (source, tmp_path / "link.mp4", 0, "is the video that is being cut"),
        (source, tmp_path / "clip.mov", 0, "end its name with .mp4"),
        (source, tmp_path / "no" / "clip.mp4", 0, "Cannot write"),
        (tmp_path / "list.mp4", old, 0, "not a video"),
        (tmp_path / "absent.mp4", old, 0, "No such file"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            cut(file, output, start=start)
    assert old.read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "link.mp4", "list.mp4", "old.mp4"]
