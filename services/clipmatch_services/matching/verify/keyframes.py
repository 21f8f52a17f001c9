"""The evidence of a segment's keyframes: whether their detail agrees once they are registered.

This tells another slide, score or pose from the same one where the motion tracks are too coarse or too still to.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from clipmatch_services.common.pictures import Picture, decode_jpeg
from clipmatch_services.common.tracks import MAX_KEYFRAME_GAP_SECONDS
from clipmatch_services.matching.align.signals import band_pass
from clipmatch_services.matching.config import FINGERPRINT, VERIFY
from clipmatch_services.matching.evidence import Evidence, fisher
from clipmatch_services.matching.fingerprint import FingerprintWindow, Keyframe
from clipmatch_services.matching.segment import MatchedSegment
from clipmatch_services.matching.transform import CORNERS, Doubles, Floats, SpatialTransform, from_pixels, project


class KeyframePair(NamedTuple):
    query: Keyframe
    ref: Keyframe
    change: Floats  # how much each cell of the reference changes between the two keyframes' moments


def with_keyframes(segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow) -> Evidence:
    pairs = _pairs(segment, query, ref)[: VERIFY.keyframe_pairs]
    if segment.evidence.is_image:  # a keyframe of another moment cannot speak for or against a single frame
        pairs = [pair for pair in pairs if pair.change.mean() <= VERIFY.steady_change]
    measured = [_compare(pair, segment, query, ref) for pair in pairs]
    if not measured:
        return segment.evidence
    means = {name: sum(each[name] for each in measured) / len(measured) for name in measured[0]}
    return segment.evidence._replace(has_keyframes=1, **means)


def _pairs(segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow) -> list[KeyframePair]:
    """Each of the segment's query keyframes, with the reference's keyframe most like that moment; best first."""
    pairs = []
    for keyframe in query.keyframes:
        if segment.query.holds(keyframe.time) and keyframe.views and keyframe.jpeg:
            moment = segment.ref_time(keyframe.time)
            if near := [
                key for key in ref.keyframes if key.jpeg and abs(key.time - moment) <= MAX_KEYFRAME_GAP_SECONDS
            ]:
                changes = np.abs(ref.thumbnails([key.time for key in near]) - ref.thumbnails([moment]))
                best = int(np.argmin(changes.mean(axis=(1, 2)) + [1e-3 * abs(key.time - moment) for key in near]))
                pairs.append(KeyframePair(keyframe, near[best], changes[best]))
    return sorted(pairs, key=lambda pair: float(pair.change.mean()))


def _compare(
    pair: KeyframePair, segment: MatchedSegment, query: FingerprintWindow, ref: FingerprintWindow
) -> dict[str, float]:
    transform = segment.transform
    at_that_time = SpatialTransform.of(transform.matrices_at(np.array([pair.query.time]))[0])
    transform = at_that_time if at_that_time.is_usable else transform
    matrices = transform.grid.query.matrix, transform.grid.ref.matrix
    greys = [decode_jpeg(keyframe.jpeg, cv2.IMREAD_GRAYSCALE) for keyframe in (pair.query, pair.ref)]
    size = np.min(list(map(_size_in_pixels, greys, matrices)), axis=0).clip(16).round().astype(int).tolist()
    first, second = (_rectified(grey, matrix, size) for grey, matrix in zip(greys, matrices, strict=True))
    has_moved = pair.change.mean() > (0 if segment.evidence.is_image else VERIFY.steady_change)
    if transform.is_reframed or has_moved:
        first = _registered(first, second)
    clear = cv2.resize(transform.clear(*(segment.clear or (query.clear, ref.clear))), size)
    change = transform.grid.ref.sample(cv2.dilate(pair.change, np.ones((3, 3)))[None].astype(np.float32))[0]
    steady = cv2.resize(change, size) < VERIFY.steady_change

    coarse = [band_pass(np.asarray(cv2.pyrDown(picture), np.float32), 9).ravel() for picture in (first, second)]
    first, second = _detail(first), _detail(second)
    first *= np.clip((np.abs(second).mean() + 1e-3) / (np.abs(first).mean() + 1e-3), 1 / 3, 3)
    own, theirs, both = (cv2.blur(product, (5, 5)) for product in (first * first, second * second, first * second))
    noise = VERIFY.pixel_noise**2
    agrees = both + noise > VERIFY.detail_agreement * ((own + theirs) / 2 + noise)
    energies = own, theirs, (own + theirs) / 2, np.minimum(own, theirs)
    weights = [energy / (energy + 4 * noise) * clear for energy in energies]
    shares = [float((weight * agrees).sum() / (weight.sum() + 1e-6)) for weight in weights[:3]]
    conflicts = (both < np.sqrt(np.abs(own * theirs)) / 3) & (energies[3] > 8 * noise) & steady
    return {
        "shared_detail": fisher(shares[2]),
        "contained_detail": fisher(max(shares[:2])),
        "conflicting_detail": math.log1p(1000 * float((conflicts * clear).mean())),
        "coarse_detail": fisher(float(coarse[0] @ coarse[1] / (np.prod(np.linalg.norm(coarse, axis=1)) + 1e-6))),
        "detail_amount": math.log1p(100 * float(weights[3].mean())),
        "keyframe_change": math.log1p(float(pair.change.mean()) / FINGERPRINT.noise_floor),
    }


def _size_in_pixels(grey: Picture, matrix: Doubles) -> Doubles:
    """The width and the height that the shared picture has in a keyframe."""
    corners = project(matrix, CORNERS) * grey.shape[::-1]
    return np.asarray(np.linalg.norm(corners[[1, 3]] - corners[0], axis=1))


def _rectified(grey: Picture, matrix: Doubles, size: list[int]) -> Floats:
    """The shared picture, cut out of a keyframe at its own scale and then shrunk."""
    width, height = np.maximum(_size_in_pixels(grey, matrix).round(), size).astype(int).tolist()
    warp = np.linalg.inv(from_pixels(*grey.shape[::-1])) @ matrix @ from_pixels(width, height)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cut = cv2.warpPerspective(grey, warp, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(cut, size, interpolation=cv2.INTER_AREA), np.float32)


def _detail(picture: Floats) -> Floats:
    return np.asarray(cv2.GaussianBlur(picture, (3, 3), 0) - cv2.blur(picture, (7, 7)), np.float32)


def _registered(picture: Floats, target: Floats) -> Floats:
    """The motion tracks fix the transform to a few pixels; this takes it to a fraction of one."""
    warp = np.eye(2, 3, dtype=np.float32)
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3
    halves = [np.asarray(cv2.pyrDown(each), np.float32) for each in (target, picture)]
    whole = np.ones(halves[0].shape, np.uint8)
    for blur in (5, 1):
        fixed, moving = (band_pass(half, 2 * blur + 5) for half in halves)
        with suppress(cv2.error):  # it fails to converge on unlike pictures, which then compare as unlike
            found = cv2.findTransformECC(fixed, moving, warp.copy(), cv2.MOTION_AFFINE, criteria, whole, blur)
            warp = np.asarray(found[1])
    warp[:, 2] *= 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, warp, target.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE))
