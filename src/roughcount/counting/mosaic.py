"""The policy for a picture that must keep its scale: count it in windows, whatever its size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.core.marks import find_marks
from roughcount.counting.prediction import Network, Prediction
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.slicer import Slicer, Stitcher, Window
from roughcount.inputs.faults import is_blank

if TYPE_CHECKING:
    from roughcount.inputs.photos.rasters import Raster

Picture: TypeAlias = "Image.Image | Raster"

# In the model's pixels.
_LONGEST_SIDE = 1024
_MARGIN = 48
# The map of a larger picture has coarser cells, which bounds its memory.
_MOST_CELLS = 4_000_000


def predict_in_windows(
    network: Network,
    preprocessing: Preprocessing,
    picture: Picture,
    seen: tuple[float, float],
    track: Callable[[list[Window]], Iterable[Window]] = iter,
) -> Prediction | None:
    """Count `picture` as if resized to `seen`. `None` if all of it is blank."""
    whole = _Whole(picture.size)
    for window in track(windows_of(preprocessing, seen)):
        if found := read_window(preprocessing, picture, window):
            whole.add(window, without_uncovered(network(found[0]), found[1]))
    return whole.prediction()


def windows_of(preprocessing: Preprocessing, seen: tuple[float, float]) -> list[Window]:
    """For a picture that is resized to `seen`."""
    step = _step(preprocessing)
    # Rounded as a photo's sides are, so that a window is as large as a tile that taught the model.
    side = round(min(_LONGEST_SIDE, math.isqrt(preprocessing.max_pixels)) / step)
    margin = 0 if preprocessing.tiled else min(math.ceil(_MARGIN / step), side // 8)
    columns, rows = (max(1, round(length / step)) for length in seen)
    return list(Slicer((rows, columns), side, margin))


def read_window(
    preprocessing: Preprocessing, picture: Picture, window: Window
) -> tuple[Pixels, Image.Image | None] | None:
    """As the model sees it, and a mask if part has no data. `None` if it shows nothing."""
    multiple, step = preprocessing.multiple, _step(preprocessing)
    across, down = (multiple * max(1, round(each * step / multiple)) for each in window.steps)
    if not (found := _read(picture, window.box(picture.size), (across, down))):
        return None
    image, covered = found
    if preprocessing.fixed_sides:
        image = image.resize(preprocessing.input_size(image.size), Image.Resampling.BICUBIC)
    return None if is_blank(pixels := np.array(image)) else (pixels, covered)


def _step(preprocessing: Preprocessing) -> int:
    """In steps of `multiple`, every window's cells lie on one grid.

    A model with a `factor` counts peaks, and without a margin a thing on a seam would have two.
    """
    return preprocessing.multiple // 4 if preprocessing.factor else preprocessing.multiple


def without_uncovered(prediction: Prediction, covered: Image.Image | None) -> Prediction:
    """Nothing stands in the cells that `covered`, a mask of the same ground, leaves out."""
    if covered is None:
        return prediction
    shares = np.array(covered.resize(prediction.map.shape[::-1], Image.Resampling.BOX))
    return replace(prediction, map=prediction.map.weighted(shares > 64), marks=None)


def _read(
    picture: Picture, box: tuple[float, float, float, float], size: tuple[int, int]
) -> tuple[Image.Image, Image.Image | None] | None:
    """The window as the model sees it, and a mask if part has no data. None if it all has none."""
    if isinstance(picture, Image.Image):
        return picture.resize(size, Image.Resampling.BICUBIC, box).convert("RGB"), None
    left, top = math.floor(box[0]), math.floor(box[1])
    step = max(1, int(min((box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1])))
    inner = np.subtract(box, [left, top, left, top]) / step
    part = (inner[0], inner[1], inner[2], inner[3])
    image, covered = picture.read_covered((left, top, math.ceil(box[2]), math.ceil(box[3])), step)
    if covered and not covered.getbbox():
        return None
    return (
        image.resize(size, Image.Resampling.BICUBIC, part).convert("RGB"),
        covered and covered.resize(size, Image.Resampling.NEAREST, part),
    )


class _Whole:
    """Gathers the windows. Marks are read from each, since the joined map may be too coarse."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._stitcher: Stitcher | None = None
        self._counts: list[float] = []
        self._features: list[NDArray[np.float32]] = []
        self._marks: list[NDArray[np.float64]] = []

    def add(self, window: Window, part: Prediction) -> None:
        per_step = np.divide(part.map.shape, window.steps[::-1])
        if self._stitcher is None:
            shape = per_step * [span.steps for span in window]
            shape /= max(1, math.ceil(math.sqrt(shape.prod() / _MOST_CELLS)))
            rows, columns = np.maximum(1, shape.round().astype(int)).tolist()
            self._stitcher = Stitcher.empty(part, self._size, (rows, columns))
        self._stitcher.add(window, part)

        core = np.zeros(part.map.shape)
        down, across = (
            slice(*(round((edge - x.start) * n) for edge in (x.core.start, x.core.stop)))
            for x, n in zip(window, per_step, strict=True)
        )
        core[down, across] = 1
        count = float(part.map.weighted(core).sum())
        # The last mark of each window stands for a fraction, and may be dropped in the end.
        marks = find_marks(part.map.weighted(core * math.ceil(count) / max(count, 1e-9)))
        corner, far_corner = np.reshape(window.box(self._size), (2, 2))
        self._marks.append(corner + (marks / part.map.size).clip(0, 1) * (far_corner - corner))
        self._counts.append(count)
        self._features.append(part.features)

    def prediction(self) -> Prediction | None:
        if self._stitcher is None:
            return None
        whole, counts = self._stitcher.prediction(), np.array(self._counts)
        kept = np.floor(counts).astype(int)
        kept[np.argsort(kept - counts)[: max(0, round(whole.map.sum()) - kept.sum())]] += 1
        return replace(
            whole,
            features=np.average(self._features, axis=0, weights=counts + 1e-9).astype(np.float32),
            pictures=max(1.0, np.sqrt(counts).sum() ** 2 / (counts.sum() + 1e-9)),
            marks=np.concatenate([each[:n] for each, n in zip(self._marks, kept, strict=True)]),
        )
