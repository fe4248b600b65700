"""What a network, or a whole model, says of one picture before any range."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap
from roughcount.counting.preprocessing import Pixels

Floats: TypeAlias = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Prediction:
    map: CountMap
    features: Floats
    """What the whole picture looks like."""
    sizes: Floats | None = None
    """For each cell, how many of the picture's pixels a head is across, if the network tells."""
    seen_sizes: Floats | None = None
    """The same in the pixels that the network had to go by."""
    cell_features: Floats | None = None
    """What each cell looks like, for another head to read: (rows, columns, length)."""
    encoded: tuple[Floats, Floats] | None = None
    """What a tiled encoder made of the tiles and of the overview, for a second look to reuse."""
    marks: NDArray[np.float64] | None = None
    """Given only if the map has become too coarse to read them from."""
    pictures: float = 1.0
    """For a mosaic, how many equally full pictures its count amounts to."""

    @classmethod
    def of(
        cls,
        pixels: Pixels,
        layers: Floats,
        features: Floats,
        sizes: Floats | None = None,
        cell_features: Floats | None = None,
    ) -> "Prediction":
        """From a network's outputs for `pixels`."""
        count_map = CountMap(layers, (pixels.shape[1], pixels.shape[0]))
        return cls(count_map, features, sizes, sizes, cell_features)

    def over(self, size: tuple[int, int]) -> "Prediction":
        """For the same picture at another `size`."""
        factors = np.divide(size, self.map.size)
        return replace(
            self,
            map=replace(self.map, size=size),
            sizes=None if self.sizes is None else self.sizes * math.sqrt(factors.prod()),
            marks=None if self.marks is None else self.marks * factors,
        )

    def turned(self, turns: int) -> "Prediction":
        """For the picture after so many anticlockwise quarter turns."""

        def turn(grid: Floats | None, axes: tuple[int, int] = (0, 1)) -> Any:
            return None if grid is None else np.rot90(grid, turns, axes).copy()

        size = self.map.size[::-1] if turns % 2 else self.map.size
        return Prediction(
            replace(self.map, layers=turn(self.map.layers, (1, 2)), size=size),
            self.features,
            turn(self.sizes),
            turn(self.seen_sizes),
            turn(self.cell_features),
        )


Network: TypeAlias = Callable[[Pixels], Prediction]
"""One pass over a picture, exported or not. The policies of `counting` each wrap one."""
