"""Scale ranking: a region cannot hold more than a region that contains it."""

import numpy as np
import torch
from numpy.typing import NDArray

from roughcount.core.count_map import region_sums

_SMALLEST_FIRST_SIDE = 0.5


def nested_regions(number: int, ratio: float, random: np.random.Generator) -> NDArray[np.float64]:
    """Equation 9: a random rectangle of the unit square, and smaller ones about its centre.

    Returns (number, 4) as x, y, width, height, largest first. Sides shrink by `ratio`.
    """
    first = random.uniform(_SMALLEST_FIRST_SIDE, 1, 2)
    centre = first / 2 + random.random(2) * (1 - first)
    sides = first * ratio ** np.arange(number)[:, None]
    return np.hstack([centre - sides / 2, sides])


def ranking_loss(counts: torch.Tensor, margin: float) -> torch.Tensor:
    """Equation 11 for `counts` (..., regions), largest region first: shape (...)."""
    excess = counts[..., None, :] - counts[..., :, None] + margin
    return excess.clamp(min=0).triu(diagonal=1).sum(dim=(-2, -1))


def rank_maps(
    maps: torch.Tensor, regions: int, ratio: float, margin: float, random: np.random.Generator
) -> torch.Tensor:
    """The mean ranking loss of signed `maps` (tiles, rows, columns), with new regions for each."""
    counts = [
        region_sums(each, nested_regions(regions, ratio, random), (1, 1), each.float().new_tensor)
        for each in maps
    ]
    return ranking_loss(torch.stack(counts), margin).mean()
