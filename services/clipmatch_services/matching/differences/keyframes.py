"""Compares the two sides' keyframes, which show the detail and the colour that the motion tracks lack."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from clipmatch_services.common.pictures import Picture, decode_jpeg
from clipmatch_services.matching.differences.geometry import Doubles, Floats, Warp, jacobian, steady
from clipmatch_services.matching.differences.masks import Mask
from clipmatch_services.matching.differences.overlay import Overlay, Side
from clipmatch_services.matching.differences.registration import usual_size
from clipmatch_services.matching.differences.residuals import frame_motion
from clipmatch_services.matching.fingerprint import Keyframe

MIN_PIXELS = 24  # of a keyframe, for a change
MIN_SUPPORTED_SCORE = 3.5  # an error over the noise, where there is other evidence of a change too

_MAX_CLOSE_SECONDS = 0.13  # optical flow can follow what moves in so long
_MIN_REPEAT_CORRELATION = 0.5
_MAX_APART_SECONDS = 3.0
_MAX_STEADY_DRIFT = 0.6  # grey levels of the motion track
_WINDOW = (7, 7)  # pixels over which detail is compared
_MIN_UNSHARED = 0.5  # of the detail in a window: 0 if both sides have the same, and 1 if they have none in common
_MIN_DETAIL_NOISE, _MAX_DETAIL_NOISE = 2.0, 6.0  # grey levels
_PHOTO_STRICTNESS = 2  # a video codec smears what moves, but a photo's errors are small everywhere
_MIN_FLOW_PIXELS = 32
_MIN_CHROMA_ERROR = 24.0
_MAX_SHARPNESS_RATIO = 1.2
_EDGE_PIXELS = 3
_MAX_STEADY_CELLS = 0.25  # a warp that drifts no further is taken to stand still
_ECC_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3
_MIN_ECC = 0.5


class KeyframePair(NamedTuple):
    fixed: Keyframe
    moving: Keyframe
    phase: float  # of the moving keyframe
    times: tuple[float, float]  # of both, on the reference's clock
    drift: Floats  # how much each cell changes between the two moments

    @property
    def is_simultaneous(self) -> bool:
        """Whether they show the same frame, or nothing at all moved between them."""
        return bool(self.drift.max() < _MAX_STEADY_DRIFT)

    @property
    def is_close(self) -> bool:
        return self.is_simultaneous or abs(self.times[0] - self.times[1]) <= _MAX_CLOSE_SECONDS

    def shares_one(self, other: "KeyframePair") -> bool:
        return self.fixed is other.fixed or self.moving is other.moving

    @property
    def steady(self) -> Mask:
        """The cells in which the two keyframes should be alike."""
        return np.asarray(cv2.dilate(self.drift, np.ones((3, 3), np.uint8)) < _MAX_STEADY_DRIFT)


def keyframe_pairs(overlay: Overlay) -> list[KeyframePair]:
    """Each keyframe of either side, with the keyframe of the other side that is most like its moment."""
    (fixed, fixed_frames), (moving, moving_frames) = _keyframes(overlay.fixed), _keyframes(overlay.moving)
    if not (fixed and moving):
        return []
    in_moving, in_fixed = overlay.partners(overlay.fixed, fixed_frames), overlay.partners(overlay.moving, moving_frames)
    if overlay.ref_is_fixed:
        times = overlay.ref.times[fixed_frames], overlay.ref.times[in_fixed]
    else:
        times = overlay.ref.times[in_moving], overlay.ref.times[moving_frames]
    drifts = np.maximum(
        np.abs(overlay.fixed.frames[fixed_frames][:, None] - overlay.fixed.frames[in_fixed]),
        np.abs(overlay.resampled[in_moving][:, None] - overlay.resampled[moving_frames]),
    )
    if abs(len(overlay.fixed.frames) - len(overlay.moving.frames)) > 1:
        # At two frame rates, a frame may have been made from its partner's neighbour, or from fields of both.
        moves = frame_motion(overlay.fixed.frames, fixed_frames), frame_motion(overlay.resampled, moving_frames)
        drifts = np.maximum(drifts, np.minimum(moves[0][:, None], moves[1]))
    apart = np.abs(times[0][:, None] - times[1])
    costs = drifts.mean(axis=(2, 3)) + 1e-3 * apart + 1e3 * (apart > _MAX_APART_SECONDS)
    best = {*enumerate(costs.argmin(axis=1).tolist()), *((i, j) for j, i in enumerate(costs.argmin(axis=0).tolist()))}
    phases = overlay.phases(overlay.moving)[moving_frames]
    return [
        KeyframePair(fixed[i], moving[j], float(phases[j]), (float(times[0][i]), float(times[1][j])), drifts[i, j])
        for i, j in sorted(best)
        if apart[i, j] <= _MAX_APART_SECONDS
    ]


def _keyframes(side: Side) -> tuple[list[Keyframe], NDArray[np.intp]]:
    keyframes = [key for key in side.window.keyframes if key.jpeg and side.times[0] <= key.time <= side.times[-1]]
    return keyframes, np.array([side.frame_at(key.time) for key in keyframes], np.intp)


def polished_warp(overlay: Overlay, pairs: list[KeyframePair]) -> Warp:
    """The tracks fix a steady warp to a few pixels. Two keyframes of one frame fix it to a fraction of one."""
    warp, candidates = overlay.warp, [pair for pair in pairs if pair.is_close and pair.steady.mean() > 0.5]
    if warp.is_identity or warp.distance(steady(warp.middle)) > _MAX_STEADY_CELLS or not candidates:
        return warp
    pair = max(candidates, key=lambda pair: pair.steady.mean() * min(len(pair.fixed.jpeg), len(pair.moving.jpeg)))
    comparison = Comparison(pair, overlay)
    fixed, moving = (np.tanh(detail(picture[..., 0]) / 12) for picture in (comparison.fixed, comparison.moving))
    mask, step = comparison.steady.view(np.uint8), np.eye(3, dtype=np.float32)
    try:
        fit, found = cv2.findTransformECC(fixed, moving, step, cv2.MOTION_HOMOGRAPHY, _ECC_CRITERIA, mask, 5)
    except cv2.error:  # it does not converge on flat or unlike pictures
        return warp
    to_pixels = _to_pixels(list(fixed.shape[::-1]))
    polished = steady(warp.at(pair.phase) @ np.linalg.inv(to_pixels) @ found @ to_pixels)
    return polished if fit >= _MIN_ECC and polished.distance(warp) < 1 else warp


class Comparison:
    """Two keyframes in the fixed side's frame, at the size of the one that shows the picture with fewer pixels."""

    def __init__(self, pair: KeyframePair, overlay: Overlay) -> None:
        self.pair, self._is_exact = pair, pair.is_simultaneous and not overlay.warp.drift.any()
        fixed, moving = (cv2.cvtColor(decode_jpeg(key.jpeg), cv2.COLOR_BGR2YCrCb) for key in (pair.fixed, pair.moving))
        matrix = overlay.warp.at(pair.phase)
        pixels = np.linalg.norm(jacobian(matrix) * np.array(moving.shape[1::-1])[:, None], axis=0)
        size = np.rint(np.minimum(fixed.shape[1::-1], np.maximum(pixels, 16))).astype(int).tolist()
        self.fixed = np.asarray(cv2.resize(fixed, size, interpolation=cv2.INTER_AREA), np.uint8)
        self.moving = warped(np.asarray(moving, np.uint8), matrix, size)
        whole = warped(np.full(moving.shape[:2], 255, np.uint8), matrix, size, cv2.BORDER_CONSTANT)
        edge = np.ones((2 * _EDGE_PIXELS + 1,) * 2, np.uint8)
        self.inside = cv2.erode(whole, edge, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)) > 250
        self._are_photos = len(overlay.query.window.frames) == len(overlay.ref.window.frames) == 1
        self._tone = overlay.tone(np.arange(256, dtype=np.float32))

    @cached_property
    def steady(self) -> Mask:
        return self.pixels_of(self.pair.steady)

    def pixels_of(self, cells: Mask) -> Mask:
        enlarged = cv2.resize(cells.view(np.uint8), self.inside.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return np.asarray((enlarged > 0) & self.inside)

    @cached_property
    def details(self) -> tuple[Floats, Floats]:
        """The fine detail of each side, with the sharper side blurred to match the other."""
        moving = cv2.LUT(self.moving[..., 0], self._tone)
        details = [detail(np.where(self.inside, self.fixed[..., 0], moving)), detail(moving)]
        common = (details[0] * details[1] > 4) & self.inside
        for _ in range(3 if common.any() else 0):
            strengths = [float(np.abs(each[common]).mean()) for each in details]
            if max(strengths) < _MAX_SHARPNESS_RATIO * min(strengths):
                break
            sharper = int(strengths[1] > strengths[0])
            details[sharper] = np.asarray(cv2.GaussianBlur(details[sharper], (0, 0), 0.8))
        return details[0], details[1]

    @cached_property
    def errors(self) -> Floats:
        """How much the pictures differ around each pixel, in units of what their encodings explain.

        That includes whatever moved between the two moments.
        """
        error, energy = _local_energies(*self.details)
        sample = np.sort(error[::4, ::4][(self.steady & (energy > 8))[::4, ::4]])
        noise = min(float(sample[len(sample) * 2 // 3]) ** 0.5, _MAX_DETAIL_NOISE) if len(sample) else 0
        self._unit = max(noise, _MIN_DETAIL_NOISE)
        return np.asarray(np.maximum(self._unshared(error, energy), self._recoloured) * self.inside)

    @cached_property
    def errors_beyond_motion(self) -> Floats:
        """The same, less what the optical flow from one picture to the other explains."""
        errors, (first, second) = self.errors, self.details
        if self._is_exact or min(first.shape) < _MIN_FLOW_PIXELS:
            return errors
        greys = [np.ascontiguousarray(picture[..., 0]) for picture in (self.fixed, self.moving)]
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        estimator.setFinestScale(1)
        flow = estimator.calc(greys[0], greys[1], None)  # type: ignore[call-overload]
        places = flow + np.moveaxis(np.indices(first.shape, np.float32)[::-1], 0, -1)
        followed = np.asarray(cv2.remap(second, places, None, cv2.INTER_LINEAR), np.float32)
        return np.minimum(errors, self._unshared(*_local_energies(first, followed)))

    def unlike(self, score: float, within: Mask) -> Mask:
        """The pixels that differ by more than this, beyond motion. The flow is worked out only if it matters."""
        unlike = (self.errors > score) & within
        return unlike & (self.errors_beyond_motion > score) if np.count_nonzero(unlike) >= MIN_PIXELS else unlike

    def repeats(self, other: "Comparison", pixels: Mask) -> bool:
        """Whether the two sides differ here just as they do in some pixels of another pair, which motion would not."""
        own = cv2.resize(np.subtract(*self.details), pixels.shape[::-1])[pixels]
        theirs = np.subtract(*other.details)[pixels]
        return bool(own @ theirs > _MIN_REPEAT_CORRELATION * np.sqrt((own @ own) * (theirs @ theirs)))

    def _unshared(self, error: Floats, energy: Floats) -> Floats:
        strictness = _PHOTO_STRICTNESS if self._are_photos else 1
        return np.asarray(np.sqrt(error * (strictness * error > _MIN_UNSHARED * energy)) * strictness / self._unit)

    @property
    def _recoloured(self) -> Floats:
        """Where the colours differ, beyond a change that was made to the whole picture."""
        height, width = self.inside.shape
        size = max(width // 8, 1), max(height // 8, 1)
        first, second = (
            cv2.resize(p, size, interpolation=cv2.INTER_AREA).reshape(-1, 3) - 128.0 for p in (self.fixed, self.moving)
        )
        if np.abs(first[:, 1:]).sum() > np.abs(second[:, 1:]).sum():
            first, second = second, first  # the paler follows from the more colourful
        errors = first[:, 1:] - second[:, 1:]
        if np.abs(errors).max() < _MIN_CHROMA_ERROR:
            return np.zeros(self.inside.shape, np.float32)
        causes = np.column_stack([second, np.full(len(second), 32)])
        usable = cv2.resize(self.inside.astype(np.float32), size, interpolation=cv2.INTER_AREA).ravel() > 0.99
        for _ in range(3):
            sizes = np.abs(errors).max(axis=1)
            weighted = causes.T * usable / (1 + (sizes / (usual_size(sizes, usable) + 2)) ** 2) ** 2
            errors = first[:, 1:] - causes @ np.linalg.solve(weighted @ causes + np.eye(4), weighted @ first[:, 1:])
        sizes = (np.abs(errors).max(axis=1) * usable).reshape(size[::-1]).astype(np.float32)
        return np.asarray(cv2.resize(sizes * (sizes > _MIN_CHROMA_ERROR), (width, height)) / (2 * self._unit))


def warped(picture: Picture, matrix: Doubles, size: list[int], border: int = cv2.BORDER_REPLICATE) -> Picture:
    """A picture in another frame of `size` pixels. The matrix leads from that frame to the picture's."""
    if np.array_equal(matrix, np.eye(3)):
        return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
    needed = np.linalg.norm(np.linalg.inv(jacobian(matrix)) * np.array(size)[:, None], axis=0)
    smaller = np.rint(np.minimum(picture.shape[1::-1], np.maximum(needed, 2))).astype(int).tolist()
    shrunk = cv2.resize(picture, smaller, interpolation=cv2.INTER_AREA)
    in_pixels = _to_pixels(smaller) @ matrix @ np.linalg.inv(_to_pixels(size))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpPerspective(shrunk, in_pixels, size, flags=flags, borderMode=border), np.uint8)


def _local_energies(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Of the difference, and of both together."""
    error, energy = (np.abs(cv2.blur(each, _WINDOW)) for each in ((first - second) ** 2, first**2 + second**2))
    return error, energy


def _to_pixels(size: list[int]) -> Doubles:
    return np.array([[size[0], 0, -0.5], [0, size[1], -0.5], [0, 0, 1]])


def detail(picture: NDArray[np.generic]) -> Floats:
    shades = picture.astype(np.float32)
    return np.asarray(cv2.GaussianBlur(shades, (0, 0), 0.8) - cv2.blur(shades, (9, 9)), np.float32)
