"""Random edits of a picture, of the kinds that the descriptor has to see through."""

import cv2
import numpy as np

from clipmatch_services.common.pictures import Box, Picture

_FONT = cv2.FontFace("sans")


def edited(picture: Picture, rng: np.random.Generator) -> Picture:
    """The picture under a few random edits, compressed like a keyframe."""
    edits = {_crop: 0.7, _mirror: 0.5, _skew: 0.2, _recolour: 0.5, _overlay: 0.5, _blur: 0.4}
    for edit, chance in edits.items():
        if rng.random() < chance:
            picture = edit(picture, rng)
    _, jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 80))])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)


def _crop(picture: Picture, rng: np.random.Generator) -> Picture:
    width, height = np.minimum(rng.uniform(0.6, 1) * rng.uniform(0.9, 1.1, 2), 1)
    left, top = rng.uniform(0, 1 - width), rng.uniform(0, 1 - height)
    return np.asarray(cv2.resize(Box(left, top, left + width, top + height).cut(picture), picture.shape[1::-1]))


def _mirror(picture: Picture, rng: np.random.Generator) -> Picture:
    return np.ascontiguousarray(picture[:, ::-1])


def _skew(picture: Picture, rng: np.random.Generator) -> Picture:
    """As if filmed off a screen in a dark room."""
    height, width = picture.shape[:2]
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    moved = 0.06 + 0.88 * corners + rng.uniform(-0.06, 0.06, corners.shape)
    warp = cv2.getPerspectiveTransform(*((points * [width, height]).astype(np.float32) for points in (corners, moved)))
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    vignette = 1 - rng.uniform(0, 0.4) * (x**2 + y**2)
    return _bytes(cv2.warpPerspective(picture, warp, (width, height)) * vignette[:, :, None])


def _recolour(picture: Picture, rng: np.random.Generator) -> Picture:
    shades = (picture / np.float32(255)) ** np.float32(np.exp(rng.uniform(-0.6, 0.6)))
    hsv = cv2.cvtColor(shades, cv2.COLOR_BGR2HSV)
    hsv[..., 0] = (hsv[..., 0] + rng.choice([0, 0, rng.uniform(-90, 90)])) % 360
    hsv[..., 1] = np.minimum(hsv[..., 1] * rng.choice([0, rng.uniform(0.5, 1), rng.uniform(1, 1.7)]), 1)
    contrast, cast = rng.uniform(0.7, 1.6), rng.normal(rng.uniform(-0.1, 0.1), 0.02, 3)
    return _bytes(255 * ((cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR) - 0.5) * contrast + 0.5 + cast))


def _overlay(picture: Picture, rng: np.random.Generator) -> Picture:
    """A banner, a logo and lines of text."""
    height, width = picture.shape[:2]
    picture = picture.copy()
    if rng.random() < 0.7:
        picture[round(height * rng.uniform(0.78, 0.9)) :] = rng.integers(0, 256, 3)
    if rng.random() < 0.7:
        size = rng.uniform(0.1, 0.3)
        left, top = rng.choice([0.02, 0.98 - 0.6 * size]), rng.choice([0.03, 0.03, 0.97 - size])
        Box(left, top, left + 0.6 * size, top + size).cut(picture)[:] = rng.integers(0, 256, 3)
    for baseline in rng.permutation([rng.uniform(0.15, 0.8), 0.95])[: rng.integers(1, 3)]:
        text = "".join(rng.choice(list("ABCDEHKMNORSTUWaeilnorst2459     "), rng.integers(8, 24)))
        origin = round(width * rng.uniform(0, 0.3)), round(height * baseline)
        size, weight = int(rng.integers(9, 22)), int(rng.choice([400, 700]))
        outline = [(x, y, (0, 0, 0)) for x in (-1, 1) for y in (-1, 1) if baseline < 0.9]
        for x, y, colour in [*outline, (0, 0, (int(rng.choice([0, 255])), int(rng.choice([60, 255, 255])), 255))]:
            cv2.putText(picture, text, (origin[0] + x, origin[1] + y), colour, _FONT, size, weight)
    return picture


def _blur(picture: Picture, rng: np.random.Generator) -> Picture:
    scale = rng.uniform(0.35, 0.8)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return _bytes(cv2.resize(small + rng.normal(0, rng.uniform(0, 5), small.shape), picture.shape[1::-1]))


def _bytes(values: cv2.typing.MatLike) -> Picture:
    return np.asarray(np.clip(values, 0, 255), np.uint8)
