"""A picture looks the same whichever matrix or dynamic range it is stored in."""

import av
import cv2
import numpy as np
import pytest

from tests import footage
from tests.segmentation.reading import read

WEIGHTS = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}  # BT.709, BT.601 and BT.2020
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


@pytest.fixture(scope="module")
def picture():
    """From 0 to 1, smooth enough to survive a small JPEG, and darker than the highlights that HDR compresses."""
    return cv2.GaussianBlur(footage.scene(2, 256, 144), (0, 0), 4) / 255 * 0.8


def stored(path, signal, matrix, transfer=1, primaries=1):
    red, blue = WEIGHTS[matrix]
    luma = signal @ (red, 1 - red - blue, blue)
    chroma = (signal[..., 2] - luma) / (2 - 2 * blue), (signal[..., 0] - luma) / (2 - 2 * red)
    frame = av.VideoFrame(256, 144, "yuv444p10le")
    for plane, samples in zip(frame.planes, (64 + 876 * luma, *(512 + 896 * each for each in chroma)), strict=True):
        plane.update(np.rint(samples).astype("<u2"))
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 25, width=256, height=144, pix_fmt="yuv444p10le")
        for each in stream.codec_context, frame:
            each.colorspace, each.color_trc, each.color_primaries = matrix, transfer, primaries
        container.mux(stream.encode(frame) + stream.encode())
    return read(path)


def pq(nits):
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    shown = nits / 1000
    scene = shown * (shown @ (0.2627, 0.678, 0.0593))[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize("matrix", WEIGHTS)
def test_colours_follow_the_streams_own_matrix(tmp_path, matrix):
    green = np.full((144, 256, 3), (0.1, 0.8, 0.2))
    assert np.abs(stored(tmp_path / "green.mkv", green, matrix).first_picture - 255 * green).max() < 4


@pytest.mark.parametrize(("name", "transfer", "curve"), [("PQ", 16, pq), ("HLG", 18, hlg)])
def test_hdr_is_tone_mapped_to_look_like_its_sdr_copy(picture, tmp_path, name, transfer, curve):
    sdr = stored(tmp_path / "sdr.mkv", picture, 1)
    hdr = stored(tmp_path / "hdr.mkv", curve(203 * picture**2.4 @ BT709_TO_BT2020.T), 9, transfer, 9)
    assert (hdr.header.hdr, sdr.header.hdr, hdr.header.bit_depth) == (name, "", 10)
    assert np.abs(hdr.first_picture.astype(int) - sdr.first_picture).mean() < 2.5
    assert np.abs(hdr.motion - sdr.motion).mean() < 6  # the two matrices weigh vivid colours differently


def test_highlights_are_compressed_and_not_clipped(tmp_path):
    nits = np.repeat([100, 203, 400, 1000], 64)[None, :, None] * np.ones((144, 1, 3))
    greys = stored(tmp_path / "lights.mkv", pq(nits), 9, 16, 9).first_picture[72, 32::64, 1].astype(int)
    assert np.diff(greys).min() >= 3
