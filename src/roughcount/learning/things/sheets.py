"""Photos as the encoder sees them, at the scale that their things set."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roughcount.core.labels import Region
from roughcount.counting.graph import EncodeTiles, TiledGraph
from roughcount.counting.mosaic import read_window, windows_of
from roughcount.counting.prediction import Floats
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.view import View
from roughcount.inputs.photos import Size

STRIDE = 14
"""The encoder's pixels to a cell."""

# Cells across a thing, and the most tiles that a photo may take for it.
_CELLS_AND_TILES = (4.0, 16), (3.0, 30), (2.0, math.inf)
_MOST_ENLARGEMENT = 4.0
_TILES_IN_ONE_PIECE = 64
_TILES_KEPT = 256

_in_use: WeakValueDictionary[tuple[str, bytes], Floats] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Sheet:
    """A photo, or one window of a large one."""

    pixels: Pixels
    joined: Floats
    """The encoder's features: (rows, columns, length)."""
    box: Region
    """What it shows of the photo."""
    core: Region
    """What it answers for. The rest belongs to its neighbours."""

    @property
    def cell(self) -> NDArray[np.float64]:
        """The width and height of a cell, in the photo's pixels."""
        return np.divide(self.box[2:], self.joined.shape[1::-1])

    def inputs(self) -> tuple[Pixels, Floats]:
        """For `head.describe`."""
        return self.pixels[None], self.joined[None].astype(np.float32, copy=False)

    def in_cells(self, places: ArrayLike) -> NDArray[np.float64]:
        return np.asarray((np.reshape(places, (-1, 2)) - self.box[:2]) / self.cell, np.float64)


def preprocessing_for(thing: float, size: Size, side: int) -> Preprocessing:
    """For things that are `thing` pixels across in photos of `size`, and tiles of `side`."""
    area = math.prod(size)
    factor = max(
        min(cells * STRIDE / thing, side * math.sqrt(tiles / area), _MOST_ENLARGEMENT)
        for cells, tiles in _CELLS_AND_TILES
    )
    exact = Preprocessing(
        factor=factor,
        min_pixels=math.ceil(area * factor**2),
        max_pixels=_TILES_IN_ONE_PIECE * side**2,
        multiple=side,
    )
    # Whole tiles stretch a small photo, and larger ones must show the things as large as that.
    seen = exact.input_size(size)
    whole = exact.derive(factor=math.sqrt(math.prod(seen) / area), min_pixels=math.prod(seen))
    return (
        whole
        if exact.min_pixels < exact.max_pixels / 2 and whole.input_size(size) == seen
        else exact
    )


def read_sheets(
    graph: TiledGraph, preprocessing: Preprocessing, view: View, wanted: Callable[[Region], bool]
) -> Iterator[Sheet]:
    """The whole photo, or those of its windows whose cores are `wanted`."""
    if view.pixels is not None:
        whole = Region(0, 0, *view.size)
        yield Sheet(view.pixels, graph.encode(view.pixels), whole, whole)
    elif view.seen is not None:
        with view.picture() as picture:
            for window in windows_of(preprocessing, view.seen):
                box, core = (_region(*x.box(view.size)) for x in (window, window.without_margin()))
                if wanted(core) and (found := read_window(preprocessing, picture, window)):
                    yield Sheet(found[0], graph.encode(found[0]), box, core)


@dataclass(frozen=True, eq=False)
class KeptTiles:
    """Holds on to one photo's features. While it lives, no fit or count encodes them again."""

    encoder: str
    """Its checksum."""
    held: dict[bytes, Floats] | None

    def only_reading(self) -> "KeptTiles":
        return replace(self, held=None)

    def around(self, encode: EncodeTiles) -> EncodeTiles:
        """For `TiledGraph.with_encoder`."""

        def remembering(tiles: Sequence[Pixels]) -> list[Floats]:
            keys = [hashlib.sha256(each.tobytes()).digest() for each in tiles]
            known = [_in_use.get((self.encoder, key)) for key in keys]
            new = iter(encode([x for x, own in zip(tiles, known, strict=True) if own is None]))
            features = [next(new) if own is None else own for own in known]
            for key, own in zip(keys, features, strict=True):
                if self.held is not None and len(self.held) < _TILES_KEPT:
                    self.held[key] = _in_use[self.encoder, key] = own
            return features

        return remembering


def _region(left: float, top: float, right: float, bottom: float) -> Region:
    return Region(left, top, right - left, bottom - top)
