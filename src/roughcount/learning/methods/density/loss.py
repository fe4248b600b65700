"""How far a map's sums are from the labels, and from those of another view."""

import numpy as np
import torch

from roughcount.core.count_map import interval_shares
from roughcount.learning.data.targets import Targets
from roughcount.learning.loss import OFFSET, aims, guess_loss, tile_loss
from roughcount.learning.split import Example

_SMOOTHING = 0.05
_TILE_TOTAL_WEIGHT = 0.25
# Views are compared on a grid this coarse, since their cells do not line up.
_GRID = 6


def typical_count(examples: list[Example]) -> float:
    return float(np.median([each.total.count for each in examples if each.total.count > 0] or [1]))


def count_loss(sums: torch.Tensor, targets: Targets, typical: float) -> torch.Tensor:
    """The loss of `sums` (..., regions), in people: shape (...).

    A guess is compared in logarithms, and `typical` turns that share back into people.
    """
    counts, low, high = sums.detach().cpu().double().numpy(), targets.low, targets.high
    if targets.tiles:
        losses, slopes = tile_loss(counts, low, high)
        for weight, aim in aims(counts, low, high):
            excess = weight * _TILE_TOTAL_WEIGHT * (counts - aim).sum(axis=-1, keepdims=True)
            losses += np.abs(excess) / len(targets)
            slopes += weight * _TILE_TOTAL_WEIGHT * np.sign(excess)
    else:
        scale = (typical + OFFSET) / len(targets)
        losses, slopes = (scale * each for each in guess_loss(counts, low, high, _SMOOTHING))
    # It has the value of the losses, and the gradient of their slopes.
    return (sums.new_tensor(losses) + sums.new_tensor(slopes) * (sums - sums.detach())).sum(dim=-1)


def disagreement(first: torch.Tensor, second: torch.Tensor, typical: float) -> torch.Tensor:
    """How differently maps (..., rows, columns) of one photo place its people: shape (...).

    One guess says nothing of where they stand, but a part of the photo must hold the same count
    at any size. That teaches the heads how the count of a cell grows as people shrink.
    """
    first, second = _coarse(first), _coarse(second)
    total = (first + second).sum(dim=(-2, -1)) / 2
    return (typical + OFFSET) * (first - second).abs().sum(dim=(-2, -1)) / (total + OFFSET)


def _coarse(maps: torch.Tensor) -> torch.Tensor:
    edges = np.arange(_GRID)
    rows, columns = (
        torch.from_numpy(interval_shares(edges, edges + 1, _GRID, cells)).to(maps)
        for cells in maps.shape[-2:]
    )
    return rows @ maps @ columns.T
