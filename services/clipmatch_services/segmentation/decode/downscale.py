"""Shrinks each decoded frame at once, so that nothing later holds or touches a full-size one.

Decoding a frame pushes all else out of the processor's caches, and whatever runs next is several times slower for it.
So `Shrinker.sample` does no more than read the frame, and `shrink` can do the rest for many frames in a row.
"""

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from clipmatch_services.segmentation.decode.colour import HDR_TRANSFERS, ColourSpace
from clipmatch_services.segmentation.decode.pictures import (
    KEYFRAME_SIDE,
    THUMBNAIL,
    Display,
    Grey,
    Picture,
    Plane,
    Still,
    halve,
)
from clipmatch_services.segmentation.decode.transparency import BLACK, flatten, may_be_transparent

_PLANAR_DEPTHS = {
    f"{family}{sampling}p{suffix}": depth
    for family in ("yuv", "yuvj", "yuva")
    for sampling in (411, 420, 422, 440, 444)
    for suffix, depth in (("", 8), ("10le", 10), ("12le", 12))
}


class Shrunk(NamedTuple):
    thumbnail: Grey  # as stored
    still: Still | None

    def show(self, time: float, display: Display) -> Picture:
        return Picture(time, display.orient(self.thumbnail), self.still, display)


class _Grid(NamedTuple):
    """The pixels of a plane that are read, in NumPy's terms."""

    shape: tuple[int, int]
    offset: int
    strides: tuple[int, int]


class _Plan(NamedTuple):
    colours: ColourSpace
    kind: np.dtype[Any]
    luma: _Grid
    blue: _Grid
    red: _Grid
    halvings: list[tuple[bool, bool]]  # of the luma, across and down, until it is about as large as a keyframe


Sample: TypeAlias = tuple[_Plan, Plane, tuple[Plane, Plane] | None]  # the luma, halved once, and the colour


class Shrinker:
    def __init__(self, keep_stills: bool, background: int = BLACK, side: int = KEYFRAME_SIDE) -> None:
        """`background` is the grey level that shows through a transparent picture. Stills keep at least `side`."""
        self._side = side
        self._keep_stills = keep_stills
        self._background = background
        self._reformatter = VideoReformatter()

    def sample(self, frame: av.VideoFrame) -> Sample:
        name, transfer = frame.format.name, frame.color_trc
        if name not in _PLANAR_DEPTHS or (may_be_transparent(name) and not _is_opaque(frame)):
            frame = self._to_planar(frame)
            name = frame.format.name
        planes: Any = frame.planes  # the stubs do not know that they are buffers
        luma, blue, red = planes[:3]
        line_sizes = luma.line_size, blue.line_size, red.line_size
        tags = frame.color_range, frame.colorspace, frame.color_primaries, transfer
        plan = _plan(name, tags, (luma.height, luma.width), (blue.height, blue.width), line_sizes, self._side)
        rows = _view(luma, plan.kind, *plan.luma)
        halved = halve(rows, *plan.halvings[0]) if plan.halvings else rows.copy()
        if not self._keep_stills:
            return plan, halved, None
        return plan, halved, (_view(blue, plan.kind, *plan.blue).copy(), _view(red, plan.kind, *plan.red).copy())

    def _to_planar(self, frame: av.VideoFrame) -> av.VideoFrame:
        """RGB, palettes, grey and packed formats take the slow road, through FFmpeg's scaler."""
        scale = min(2 * self._side / max(frame.width, frame.height), 1)
        width, height = max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
        has_alpha = may_be_transparent(frame.format.name)
        pixels = "yuva444p" if has_alpha else "yuvj444p"
        planar = self._reformatter.reformat(
            frame, width, height, pixels, interpolation="AREA", dst_color_range=ColorRange.JPEG, threads=1
        )
        if has_alpha:
            planar.make_writable()  # it may be the decoder's own frame
            flatten(planar, self._background)
        return planar


def _is_opaque(frame: av.VideoFrame) -> bool:
    """For planar frames. Masters often have an alpha channel that hides nothing, and a grid of it shows that."""
    alpha: Any = frame.planes[3]
    depth = _PLANAR_DEPTHS[frame.format.name]
    kind, step = _sample_type(depth), max(max(alpha.width, alpha.height) // KEYFRAME_SIDE, 1)
    grid = _grid(range(0, alpha.height, step), range(0, alpha.width, step), alpha.line_size, kind.itemsize)
    return bool(_view(alpha, kind, *grid).min() >> (depth - 8) == 255)


def _sample_type(depth: int) -> np.dtype[Any]:
    return np.dtype(np.uint8 if depth == 8 else np.uint16)


def shrink(sample: Sample) -> Shrunk:
    plan, luma, colour = sample
    for across, down in plan.halvings[1:]:
        if down or luma.shape[1] > 4 * KEYFRAME_SIDE:  # halving only across is dear, and few frames need it
            luma = halve(luma, across, down)
    return Shrunk(plan.colours.grey(_thumbnail(luma)), colour and Still(luma, *colour, plan.colours))


def _view(
    plane: memoryview, kind: np.dtype[Any], shape: tuple[int, int], offset: int, strides: tuple[int, int]
) -> Plane:
    return np.ndarray(shape, kind, plane, offset, strides)


@lru_cache(maxsize=8)
def _plan(
    name: str,
    tags: tuple[int, int, int, int],
    luma: tuple[int, int],
    chroma: tuple[int, int],
    line_sizes: tuple[int, int, int],
    long_side: int,
) -> _Plan:
    depth = _PLANAR_DEPTHS[name]
    kind = _sample_type(depth)
    color_range, matrix, primaries, transfer = tags
    full_range = color_range == ColorRange.JPEG or name.startswith("yuvj")
    colours = ColourSpace(depth, full_range, matrix, primaries, HDR_TRANSFERS.get(transfer, ""))
    min_height, min_width = (max(long_side * side // max(luma), THUMBNAIL) for side in luma)
    # Reading a large frame is bound by memory, and twice the rows that are wanted are enough to average.
    step = max(2 * luma[0] // (5 * min_height), 1)
    rows = _grid(range((step - 1) // 2, luma[0], step), range(luma[1]), line_sizes[0], kind.itemsize)
    (height, width), halvings = rows.shape, []
    while any(halving := (width >= 2 * min_width, height >= 2 * min_height)):
        halvings.append(halving)
        width, height = width >> halving[0], height >> halving[1]
    # Colour is smooth, and a keyframe keeps it at half size: sampling will do.
    step = max(2 * max(chroma) // long_side, 1)
    down, across = (range(min(step - 1, *chroma) // 2, side, step) for side in chroma)
    blue, red = (_grid(down, across, line_size, kind.itemsize) for line_size in line_sizes[1:])
    return _Plan(colours, kind, rows, blue, red, halvings)


def _grid(rows: range, columns: range, line_size: int, pixel_size: int) -> _Grid:
    offset = rows.start * line_size + columns.start * pixel_size
    return _Grid((len(rows), len(columns)), offset, (rows.step * line_size, columns.step * pixel_size))


def _thumbnail(reduced: Plane) -> Plane:
    """Interpolating between sizes less than a factor of two apart skips no pixel, and halving then averages them."""
    while max(reduced.shape) > 4 * THUMBNAIL:
        height, width = reduced.shape
        reduced = halve(reduced, width > 9 * THUMBNAIL // 4, height > 9 * THUMBNAIL // 4)
    return cv2.resize(cv2.resize(reduced, (2 * THUMBNAIL, 2 * THUMBNAIL)), (THUMBNAIL, THUMBNAIL))
