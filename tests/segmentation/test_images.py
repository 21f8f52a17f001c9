"""Images that FFmpeg refuses or misreads, and pictures with transparency."""

import io
import struct

import av
import numpy as np
import pytest
from PIL import Image

from clipmatch.errors import InvalidInputError
from clipmatch.v1 import media_pb2
from tests import footage
from tests.segmentation.reading import read


@pytest.fixture(scope="module")
def photo():
    return footage.scene(4, 256, 256)


@pytest.fixture(scope="module")
def plain(photo, tmp_path_factory):
    return read(footage.write_image(tmp_path_factory.mktemp("plain") / "plain.png", photo))


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def assert_shows(reading, expected):
    assert reading.header.kind == media_pb2.MEDIA_KIND_IMAGE
    assert np.abs(reading.motion - expected.motion).mean() < 1.5
    assert np.abs(reading.first_picture.astype(int) - expected.first_picture).mean() < 8


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.tga", {}),
        ("packed.tga", {"compression": "tga_rle"}),
        ("big.tif", {"big_tiff": True}),
        ("jpeg.tif", {"compression": "jpeg"}),
        ("photo.avif", {"speed": 10}),
    ],
)
def test_an_image_is_read_whatever_its_format(photo, plain, tmp_path, name, options):
    assert_shows(read(save(tmp_path / name, photo, **options)), plain)


def test_sixteen_bits_of_grey_are_scaled_and_a_tiff_is_turned(photo, tmp_path):
    grey, orientation = photo[:100, :, 1], Image.Exif()
    orientation[0x0112] = 6
    deep = read(save(tmp_path / "deep.tif", np.rot90(grey).astype(np.uint16) * 257, exif=orientation))
    assert (deep.header.width, deep.header.height) == (256, 100)
    assert_shows(deep, read(save(tmp_path / "grey.png", grey)))


def box(kind, *parts):
    return struct.pack(">I", 8 + sum(map(len, parts))) + kind + b"".join(parts)


def box_in(data, kind):
    start = data.index(kind) - 4
    return data[start : start + int.from_bytes(data[start : start + 4])]


def tiled_heic(folder, photo):
    """A grid of 2 by 2 HEVC tiles, as phones store a photo. Item 1 is the grid."""
    pack, flags, side = struct.pack, bytes(4), len(photo) // 2
    x265 = "bframes=0:log-level=none:info=0"  # with B-frames allowed, muxing a lone frame fails at random
    encoding = {"codec": "libx265", "codec_options": {"preset": "ultrafast", "x265-params": x265}}
    tiles = [
        footage.write(folder / "tile.mp4", [photo[y : y + side, x : x + side]], **encoding).read_bytes()
        for y in (0, side)
        for x in (0, side)
    ]
    items = [pack(">4B2H", 0, 0, 1, 1, 2 * side, 2 * side), *(box_in(tile, b"mdat")[8:] for tile in tiles)]
    kinds = [box(b"infe", pack(">I2H4sx", 2 << 24, n, 0, b"hvc1" if n > 1 else b"grid")) for n in range(1, 6)]
    sizes = [box(b"ispe", pack(">3I", 0, each, each)) for each in (side, 2 * side)]
    uses = [pack(">H2B", 1, 1, 3), *(pack(">H3B", n, 2, 0x81, 2) for n in range(2, 6))]

    def header(offset):
        starts = offset + np.cumsum([0, *map(len, items)])
        places = [pack(">3H2I", n + 1, 0, 1, starts[n], len(item)) for n, item in enumerate(items)]
        return box(b"ftyp", b"heic", flags, b"mif1heic") + box(
            b"meta",
            flags,
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", flags, pack(">H", 1)),
            box(b"iinf", flags, pack(">H", 5), *kinds),
            box(b"iref", flags, box(b"dimg", pack(">6H", 1, 4, 2, 3, 4, 5))),
            box(b"iprp", box(b"ipco", box_in(tiles[0], b"hvcC"), *sizes), box(b"ipma", pack(">2I", 0, 5), *uses)),
            box(b"iloc", flags, pack(">2BH", 0x44, 0, 5), *places),
        )

    (folder / "phone.heic").write_bytes(header(len(header(0)) + 8) + box(b"mdat", *items))
    return folder / "phone.heic"


def test_a_heic_photo_is_put_together_from_its_tiles(photo, plain, tmp_path):
    reading = read(tiled_heic(tmp_path, photo))
    assert (reading.header.width, reading.header.height, reading.header.codec) == (256, 256, "hevc")
    assert np.corrcoef(reading.motion.ravel(), plain.motion.ravel())[0, 1] > 0.99


def test_an_animated_webp_is_a_video_with_its_own_times(frames, tmp_path):
    rest = [Image.fromarray(frame) for frame in frames[5:100:5]]
    reading = read(save(tmp_path / "a.webp", frames[0], save_all=True, append_images=rest, duration=[200] * 19 + [700]))
    assert (reading.header.kind, reading.summary.duration, reading.cuts) == (media_pb2.MEDIA_KIND_VIDEO, 4.5, [2])
    assert reading.times == pytest.approx(np.arange(20) / 5)
    assert reading.header.frame_rate_numerator / reading.header.frame_rate_denominator == 5


def test_the_other_pages_of_a_tiff_are_reported(photo, plain, tmp_path):
    reading = read(save(tmp_path / "pages.tif", photo, save_all=True, append_images=[Image.new("RGB", (9, 9))] * 2))
    assert_shows(reading, plain)
    assert reading.left_out == ["picture: only one of its 3 pictures was read"]


@pytest.mark.parametrize("kind", ["tga", "webp", "tiff"])
def test_half_an_image_is_refused_by_name(photo, tmp_path, kind):
    data = save(io.BytesIO(), photo, format=kind).getvalue()
    (tmp_path / "half").write_bytes(data[: len(data) // 2])
    with pytest.raises(InvalidInputError) as caught:
        read(tmp_path / "half")
    assert caught.value.reason == "DAMAGED"


def cut_out(photo):
    shown = np.zeros((*photo.shape[:2], 1), bool)
    shown[32:128, 64:] = True
    return np.dstack([photo, shown * np.uint8(255)]), shown


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "tga", "gif"])
def test_a_transparent_image_is_laid_on_white(photo, tmp_path, suffix):
    pixels, shown = cut_out(photo)
    expected = read(save(tmp_path / "flat.png", np.where(shown, photo, np.uint8(255))))
    assert_shows(read(save(tmp_path / f"cut.{suffix}", pixels, exact=True)), expected)


def test_a_white_logo_is_laid_on_black(photo, tmp_path):
    pixels, shown = cut_out(np.full_like(photo, 255))
    expected = read(save(tmp_path / "flat.png", shown.repeat(3, axis=2) * np.uint8(255)))
    assert_shows(read(save(tmp_path / "logo.png", pixels)), expected)


@pytest.mark.parametrize("is_opaque", [False, True])
def test_a_video_with_an_alpha_channel_is_laid_on_black(photo, tmp_path, is_opaque):
    pixels, shown = cut_out(photo)
    shown |= is_opaque
    pixels[..., 3:] = shown * 255
    with av.open(tmp_path / "title.mov", "w") as container:
        stream = container.add_stream("prores_ks", 25, width=256, height=256, pix_fmt="yuva444p10le")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgba")) + stream.encode())
    assert_shows(read(tmp_path / "title.mov"), read(save(tmp_path / "flat.png", photo * shown)))
