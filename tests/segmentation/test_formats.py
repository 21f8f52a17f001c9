"""The same footage gives the same fingerprint, however it is stored."""

import hashlib
import shutil
import wave

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition

from clipmatch.v1 import media_pb2
from tests import footage
from tests.segmentation.reading import read


@pytest.fixture(scope="module")
def large():
    return footage.shot(1, 0.4, size=(1920, 1080))


@pytest.fixture(scope="module")
def plain(large, tmp_path_factory):
    return read(footage.write(tmp_path_factory.mktemp("plain") / "plain.mp4", resized(large, (640, 360))))


def resized(frames, size):
    return [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]


def assert_alike(reading, expected):
    assert np.abs(reading.motion - expected.motion).mean() < 1.5
    picture = cv2.resize(reading.first_picture, expected.first_picture.shape[1::-1])
    assert cv2.absdiff(picture, expected.first_picture).mean() < 8


@pytest.mark.parametrize(
    ("name", "size", "codec", "pixels"),
    [
        ("hd.mp4", (1920, 1080), "libx264", "yuv420p"),
        ("hd.ts", (1280, 720), "mpeg2video", "yuv420p"),
        ("small.3gp", (176, 144), "mpeg4", "yuv420p"),
        ("odd.webm", (321, 181), "libvpx-vp9", "yuv420p"),
        ("deep.mp4", (640, 360), "libx264", "yuv420p10le"),
        ("full-range.avi", (640, 360), "mjpeg", "yuvj422p"),
        ("prores.mov", (640, 360), "prores", "yuv422p10le"),
        ("rgb.mov", (640, 360), "png", "rgb24"),
        ("packed.avi", (640, 360), "rawvideo", "uyvy422"),
        ("bottom-up.avi", (640, 360), "huffyuv", "rgb24"),
    ],
)
def test_size_depth_range_and_codec_do_not_matter(large, plain, tmp_path, name, size, codec, pixels):
    options = {} if codec == "libx264" else {"b": "8M"}
    path = footage.write(tmp_path / name, resized(large, size), codec=codec, pixels=pixels, codec_options=options)
    reading = read(path)
    assert (reading.header.width, reading.header.height, reading.summary.frames) == (*size, 10)
    assert_alike(reading, plain)
    assert reading.left_out == []


@pytest.mark.parametrize(
    ("codec", "pixels", "flags"),
    [("prores", "yuv422p10le", "frag_keyframe"), ("libx264", "yuv420p", "frag_every_frame")],
)
def test_a_file_whose_first_fragment_has_one_frame_is_a_video(frames, tmp_path, codec, pixels, flags):
    media = {"sound": footage.tune(1, 0.4), "sound_codec": "pcm_s16le", "container_options": {"movflags": flags}}
    encoding = {"bf": "0"} if codec == "libx264" else {}
    path = footage.write(tmp_path / "a.mov", frames[:10], codec=codec, pixels=pixels, codec_options=encoding, **media)
    with av.open(path) as container:
        assert container.streams.video[0].frames == 1
    reading = read(path)
    assert (reading.header.kind, reading.summary.frames) == (media_pb2.MEDIA_KIND_VIDEO, 10)


def test_keyframes_keep_the_colours(large, plain):
    assert plain.first_picture.shape == (144, 256, 3)
    assert cv2.absdiff(plain.first_picture, resized(large, (256, 144))[5]).mean() < 7


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_and_reflection_are_applied(large, plain, tmp_path, turns, mirrored):
    shown = np.array(resized(large, (640, 360)))
    stored = np.rot90(shown[:, :, ::-1] if mirrored else shown, -turns, axes=(1, 2))

    def turn(_, video):
        video.set_display_rotation(90 * turns, hflip=mirrored)

    reading = read(footage.write(tmp_path / "turned.mp4", stored, prepare=turn))
    assert (reading.header.width, reading.header.height) == (640, 360)
    assert_alike(reading, plain)


def test_pixels_that_are_not_square_are_shown_square(large, plain, tmp_path):
    def stretch(_, video):
        video.codec_context.sample_aspect_ratio = 2

    reading = read(footage.write(tmp_path / "wide.mp4", resized(large, (320, 360)), prepare=stretch))
    assert (reading.header.width, reading.first_picture.shape) == (640, (144, 256, 3))
    assert_alike(reading, plain)


def test_the_picture_may_change_size_midway(frames, tmp_path):
    first = footage.write(tmp_path / "a.ts", frames[:75])
    first.write_bytes(
        first.read_bytes() + footage.write(tmp_path / "b.ts", resized(frames[75:], (640, 360))).read_bytes()
    )
    reading = read(first)
    assert (reading.summary.frames, reading.cuts) == (150, [2, 4])


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp", "tiff", "gif"])
def test_an_image_is_one_frame_one_shot_and_one_keyframe(large, plain, tmp_path, suffix):
    reading = read(footage.write_image(tmp_path / f"photo.{suffix}", resized(large, (640, 360))[5]))
    assert reading.header.kind == media_pb2.MEDIA_KIND_IMAGE
    assert (reading.summary.frames, reading.summary.shots, len(reading.keyframes)) == (1, 1, 1)
    assert np.abs(reading.motion[0] - plain.motion[5]).mean() < (8 if suffix == "gif" else 1.5)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (5000, 2)])
def test_a_sliver_of_an_image_is_read(tmp_path, shape):
    reading = read(footage.write_image(tmp_path / "sliver.png", np.full((*shape, 3), 200, np.uint8)))
    assert reading.motion == pytest.approx(200, abs=1)


def test_a_photo_is_turned_as_its_exif_says(large, plain, tmp_path):
    jpeg = footage.write_image(tmp_path / "photo.jpg", np.rot90(large[5])).read_bytes()
    orientation_6 = b"Exif\0\0MM\0*" + bytes.fromhex("00000008 0001 0112 0003 00000001 00060000 00000000")
    (tmp_path / "photo.jpg").write_bytes(jpeg[:2] + b"\xff\xe1\0\x22" + orientation_6 + jpeg[2:])
    reading = read(tmp_path / "photo.jpg")
    assert (reading.header.width, reading.header.height) == (1920, 1080)
    assert np.abs(reading.motion[0] - plain.motion[5]).mean() < 1.5


def with_cover(source, path):
    with av.open(source) as original, av.open(path, "w") as output:
        copies = {stream: output.add_stream_from_template(stream) for stream in original.streams}
        cover = output.add_stream("mjpeg", width=960, height=540, pix_fmt="yuvj420p")
        cover.disposition = Disposition.attached_pic
        output.mux(cover.encode(av.VideoFrame.from_ndarray(footage.scene(9), "rgb24")) + cover.encode())
        for packet in original.demux():
            if packet.size:
                packet.stream = copies[packet.stream]
                output.mux(packet)
    with av.open(path) as written:
        assert written.streams.video[-1].disposition & Disposition.attached_pic
    return path


def test_cover_art_is_not_footage(clip, tmp_path):
    song = footage.write(tmp_path / "plain.mp3", sound=footage.tune(1, 12), sound_codec="mp3")
    reading = read(with_cover(song, tmp_path / "song.mp3"))
    assert (reading.header.kind, reading.summary.frames, reading.shots) == (media_pb2.MEDIA_KIND_SOUND, 0, [])
    assert reading.summary.duration == pytest.approx(12, abs=0.03)
    assert np.median(np.abs(reading.sound[:150] - read(clip).sound)) <= 1
    header = read(with_cover(clip, tmp_path / "clip.mp4")).header
    assert (header.kind, header.width, header.height) == (media_pb2.MEDIA_KIND_VIDEO, 320, 180)


def test_raw_motion_jpeg_is_a_video_but_a_photo_with_a_preview_is_not(large, tmp_path):
    jpeg = footage.write_image(tmp_path / "photo.jpg", large[0]).read_bytes()
    for pictures, frames in (12, 12), (2, 1):
        (tmp_path / "file").write_bytes(jpeg * pictures)
        assert read(tmp_path / "file").summary.frames == frames


@pytest.mark.parametrize(("suffix", "codecs"), [("mp4", {}), ("ogg", {"codec": "libvpx", "sound_codec": "libopus"})])
def test_a_song_with_one_frame_of_video_is_a_sound(frames, tmp_path, suffix, codecs):
    reading = read(footage.write(tmp_path / f"song.{suffix}", frames[:1], sound=footage.tune(1, 3), **codecs))
    assert reading.header.kind == media_pb2.MEDIA_KIND_SOUND
    assert reading.summary.duration == pytest.approx(3, abs=0.03)


@pytest.mark.parametrize("channels", [1, 2, 6, 11, 16])
def test_any_number_of_channels_is_mixed_down(clip, tmp_path, channels):
    with wave.open(str(tmp_path / "tune.wav"), "wb") as file:
        file.setparams((channels, 2, footage.SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((footage.tune(1, 6) * 32767).astype("<i2").repeat(channels).tobytes())
    assert np.median(np.abs(read(tmp_path / "tune.wav").sound - read(clip).sound)) <= 1


def test_the_sound_track_has_a_tone_in_its_band_at_its_time_and_level(frames, tmp_path):
    time = np.arange(6 * footage.SAMPLE_RATE) / footage.SAMPLE_RATE
    tone = 0.1 * np.sin(2 * np.pi * 1100 * time) * ((time >= 2) & (time < 3))
    sound = read(footage.write(tmp_path / "tone.mov", frames, sound=tone, sound_codec="pcm_s16le")).sound
    assert sound.shape == (150, 16)
    assert sound[60].argmax() == 10
    assert sound[60, 10] == pytest.approx(-20, abs=0.5)
    assert np.flatnonzero(sound[:, 10] > -26).tolist() == list(range(50, 75))


@pytest.mark.parametrize("name", ["映像.mp4", "a b%03d.jpg", "pipe:0", "concat:a|b.mp4", "-i.mp4", "wrong.m3u8"])
def test_a_name_is_only_a_name(clip, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, name)
    reading = read(name, hash_content=True)
    assert reading.cuts == [2, 4]
    assert reading.header.content_hash == hashlib.sha256(clip.read_bytes()).hexdigest()
