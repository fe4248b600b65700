"""Whether two pictures show the same place, and how the one lies on the other."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.analysis.totals import homography as geometry
from roughcount.analysis.totals.homography import Floats, Homography

Grey = NDArray[np.uint8]

_MOST_PIXELS = 1_000_000
_MOST_FEATURES = 4000
_COARSE_FEATURES = 400
_RATIO = 0.8
_FEWEST_MATCHES = 12
# As a share of the longest side. It leaves room for a lens's distortion and a step sideways.
_TOLERANCE = 0.006
# Someone who has shifted by this share of the picture still speaks for a match.
_SHUFFLE = 0.025
_MOST_ZOOM = 10.0

_CHECK_SIDE = 256
_BLOCK = 16
_FLAT_LEVELS = 1.0
_LEAST_CORRELATION = 0.5
_LEAST_OVERLAP = 0.04
_LEAST_AGREEMENT = 0.3
_LEAST_AGREEMENT_UNMOVED = 0.6


@dataclass(frozen=True, eq=False)
class Features:
    """SIFT features of `grey`, the largest first."""

    grey: Grey
    points: Floats
    descriptors: NDArray[np.uint8]


def working_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(1.0, math.sqrt(_MOST_PIXELS / (size[0] * size[1])))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def levelled(image: Image.Image) -> Grey:
    """Grey with a fixed mean and contrast, which undoes a change of exposure."""
    grey = np.array(image.convert("L"), np.float32)
    grey = 128 + (grey - grey.mean()) * 52 / max(float(grey.std()), 4)
    return np.asarray(grey.clip(0, 255), dtype=np.uint8)


def find_features(image: Image.Image) -> Features:
    """`image` is at its `working_size`."""
    grey = levelled(image)
    sift = cv2.SIFT.create(_MOST_FEATURES, contrastThreshold=0.02)
    found, descriptors = sift.detectAndCompute(grey, None)
    if not found:
        return Features(grey, np.empty((0, 2)), np.empty((0, 128), np.uint8))
    order = np.argsort([-each.size for each in found], kind="stable")
    points = np.array([each.pt for each in found])
    return Features(grey, points[order], descriptors[order].astype(np.uint8))


def likeness(first: Features, second: Features) -> int:
    """A quick hint of whether `register` is worth trying. More is likelier."""
    coarse = (each.descriptors[:_COARSE_FEATURES] for each in (first, second))
    return len(_matches(*coarse)[0])


def register(first: Features, second: Features) -> Homography | None:
    """From `first` to `second`, or `None` unless it is plain that they overlap."""
    ours, theirs = _matches(first.descriptors, second.descriptors)
    source, target = first.points[ours], second.points[theirs]
    # SIFT repeats a point for each of its directions, and one point is one piece of evidence.
    distinct = np.unique(target.round(), axis=0, return_index=True)[1]
    source, target = source[distinct], target[distinct]
    # The best fit may be to a logo or a caption, and the scene's is then among the rest.
    for _ in range(3):
        if len(source) < _FEWEST_MATCHES:
            break
        matrix, fits = _fit(source, target, _TOLERANCE * max(second.grey.shape))
        if fits.sum() < _FEWEST_MATCHES:
            break
        found = geometry.from_pixels(matrix, size_of(first.grey), size_of(second.grey))
        matched = source[fits] / size_of(first.grey)
        found *= np.sign(found[2] @ (*matched.mean(axis=0), 1))
        if _could_be_a_camera(found, matched):
            starts = source / size_of(first.grey)
            misses = geometry.project(found, starts)[0] - target / size_of(second.grey)
            near = starts[np.linalg.norm(misses, axis=1) < _SHUFFLE]
            if pictures_agree(first.grey, second.grey, found, near):
                return found
        source, target = source[~fits], target[~fits]
    return None


def pictures_agree(first: Grey, second: Grey, homography: Homography, matched: Floats) -> bool:
    """Whether much of the overlap is the same in both, and not a flag or a logo alone.

    A block is the same if it looks so, or holds one of the `matched` points of `first`.
    """
    shares = geometry.overlap(homography)
    if max(shares) < _LEAST_OVERLAP or min(shares) == 0:
        return False
    if shares[0] < shares[1]:  # Compare on the closer picture, of which the overlap is more.
        matched = geometry.project(homography, matched)[0]
        first, second, homography = second, first, geometry.inverse(homography)
    # The wider picture may show no finer detail there than this.
    zoom = math.sqrt(max(shares) / min(shares))
    side = min(_CHECK_SIDE, max(second.shape) / zoom)
    ours, theirs = _reduced(first, side), _reduced(second, side * zoom)
    matrix = geometry.in_pixels(homography, size_of(ours), size_of(theirs))
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    theirs = cv2.warpPerspective(theirs, matrix, size_of(ours), None, flags, cv2.BORDER_REPLICATE)

    blocks = (len(ours) // _BLOCK, len(ours[0]) // _BLOCK)
    shared = geometry.inside(geometry.project(homography, geometry.cell_centres(blocks))[0])
    a, b = (_detail_by_block(each, blocks)[shared] for each in (ours, theirs))
    contrasts = a.std(axis=1), b.std(axis=1)
    textured = np.maximum(*contrasts) > _FLAT_LEVELS
    alike = textured & ((a * b).mean(axis=1) > _LEAST_CORRELATION * contrasts[0] * contrasts[1])
    x, y = matched.T
    alike |= np.histogram2d(y, x, blocks, [(0, 1), (0, 1)])[0].ravel()[shared] > 0
    # What is printed over a picture stays where it is, and can be large.
    unmoved = np.abs(geometry.project(homography, geometry.CORNERS)[0] - geometry.CORNERS) < 0.01
    least = _LEAST_AGREEMENT_UNMOVED if unmoved.all() else _LEAST_AGREEMENT
    return bool(alike.sum() >= max(4, least * textured.sum()))


def size_of(grey: NDArray[np.generic]) -> tuple[int, int]:
    return grey.shape[1], grey.shape[0]


def _matches(
    first: NDArray[np.uint8], second: NDArray[np.uint8]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs that are each other's nearest, and clearly nearer than the next."""
    if min(len(first), len(second)) < 2:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    # RootSIFT. One product of matrices is several times as fast as OpenCV's matcher.
    a, b = (
        np.sqrt(each / each.sum(axis=1, keepdims=True, dtype=np.float32).clip(min=1))
        for each in (first, second)
    )
    cosines, rows = a @ b.T, np.arange(len(a))
    nearest = cosines.argmax(axis=1)
    best = cosines[rows, nearest]
    mutual = best >= cosines.max(axis=0)[nearest]
    cosines[rows, nearest] = 0
    kept = mutual & (1 - best < _RATIO**2 * (1 - cosines.max(axis=1)))
    return rows[kept], nearest[kept]


def _fit(source: Floats, target: Floats, tolerance: float) -> tuple[Floats, NDArray[np.bool_]]:
    """A matrix in pixels, and the matches that it fits."""
    rigid, by_rigid = cv2.estimateAffinePartial2D(source, target, None, cv2.RANSAC, tolerance)
    full, by_full = cv2.findHomography(source, target, cv2.USAC_MAGSAC, tolerance)
    # Perspective that the matches do not demand goes astray beyond them.
    if full is not None and (rigid is None or 0.95 * by_full.sum() > by_rigid.sum()):
        return np.asarray(full, np.float64), by_full.ravel() > 0
    if rigid is None:
        return np.eye(3), np.zeros(len(source), bool)
    return np.vstack([rigid, (0, 0, 1)]), by_rigid.ravel() > 0


def _could_be_a_camera(homography: Homography, matched: Floats) -> bool:
    growth = geometry.project(homography, matched)[1]
    mirrored = np.linalg.det(homography) <= 0
    return not mirrored and bool((np.abs(np.log(growth)) < math.log(_MOST_ZOOM)).all())


def _reduced(grey: Grey, side: float) -> cv2.typing.MatLike:
    size = [max(_BLOCK, round(each * side / max(grey.shape))) for each in size_of(grey)]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def _detail_by_block(grey: cv2.typing.MatLike, blocks: tuple[int, int]) -> Floats:
    """Without the shading, and without the finest grain, which a pixel's error would spoil."""
    pixels = cv2.resize(np.asarray(grey, np.float32), (blocks[1] * _BLOCK, blocks[0] * _BLOCK))
    detail = cv2.GaussianBlur(pixels, (0, 0), 1) - cv2.GaussianBlur(pixels, (0, 0), 4)
    rows = detail.reshape(blocks[0], _BLOCK, blocks[1], _BLOCK).swapaxes(1, 2)
    flat = rows.reshape(-1, _BLOCK**2).astype(np.float64)
    return np.asarray(flat - flat.mean(axis=1, keepdims=True))
