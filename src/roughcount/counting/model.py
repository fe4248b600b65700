"""A model: from a photo's pixels to its count map and its spread."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.counting.card import Card
from roughcount.counting.clues import Sight
from roughcount.counting.folder import GRAPH, ModelFolder, ModelSource
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.runtime import Graph
from roughcount.counting.turning import set_upright
from roughcount.counting.views import Reading, assemble, pieces
from roughcount.counting.zoom import zoom_in
from roughcount.errors import ModelError
from roughcount.inputs.photos import PhotoSource, Size

# Cautions are for the few pictures that deserve them: far beyond the usual, or mostly too small.
_UNFAMILIAR = 1.3
_SMALL_SHARE = 0.6
_FEWEST_SMALL = 3.0


class Model:
    """A model folder with its graph loaded. Threads may share it."""

    def __init__(self, folder: ModelFolder, graph: Graph) -> None:
        self.folder, self.graph = folder, graph
        self.name = folder.path.resolve().name
        """What records call it."""

    @classmethod
    def open(
        cls, source: ModelSource = None, device: str = "cpu", threads: int | None = None
    ) -> "Model":
        folder = ModelFolder.open(source)
        return cls(folder, Graph(folder.verified(GRAPH), device, threads))

    @property
    def card(self) -> Card:
        return self.folder.card

    def count(self, photo: PhotoSource) -> Estimate:
        """The three steps below, which a caller may take apart to decode ahead and to batch."""
        view, size = self.read(photo)
        return self.finish(photo, view, size, self.first_pass([view])[0])

    def read(self, photo: PhotoSource) -> tuple[Pixels, Size]:
        """The photo at the size that the model looks at, and its own upright size."""
        return self.card.preprocessing.read(photo)

    def first_pass(self, views: Sequence[Pixels]) -> list[Reading]:
        """Run the graph over several views, which fills a GPU's batches."""
        preprocessing = self.card.preprocessing
        cut = [pieces(preprocessing, view) for view in views]
        readings = iter(self.graph.many([piece for each in cut for piece in each]))
        return [
            assemble(self.graph, preprocessing, view, list(islice(readings, len(each))))
            for view, each in zip(views, cut, strict=True)
        ]

    def finish(self, photo: PhotoSource, view: Pixels, size: Size, first: Reading) -> Estimate:
        """Zoom in where it is needed, and give the spread."""
        return self.estimate(self.look_closer(photo, view, size, first))

    def look_closer(self, photo: PhotoSource, view: Pixels, size: Size, first: Reading) -> Sight:
        preprocessing = self.card.preprocessing
        network, first = set_upright(self.graph, self.card.calibration.turn_weights, view, first)
        cells, _, sizes = first
        if preprocessing.zooms:
            side = len(view) // len(cells)
            cells, _, sizes = zoom_in(network, first, side, preprocessing.multiple, photo, size)
        if not np.isfinite(cells).all():
            raise ModelError(f"The model in {self.folder.path} gave a count that is no number.")
        if sizes is not None:
            # Enlarging a photo adds no detail.
            sizes = sizes * min(1.0, math.sqrt(3 * size[0] * size[1] / view.size))
        count_map = CountMap(cells.clip(min=0) * np.float32(self.card.calibration.gain), size)
        return Sight(count_map, first.features, sizes)

    def estimate(self, sight: Sight) -> Estimate:
        calibration = self.card.calibration
        unfamiliarity = calibration.unfamiliarity(sight.features)
        cautions = {
            "unfamiliar": unfamiliarity > _UNFAMILIAR,
            "too_small": sight.small() > max(_FEWEST_SMALL, _SMALL_SHARE * sight.map.sum()),
        }
        return Estimate(
            sight.map,
            calibration.spread(sight),
            unfamiliarity,
            cautions=tuple(name for name, applies in cautions.items() if applies),
            model=self.name,
            subject=self.card.subject,
        )
