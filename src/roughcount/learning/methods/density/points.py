"""The loss for labels that hold their points, and for a teacher's maps."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtr
from torch.nn import functional

from roughcount.core.count_map import region_shares
from roughcount.learning.data.targets import Targets

# A point is spread by this share of its size, and at least by this share of a cell.
_BLUR, _LEAST_BLUR = 0.16, 0.2
_BLOCKS, _LARGE_BLOCK = (1, 2, 4), 8
_NEAR, _STRICTNESS = 7, 2.0
SIZE_WEIGHT = 0.25


def wanted_maps(targets: Targets, shape: tuple[int, int], stride: int) -> NDArray[np.float64]:
    """Shape (4, rows, columns): what is labelled, the count, the log size, and its weight.

    Sizes are in the pixels of a picture that has `stride` of them for each cell.
    """
    assert targets.points is not None
    x, y, sizes, weights = targets.points.T
    cell = np.divide(targets.size, shape[::-1])
    sizes = sizes / math.sqrt(cell.prod())
    blur = np.fmax(_BLUR * sizes, _LEAST_BLUR)[:, None]
    inside = region_shares(targets.regions, targets.size, shape)
    rows, columns = (
        np.diff(ndtr((np.arange(shares.size + 1) - places[:, None]) / blur), axis=1) * shares
        for places, shares in zip((y / cell[1], x / cell[0]), inside, strict=True)
    )
    rows, columns = (each / (each.sum(axis=1, keepdims=True) + 1e-12) for each in (rows, columns))
    sized = weights * (sizes > 0)
    counts, known, logs = (
        (rows.T * each) @ columns
        for each in (weights, sized, sized * np.log(stride * np.fmax(sizes, 1e-3)))
    )
    return np.stack([inside[0].T @ inside[1], counts, logs / (known + 1e-9), known])


def point_loss(
    maps: torch.Tensor, log_sizes: torch.Tensor | None, targets: Targets, stride: int
) -> torch.Tensor:
    """For each of `maps` (members, rows, columns).

    Poisson deviance on small blocks places the things, and L1 on large ones sets the total.
    """
    shape = maps.shape[1], maps.shape[2]
    labelled, counts, wanted_sizes, known = maps.new_tensor(wanted_maps(targets, shape, stride))
    maps, counts = maps * labelled, counts[None]

    def sums(cells: torch.Tensor, block: int) -> torch.Tensor:
        return functional.avg_pool2d(cells, block, ceil_mode=True, divisor_override=1).flatten(1)

    loss = 0.3 * (maps - counts).sum(dim=(1, 2)).abs()
    loss = loss + 0.4 * sums(maps - counts, _LARGE_BLOCK).abs().sum(dim=1)
    for block in _BLOCKS:
        given, true = sums(maps, block), sums(counts, block)
        deviance = given - true + true * torch.log((true + 1e-5) / (given + 1e-5))
        loss = loss + 0.4 * deviance.sum(dim=1)
    # The first few things that are counted far from any real one cost more.
    deserted = functional.max_pool2d(counts, _NEAR, 1, _NEAR // 2) < 1e-3
    loss = loss + _STRICTNESS * 3 * torch.log1p((maps * deserted).sum(dim=(1, 2)) / 3)
    if log_sizes is not None:
        loss = loss + SIZE_WEIGHT * (known * (log_sizes.float() - wanted_sizes).abs()).sum()
    # Otherwise one dense crowd would outvote a hundred rooms.
    return torch.mul(loss, (counts.sum() + 8) ** -0.35)
