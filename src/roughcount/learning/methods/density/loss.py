"""How far a map's sums are from the labels, and from those of another view."""

import numpy as np
import torch
from torch.nn import functional

from roughcount.core.count_map import interval_shares
from roughcount.learning.data.targets import Targets
from roughcount.learning.split import Example

# Added before a logarithm, so that an empty photo is a label like any other.
_OFFSET = 3.0
_SMOOTHING = 0.05
# Anywhere in a range is nearly as good as its middle.
_PULL_TO_MIDDLE = 0.25
_TILE_TOTAL_WEIGHT = 0.25
# Views are compared on a grid this coarse, since their cells do not line up.
_GRID = 6


def typical_count(examples: list[Example]) -> float:
    return float(np.median([each.total.count for each in examples if each.total.count > 0] or [1]))


def count_loss(sums: torch.Tensor, targets: Targets, typical: float) -> torch.Tensor:
    """The loss of `sums` (..., regions), in people: shape (...).

    A guess errs by a share of the count, so it is compared in logarithms, where L1 also limits
    the harm of a slipped digit. `typical` turns that share back into people.
    """
    low, high = (
        torch.from_numpy(each).float().to(sums.device) for each in (targets.low, targets.high)
    )

    def distance(counts: torch.Tensor) -> torch.Tensor:
        if targets.tiles:
            return _tile_distance(sums, counts)
        gaps = torch.log(sums + _OFFSET) - torch.log(counts + _OFFSET)
        errors = functional.smooth_l1_loss(gaps, 0 * gaps, reduction="none", beta=_SMOOTHING)
        return (typical + _OFFSET) * errors.mean(dim=-1)

    nearest = sums.detach().clamp(low, high)
    return torch.lerp(distance(nearest), distance((low + high) / 2), _PULL_TO_MIDDLE)


def disagreement(first: torch.Tensor, second: torch.Tensor, typical: float) -> torch.Tensor:
    """How differently maps (..., rows, columns) of one photo place its people: shape (...).

    One guess says nothing of where they stand, but a part of the photo must hold the same count
    at any size. That teaches the heads how the count of a cell grows as people shrink.
    """
    first, second = _coarse(first), _coarse(second)
    total = (first + second).sum(dim=(-2, -1)) / 2
    return (typical + _OFFSET) * (first - second).abs().sum(dim=(-2, -1)) / (total + _OFFSET)


def _coarse(maps: torch.Tensor) -> torch.Tensor:
    edges = np.arange(_GRID)
    rows, columns = (
        torch.from_numpy(interval_shares(edges, edges + 1, _GRID, cells)).to(maps)
        for cells in maps.shape[-2:]
    )
    return rows @ maps @ columns.T


def _tile_distance(sums: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Poisson deviance. Most small tiles are empty, so L1 on them would learn to answer zero."""
    deviance = sums - counts + torch.xlogy(counts, (counts + 1e-4) / (sums + 1e-4))
    return deviance.sum(dim=-1) + _TILE_TOTAL_WEIGHT * (sums - counts).sum(dim=-1).abs()
