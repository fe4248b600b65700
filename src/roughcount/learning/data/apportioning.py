"""Tile labels from photo guesses: a teacher's map, rescaled so that it sums to the guess."""

import numpy as np
import torch

from roughcount.core.count_map import CountMap
from roughcount.counting.model import Model
from roughcount.learning.context import Context
from roughcount.learning.data.feature_cache import FeatureCache
from roughcount.learning.data.targets import Targets
from roughcount.learning.split import Example

_GRID = 40


def apportion(count_map: CountMap, targets: Targets) -> Targets:
    """Share the largest region's label out over a grid on it, in the proportions of the map."""
    index = int(targets.regions[:, 2:].prod(axis=1).argmax())
    x, y, width, height = targets.regions[index]
    rows, columns = np.indices((_GRID, _GRID)).reshape(2, -1) / _GRID
    sides = np.full_like(rows, 1 / _GRID)
    regions = np.stack([x + columns * width, y + rows * height, sides * width, sides * height], 1)
    shares = count_map.region_counts(regions) + 1e-9
    shares /= shares.sum()
    low, high = shares * targets.low[index], shares * targets.high[index]
    return Targets(regions, low, high, targets.size, tiles=True)


def lacks_tiles(example: Example) -> bool:
    targets = Targets.of(example.photo)
    return not targets.tiles and not targets.empty


def tile_targets(context: Context, examples: list[Example]) -> list[Targets]:
    """Each photo's labels, with its guess shared out over tiles if the context has a teacher."""
    targets = [Targets.spanning(each.photo) for each in examples]
    if context.teacher is None:
        return targets
    guessed = [index for index, each in enumerate(examples) if lacks_tiles(each)]
    model, maps = Model.open(context.teacher.path), FeatureCache(context.workspace.path / "maps")
    for index in context.progress.track("Sharing guesses out over tiles", guessed):
        photo, key = examples[index].photo, examples[index].fingerprint
        if key not in maps:
            maps[key] = torch.from_numpy(model.count(photo.path).map.cells)
            context.save_clock()
        targets[index] = apportion(CountMap(maps[key].numpy(), photo.size), targets[index])
    return targets
