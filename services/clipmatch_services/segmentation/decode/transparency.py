"""Lays transparent pictures on a plain background, so that what is hidden in them plays no part."""

from functools import cache

import av
import numpy as np

BLACK, WHITE = 0, 255
_MIN_CONTRAST = 32  # grey levels between the background and what lies on it


@cache
def may_be_transparent(format_name: str) -> bool:
    pixels = av.VideoFormat(format_name)
    return pixels.has_palette or any(component.is_alpha for component in pixels.components)


def flatten(frame: av.VideoFrame, background: int) -> None:
    """Composites a full-range yuva444p frame in place. A white logo is laid on black, and a black one on white."""
    *colours, alpha = (
        np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (plane.line_size, 1))  # type: ignore[arg-type]
        for plane in frame.planes
    )
    if alpha.min() == 255:
        return
    opacity = alpha * np.float32(1 / 255)
    if alpha.any() and (np.abs(colours[0] - np.float32(background)) * opacity).max() < _MIN_CONTRAST * opacity.max():
        background = WHITE - background
    for plane, plain in zip(colours, (background, 128, 128), strict=True):
        plane[:] = (plane - np.float32(plain)) * opacity + (plain + 0.5)
