"""The head that finds things, stage by stage. Fitting and counting both run these very nodes.

    describe + compare + score (+ mix) + find_peaks + count

Sizes are in cells. Maps are (batch, channels, rows, columns), and features have channels last.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roughcount.counting.prediction import Floats
from roughcount.learning.things.stage import Stage

FINER = 2
"""Peaks and the count map have this many cells a side for each of the encoder's."""

# Brightness, red against green and yellow against blue, in about the units of CIELAB.
_OPPONENTS = np.array([[0.12, 0.24, 0.04], [0.38, -0.38, 0], [0.225, 0.225, -0.45]])
_SHARPNESS = 2.0
# A peak within this factor of its threshold might as well have fallen on the other side.
_BORDERLINE = 1.5
# As shares of a thing's size.
_COLOUR_BLUR = 0.3
_SURROUNDINGS = (0.2, 0.4, 0.8)
_EDGE = 0.35
_PEAK_BLUR = 0.06
_APART = 0.45


def describe(mean: Floats, size: float, stride: int) -> Stage:
    """Each cell's `looks`, of unit length about `mean`, and the `colours` around it.

    The encoder was trained to overlook colour, which is often all that tells two kinds apart.
    """
    blur = _gaussian(_COLOUR_BLUR * size)
    step = 2 - stride % 2
    cell = [stride // step] * 2
    return Stage.of(
        "looks colours",
        f"""
        sampled = Slice(pixels, first, last, picture_axes, steps)
        levels = Cast<to = 1>(sampled)
        planes = Transpose<perm = [0, 3, 1, 2]>(levels)
        pooled = AveragePool<kernel_shape = {cell}, strides = {cell}>(planes)
        framed = Pad<mode = "edge">(pooled, colour_frame)
        tints = Conv(framed, colour_blur)
        colours = Transpose<perm = [0, 2, 3, 1]>(tints)
        centred = Sub(joined, mean)
        looks = LpNormalization<axis = -1>(centred)
        """,
        first=[0, 0],
        last=[2**31, 2**31],
        picture_axes=[1, 2],
        steps=[step, step],
        colour_frame=_frame(blur),
        colour_blur=_OPPONENTS[:, :, None, None] * blur,
        mean=mean,
    )


def compare(looks: Floats, colours: Floats, tolerance: ArrayLike) -> Stage:
    """The kernel between each cell and these centres: 1 for a twin, and 0 for a stranger.

    It is `exp(2 (cosine - 1)) - exp(-2)` times a Gaussian of the colours, with this `tolerance`.
    """
    scaled = colours / np.asarray(tolerance)
    return Stage.of(
        "similarity",
        """
        cosines = MatMul(looks, centre_looks)
        raised = Exp(cosines)
        alike = Sub(raised, one)
        shades = Div(colours, tolerance)
        squares = ReduceSumSquare(shades, last_axis)
        unit = Pow(squares, zero)
        terms = Concat<axis = -1>(shades, squares, unit)
        gaps = MatMul(terms, centre_colours)
        near = Exp(gaps)
        similarity = Mul(alike, near)
        """,
        centre_looks=_SHARPNESS * looks.T,
        centre_colours=[*2 * scaled.T, -np.ones(len(scaled)), -(scaled**2).sum(1) - _SHARPNESS],
        tolerance=tolerance,
        last_axis=[-1],
        zero=0.0,
        one=1.0,
    )


def score(coefficients: Floats, output: str = "heat") -> Stage:
    """A map for each column of `coefficients` (centres, channels)."""
    return Stage.of(
        output,
        f"""
        sums = MatMul(similarity, coefficients)
        {output} = Transpose<perm = [0, 3, 1, 2]>(sums)
        """,
        coefficients=coefficients,
    )


def surround(channels: int, size: float) -> Stage:
    """The `context` of each cell: the `scores` there, further out, and by the picture's edge.

    A cell's own features hardly show how large a thing is, or whether the edge cuts most of it off.
    """
    blurs = [_gaussian(share * size, max(_SURROUNDINGS) * size) for share in _SURROUNDINGS]
    edge = _gaussian(_EDGE * size)
    return Stage.of(
        "context",
        f"""
        positive = Relu(scores)
        around = Conv<group = {channels}, auto_pad = "SAME_UPPER">(positive, rings)
        flat = Pow(scores, zero)
        inside = Conv<group = {channels}, auto_pad = "SAME_UPPER">(flat, edge)
        outside = Sub(one, inside)
        cut = Mul(positive, outside)
        context = Concat<axis = 1>(scores, around, cut)
        """,
        rings=np.tile(blurs, (channels, 1, 1))[:, None],
        edge=np.tile(edge, (channels, 1, 1, 1)),
        zero=0.0,
        one=1.0,
    )


def mix(weights: Floats) -> Stage:
    """The `heat` of each class, by `weights` (channels of the context, classes)."""
    return Stage.of("heat", "heat = Conv(context, mixture)", mixture=weights.T[..., None, None])


def find_peaks(extents: NDArray[np.float64]) -> Stage:
    """The `heights` of the peaks of `heat`, and 0 elsewhere, on the finer grid.

    `extents` is the width and height of each class's things. One place goes to one class.
    """
    blurs = [_gaussian(x, 1) for x in FINER * _PEAK_BLUR * extents.min(axis=1)]
    lines = []
    for n, extent in enumerate(extents):
        across, down = np.maximum(1, FINER * _APART * extent).astype(int).tolist()
        # Two crossed rectangles are near enough to an ellipse.
        lines += [
            f"wide{n} = {_highest(across, math.ceil(down / 2))}(class{n})",
            f"tall{n} = {_highest(math.ceil(across / 2), down)}(class{n})",
            f"top{n} = Max(wide{n}, tall{n})",
        ]
    classes, tops = (", ".join(f"{x}{n}" for n in range(len(extents))) for x in ("class", "top"))
    each_class = "\n".join(lines)
    return Stage.of(
        "heights smooth",
        f"""
        fine = Resize<mode = "cubic">(heat, "", finer)
        padded = Pad<mode = "edge">(fine, peak_frame)
        smooth = Conv<group = {len(extents)}>(padded, peak_blur)
        {classes} = Split<axis = 1, num_outputs = {len(extents)}>(smooth)
        {each_class}
        tops = Concat<axis = 1>({tops})
        best = ReduceMax(smooth, class_axis)
        rivals = Max(tops, best)
        is_peak = GreaterOrEqual(smooth, rivals)
        heights = Where(is_peak, smooth, zero)
        """,
        finer=[1.0, 1.0, FINER, FINER],
        peak_frame=_frame(blurs[0]),
        peak_blur=np.array(blurs)[:, None],
        class_axis=[1],
        zero=0.0,
    )


def count(thresholds: Sequence[float], gains: Sequence[float] | None = None) -> Stage:
    """The model's outputs. Each peak above its class's threshold is one thing.

    Things that overlap have no peaks of their own, so a class may have a gain instead. Its map is
    then that times the heat above the threshold.

    The first of the `features` is the doubt: how many peaks are borderline, for each thing.
    """
    gain = np.reshape(gains or np.zeros(len(thresholds)), (-1, 1, 1))
    return Stage.of(
        "map features",
        """
        is_thing = Greater(heights, thresholds)
        things = Where(is_thing, of_peaks, zero)
        above = Sub(smooth, thresholds)
        excess = Relu(above)
        mass = Mul(excess, gains)
        map = Add(things, mass)
        ratios = Div(heights, thresholds)
        logs = Log(ratios)
        margins = Abs(logs)
        is_close = Less(margins, close)
        borderline = Where(is_close, one, zero)
        doubtful = ReduceSum<keepdims = 0>(borderline, map_axes)
        total = ReduceSum<keepdims = 0>(map, map_axes)
        more = Add(total, one)
        share = Div(doubtful, more)
        doubt = Unsqueeze(share, last_axis)
        scene = ReduceMean<keepdims = 0>(joined, picture_axes)
        features = Concat<axis = 1>(doubt, scene)
        """,
        thresholds=np.reshape(thresholds, (-1, 1, 1)),
        of_peaks=(gain == 0).astype(float),
        gains=gain,
        close=math.log(_BORDERLINE),
        map_axes=[1, 2, 3],
        picture_axes=[1, 2],
        last_axis=[-1],
        one=1.0,
        zero=0.0,
    )


def _gaussian(deviation: float, widest: float | None = None) -> NDArray[np.float64]:
    """It sums to 1, and has room for the `widest` deviation."""
    reach = math.ceil(2 * (widest or deviation))
    line = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    return np.outer(line / line.sum(), line / line.sum())


def _frame(blur: NDArray[np.float64]) -> list[int]:
    return [0, 0, len(blur) // 2, len(blur) // 2] * 2


def _highest(across: int, down: int) -> str:
    shape = [2 * down + 1, 2 * across + 1]
    return f"MaxPool<kernel_shape = {shape}, pads = {[down, across] * 2}>"
