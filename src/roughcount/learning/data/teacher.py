"""Labels from a teacher's maps: of unlabelled photos, and of where a guess's people stand."""

from collections.abc import Iterator

import numpy as np

from roughcount.core.count_map import CountMap
from roughcount.counting.model import Model
from roughcount.counting.prediction import Floats
from roughcount.learning.cache import FeatureCache
from roughcount.learning.context import Context
from roughcount.learning.data.targets import Targets
from roughcount.learning.split import Example

_GRID = 40
_POINTS_TILE = 32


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
    targets = Targets.marked(example.photo)
    return not targets.tiles and targets.points is None


def tile_targets(context: Context, examples: list[Example]) -> list[Targets]:
    """Each photo's labels as tiles. A guess is shared out over them if there is a teacher."""
    targets = []
    for example in examples:
        marked = Targets.marked(example.photo)
        pointed = marked.points is not None and len(marked.points)
        targets.append(marked.binned(_POINTS_TILE) if pointed else Targets.spanning(example.photo))
    guessed = [
        index for index, each in enumerate(examples) if context.teacher and lacks_tiles(each)
    ]
    maps = _maps(context, [examples[index] for index in guessed])
    for index, (count_map, _) in zip(guessed, maps, strict=True):
        targets[index] = apportion(count_map, targets[index])
    return targets


def map_targets(context: Context, examples: list[Example]) -> list[Targets]:
    """Each photo's labels with their points or, if it has no labels, the teacher's map."""
    unlabelled = [each for each in examples if not each.photo.labels]
    taught = dict(zip(unlabelled, _maps(context, unlabelled), strict=True))
    targets = [
        Targets.of_map(*taught[each]) if each in taught else Targets.marked(each.photo)
        for each in examples
    ]
    # Among guesses alone, an empty photo is one more guess.
    if any(each.points is not None and len(each.points) for each in targets):
        return targets
    return [
        Targets.of(x.photo) if x.photo.labels else y for x, y in zip(examples, targets, strict=True)
    ]


def _maps(context: Context, examples: list[Example]) -> Iterator[tuple[CountMap, Floats | None]]:
    """The teacher's map of each photo, and its sizes."""
    if not examples:
        return
    assert context.teacher
    model, cache = Model.open(context.teacher.path), FeatureCache(context.workspace.path / "maps")
    for example in context.progress.track(f"Counting with {model.name}", examples):
        if (key := example.fingerprint) not in cache:
            found = model.predict(model.read(example.photo.path, "whole"))
            sizes = {} if found is None or found.sizes is None else {"sizes": found.sizes}
            cache[key] = {"cells": found.map.cells if found else np.zeros((1, 1), "f"), **sizes}
            context.save_clock()
        stored = cache[key]
        yield CountMap(stored["cells"], example.photo.size), stored.get("sizes")
