"""A model's graph as a network. One that reads tiles is run as an encoder and a head."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.counting.cutting import cut, parse
from roughcount.counting.prediction import Floats, Prediction
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.runtime import Session, cores
from roughcount.counting.slicer import nearest
from roughcount.counting.tiles import cut_tiles

INPUT = "pixels"
MAP, FEATURES, CELL_FEATURES, SIZES = OUTPUTS = ("map", "features", "cell_features", "sizes")
TILES, TILE_FEATURES, JOINED, OVERVIEW = SEAMS = ("tiles", "tile_features", "joined", "overview")
"""The outputs at which a graph is cut: into and out of its encoder, and the two into its head."""

EncodeTiles: TypeAlias = Callable[[Sequence[Pixels]], list[Floats]]
"""From square tiles to the features of each: (rows, columns, length)."""

_GPU_BATCH_PIXELS = 6_400_000
# Each tile that is being encoded takes about 25 MB.
_MOST_AT_ONCE = 8
# After a pass this large the runtime gives its working memory back, since the photo behind it may
# be decoded again, at full size, to zoom in.
_LARGE_PIXELS = 1_200_000


class Graph:
    """Maps a picture (height, width, 3; uint8; RGB) to its prediction, in one pass."""

    def __init__(self, session: Session, device: str) -> None:
        self._session, self.outputs = session, session.outputs
        self._wanted = [MAP, FEATURES, *self.outputs & {SIZES}]
        self.batch_pixels = _GPU_BATCH_PIXELS if device == "cuda" and session.takes_batches else 0
        """How many pixels to run at once. A CPU is fastest on one picture at a time."""

    def __call__(self, pixels: Pixels) -> Prediction:
        return self.many([pixels])[0]

    def with_cell_features(self) -> "Graph":
        """The same graph, whose predictions keep their `cell_features`."""
        graph = copy.copy(self)
        graph._wanted = [*self._wanted, CELL_FEATURES]
        return graph

    def many(self, pictures: Sequence[Pixels]) -> list[Prediction]:
        """A prediction for each. Neighbours of one shape may run as one batch."""
        return [each for batch in self._batches(pictures) for each in self._run(batch)]

    def _batches(self, pictures: Sequence[Pixels]) -> list[list[Pixels]]:
        batches = []
        for (height, width, _), neighbours in groupby(pictures, np.shape):
            alike, most = list(neighbours), max(1, self.batch_pixels // (height * width))
            batches += [alike[start : start + most] for start in range(0, len(alike), most)]
        return batches

    def _run(self, pictures: Sequence[Pixels]) -> list[Prediction]:
        large = pictures[0].size > 3 * _LARGE_PIXELS
        outputs = self._session.run(self._wanted, {INPUT: np.stack(pictures)}, release=large)
        return [self._prediction(*each) for each in zip(pictures, *outputs, strict=True)]

    def _prediction(self, pixels: Pixels, *outputs: Floats) -> Prediction:
        named = dict(zip(self._wanted, outputs, strict=True))
        return Prediction.of(
            pixels, named[MAP], named[FEATURES], named.get(SIZES), named.get(CELL_FEATURES)
        )


class TiledGraph(Graph):
    """Its encoder reads each tile alone, so a tile's features can be kept, or never made.

    It reads `at_once` tiles side by side. A core for each is faster than all cores on one.
    """

    def __init__(
        self, encoder: Session, head: Session, side: int, cells: int, device: str, at_once: int
    ) -> None:
        super().__init__(head, device)
        self._at_once = at_once
        self._encoder, self.side, self.cells_a_side = encoder, side, cells
        self.encode_tiles: EncodeTiles = self._encode_tiles

    def with_encoder(self, wrap: Callable[[EncodeTiles], EncodeTiles]) -> "TiledGraph":
        """The same graph with something round its encoder, such as a memory of earlier tiles."""
        graph = copy.copy(self)
        graph.encode_tiles = wrap(self.encode_tiles)
        return graph

    def with_head(self, head: Session) -> "TiledGraph":
        """The same encoder under another head."""
        graph = copy.copy(self)
        graph._session, graph.outputs, graph._wanted = head, head.outputs, [MAP, FEATURES]
        return graph

    def encode(self, pixels: Pixels) -> Floats:
        """The features of all tiles on one grid: (rows, columns, length)."""
        return self._joined(pixels, self.encode_tiles([x for _, x in cut_tiles(pixels, self.side)]))

    def only(
        self, pixels: Pixels, chosen: NDArray[np.bool_], earlier: Prediction | None = None
    ) -> Prediction:
        """Good only in the `chosen` tiles.

        The head looks across their edges, and there sees an `earlier` pass or else the overview.
        """
        tiles = [each for each in cut_tiles(pixels, self.side) if chosen[each[0].core]]
        known = earlier.encoded if earlier else None
        encoded = self.encode_tiles([x for _, x in tiles] + ([] if known else self._whole(pixels)))
        coarse, overview = known or (encoded[-1], encoded[-1])
        shape = chosen.shape[0] * self.cells_a_side, chosen.shape[1] * self.cells_a_side
        joined = nearest(coarse, shape)
        for (window, _), own in zip(tiles, encoded, strict=False):
            joined[window.core_in(shape)] = own
        return self._head(pixels, joined, overview)

    def _run(self, pictures: Sequence[Pixels]) -> list[Prediction]:
        return [self._read(each) for each in pictures]

    def _read(self, pixels: Pixels) -> Prediction:
        tiles = [tile for _, tile in cut_tiles(pixels, self.side)]
        encoded = self.encode_tiles(tiles + self._whole(pixels))
        return self._head(pixels, self._joined(pixels, encoded[: len(tiles)]), encoded[-1])

    def _whole(self, pixels: Pixels) -> list[Pixels]:
        """The overview, which is the picture squeezed into one tile, if the head reads one."""
        if OVERVIEW not in self._session.inputs:
            return []
        tiles = pixels.shape[1] // self.side, pixels.shape[0] // self.side
        return [np.array(Image.fromarray(pixels).reduce(tiles))]

    def _joined(self, pixels: Pixels, tiles: list[Floats]) -> Floats:
        across = pixels.shape[1] // self.side
        return np.vstack([np.hstack(tiles[x : x + across]) for x in range(0, len(tiles), across)])

    def _head(self, pixels: Pixels, joined: Floats, overview: Floats) -> Prediction:
        known: dict[str, Pixels | Floats] = {INPUT: pixels, JOINED: joined, OVERVIEW: overview}
        outputs = self._session.run(self._wanted, {x: known[x][None] for x in self._session.inputs})
        prediction = self._prediction(pixels, *(each[0] for each in outputs))
        return replace(prediction, encoded=(joined, overview))

    def _encode_tiles(self, tiles: Sequence[Pixels]) -> list[Floats]:
        def encode(batch: list[Pixels]) -> Floats:
            return self._encoder.run([TILE_FEATURES], {TILES: np.array(batch, np.float32)})[0]

        with ThreadPoolExecutor(self._at_once) as pool:
            return [tile for batch in pool.map(encode, self._batches(tiles)) for tile in batch]


def open_graph(path: Path, device: str = "cpu", threads: int | None = None) -> Graph:
    content = path.read_bytes()
    if device == "cpu" and TILE_FEATURES.encode() not in content:
        return Graph(Session(content, path, device, threads), device)
    model = parse(content, path)
    del content
    if device != "cpu":
        from roughcount.counting.dequantising import to_float

        to_float(model)
    names = [each.name for each in model.graph.output]
    if TILE_FEATURES not in names:
        return Graph(Session(model.SerializeToString(), path, device, threads), device)
    # A head without an overview reads the pixels instead, for their colours.
    into_head = [JOINED, OVERVIEW if OVERVIEW in names else INPUT]
    encoder = Session(cut(model, [TILES], [TILE_FEATURES]).SerializeToString(), path, device, 1)
    part = cut(model, into_head, [x for x in names if x in OUTPUTS])
    head = Session(part.SerializeToString(), path, device, threads)
    at_once = threads or min(cores(), _MOST_AT_ONCE) if device == "cpu" else 1
    side, cells = (
        model.graph.output[names.index(x)].type.tensor_type.shape.dim[1].dim_value
        for x in (TILES, TILE_FEATURES)
    )
    return TiledGraph(encoder, head, side, cells, device, at_once)
