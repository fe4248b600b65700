"""A model: from a photo's pixels to its count map and its spread."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.core.spread import Spread
from roughcount.counting.card import Card
from roughcount.counting.folder import GRAPH, ModelFolder, ModelSource
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.runtime import Graph
from roughcount.counting.views import Reading, assemble, is_blank, pieces
from roughcount.counting.zoom import zoom_in
from roughcount.errors import ModelError
from roughcount.inputs.photos import PhotoSource, Size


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
        preprocessing, calibration = self.card.preprocessing, self.card.calibration
        cells, features = first
        if is_blank(view):
            return Estimate(CountMap(np.zeros_like(cells), size), blackout=True, model=self.name)
        if preprocessing.zooms:
            cells = zoom_in(self.graph, cells, preprocessing.multiple, photo, size)
        if not np.isfinite(cells).all():
            raise ModelError(f"The model in {self.folder.path} gave a count that is no number.")
        half_width, unfamiliarity = calibration.doubt(features)
        return Estimate(
            CountMap(cells.clip(min=0) * np.float32(calibration.gain), size),
            Spread(calibration.offset, half_width),
            unfamiliarity,
            cautions=(),
            model=self.name,
        )
