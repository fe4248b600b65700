"""Counting photos with a model folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from roughcount.counting.card import Card
from roughcount.counting.count_map import CountMap
from roughcount.counting.folder import GRAPH, ModelFolder, ModelSource
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.runtime import Graph
from roughcount.counting.views import Reading, assemble, is_blank, pieces
from roughcount.counting.zoom import zoom_in
from roughcount.errors import ModelError
from roughcount.inputs.photos import PhotoSource, Size


@dataclass(frozen=True, eq=False)
class Estimate:
    """A count, its 90% range, and the map that sums to it."""

    count: float
    low: float
    high: float
    map: CountMap
    unfamiliarity: float = 0.0
    """Above 1, the photo is unlike those that calibrated the model, and the range is wider."""
    blank: bool = False
    """The picture is one flat colour, so its count is 0 whatever the model says."""
    half_width: float = 0.0
    """Of the range, in the logarithms that the card's calibration uses."""


class Counter:
    """Counts photos with one model. Threads may share it."""

    def __init__(self, folder: ModelFolder, graph: Graph | None = None) -> None:
        self.folder = folder
        self.graph = graph or Graph(folder.verified(GRAPH))

    @property
    def card(self) -> Card:
        return self.folder.card

    def count(self, photo: PhotoSource) -> Estimate:
        """Count a path, a PIL image, or an RGB uint8 array of shape (height, width, 3)."""
        view, size = self.card.preprocessing.read(photo)
        return self.finish(photo, view, size, self.first_pass([view])[0])

    def first_pass(self, views: Sequence[Pixels]) -> list[Reading]:
        """The middle of `count`, for callers that decode ahead and fill a GPU's batches."""
        preprocessing = self.card.preprocessing
        cut = [pieces(preprocessing, view) for view in views]
        readings = iter(self.graph.many([piece for each in cut for piece in each]))
        return [
            assemble(self.graph, preprocessing, view, list(islice(readings, len(each))))
            for view, each in zip(views, cut, strict=True)
        ]

    def finish(self, photo: PhotoSource, view: Pixels, size: Size, first: Reading) -> Estimate:
        """The end of `count`: zoom in where it is needed, and give the range."""
        preprocessing, calibration = self.card.preprocessing, self.card.calibration
        cells, features = first
        if is_blank(view):
            return Estimate(0.0, 0.0, 0.0, CountMap(np.zeros_like(cells), size), blank=True)
        if preprocessing.zooms:
            cells = zoom_in(self.graph, cells, preprocessing.multiple, photo, size)
        if not np.isfinite(cells).all():
            raise ModelError(f"The model in {self.folder.path} gave a count that is no number.")
        count_map = CountMap(cells.clip(min=0) * np.float32(calibration.gain), size)
        count = float(count_map.sum())
        half_width, unfamiliarity = calibration.doubt(features)
        low, high = calibration.range(count, half_width)
        return Estimate(count, low, high, count_map, unfamiliarity, half_width=half_width)

    def part_range(self, estimate: Estimate, count: float) -> tuple[float, float]:
        """The range for a part of the photo, such as a zone, that holds `count`."""
        low, high = self.card.calibration.range(count, estimate.half_width)
        return low, min(high, estimate.high)


def load(model: ModelSource = None, device: str = "cpu") -> Counter:
    """Load a model folder, or the bundled model when none is given, on "cpu" or "cuda"."""
    folder = ModelFolder.open(model)
    return Counter(folder, Graph(folder.verified(GRAPH), device))
