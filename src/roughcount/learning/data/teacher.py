"""Labels from a teacher's maps: of unlabelled photos, and of where a guess's people stand."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap
from roughcount.counting.graph import CELL_FEATURES
from roughcount.counting.model import Model
from roughcount.counting.prediction import Floats
from roughcount.learning.cache import FeatureCache
from roughcount.learning.context import Context
from roughcount.learning.data.targets import Targets
from roughcount.learning.split import Example

_GRID = 40
# Tiles are too large to join into windows if fewer than this many fit along the photo.
_FINE_TILES = 10
_POINTS_TILE = 32


def apportion(count_map: CountMap, targets: Targets) -> Targets:
    """Share each tile's label, or else the largest region's, over a grid as the map does."""
    if not targets.tiles:
        targets = targets.only(targets.regions[:, 2:].prod(axis=1).argmax(keepdims=True))
    left, top, right, bottom = targets.bounds
    parts = []
    for region, low, high in zip(targets.regions, targets.low, targets.high, strict=True):
        grid = np.maximum(1, np.rint(_GRID * region[2:] / (right - left, bottom - top))).astype(int)
        places, sides = np.indices(grid[::-1]).reshape(2, -1).T[:, ::-1], region[2:] / grid
        regions = np.hstack([region[:2] + places * sides, np.tile(sides, (len(places), 1))])
        shares = count_map.region_counts(regions) + 1e-9
        parts.append((regions, low * shares / shares.sum(), high * shares / shares.sum()))
    regions, low, high = map(np.concatenate, zip(*parts, strict=True))
    return Targets(regions, low, high, targets.size, tiles=True)


def needs_map(example: Example, large_tiles: bool) -> bool:
    """Whether a teacher shares its labels out: a guess, and perhaps a grid of `large_tiles`."""
    targets = Targets.marked(example.photo)
    if targets.tiles and large_tiles and targets.fills_bounds:
        return bool(np.median(targets.regions[:, 2:].max(axis=1)) * _FINE_TILES > max(targets.size))
    return lacks_tiles(example)


def lacks_tiles(example: Example) -> bool:
    targets = Targets.marked(example.photo)
    return not targets.tiles and targets.points is None


def tile_targets(
    context: Context, examples: list[Example], large_tiles: bool = False
) -> list[Targets]:
    """Each photo's labels as tiles. If there is a teacher, coarser labels are shared out."""
    targets = []
    for example in examples:
        marked = Targets.marked(example.photo)
        pointed = marked.points is not None and len(marked.points)
        targets.append(marked.binned(_POINTS_TILE) if pointed else Targets.spanning(example.photo))
    guessed = [
        index
        for index, each in enumerate(examples)
        if context.teacher and needs_map(each, large_tiles)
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


def teachers_cache(context: Context) -> FeatureCache:
    """What it made of each photo, by fingerprint: a map, and perhaps sizes and `CELL_FEATURES`."""
    return FeatureCache(context.workspace.path / "maps")


def _maps(context: Context, examples: list[Example]) -> Iterator[tuple[CountMap, Floats | None]]:
    """The teacher's map of each photo, and its sizes."""
    if not examples:
        return
    assert context.teacher
    model, cache = Model.open(context.teacher.path), teachers_cache(context)
    if context.unlabelled and CELL_FEATURES in model.graph.outputs:
        model = replace(model, graph=model.graph.with_cell_features())
    for example in context.progress.track(f"Counting with {model.name}", examples):
        if (key := example.fingerprint) not in cache:
            [view] = model.begun([model.read(example.photo.path, "whole")])
            found = model.predict(view)
            arrays: dict[str, NDArray[Any]] = {
                "cells": found.map.cells if found else np.zeros((1, 1), "f")
            }
            if found and found.sizes is not None:
                arrays["sizes"] = found.sizes
            if view.first and view.first.cell_features is not None:
                arrays[CELL_FEATURES] = view.first.cell_features.astype(np.float16)
            cache[key] = arrays
            context.save_clock()
        stored = cache[key]
        yield CountMap(stored["cells"], example.photo.size), stored.get("sizes")
