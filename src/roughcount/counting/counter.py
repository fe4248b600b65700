"""Counting one photo with a model folder."""

from dataclasses import dataclass

import numpy as np

from roughcount.counting.card import Card
from roughcount.counting.count_map import CountMap
from roughcount.counting.folder import GRAPH, ModelFolder, ModelSource
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.runtime import Graph
from roughcount.counting.views import is_blank, read_view
from roughcount.counting.zoom import zoom_in
from roughcount.errors import ModelError
from roughcount.inputs.photos import PhotoSource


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


class Counter:
    """Counts photos with one model. Threads may share it."""

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self._graph = Graph(folder.verified(GRAPH))

    @property
    def card(self) -> Card:
        return self.folder.card

    def count(self, photo: PhotoSource) -> Estimate:
        """Count a path, a PIL image, or an RGB uint8 array of shape (height, width, 3)."""
        return self.count_view(photo, *self.card.preprocessing.read(photo))

    def count_view(self, photo: PhotoSource, view: Pixels, size: tuple[int, int]) -> Estimate:
        """The second half of `count`, for callers that decode on another thread."""
        preprocessing = self.card.preprocessing
        cells, features = read_view(self._graph, preprocessing, view)
        if is_blank(view):
            return Estimate(0.0, 0.0, 0.0, CountMap(np.zeros_like(cells), size), blank=True)
        if preprocessing.zooms:
            cells = zoom_in(self._graph, cells, preprocessing.multiple, photo, size)
        if not np.isfinite(cells).all():
            raise ModelError(f"The model in {self.folder.path} gave a count that is no number.")
        count_map = CountMap(cells.clip(min=0), size)
        count = float(count_map.sum())
        familiarity = self.card.calibration.familiarity
        unfamiliarity = familiarity.unfamiliarity(features) if familiarity else 0.0
        low, high = self.card.calibration.range(count, unfamiliarity)
        return Estimate(count, low, high, count_map, unfamiliarity)

    def part_range(self, estimate: Estimate, count: float) -> tuple[float, float]:
        """The range for a part of the photo, such as a zone, that holds `count`."""
        low, high = self.card.calibration.range(count, estimate.unfamiliarity)
        return low, min(high, estimate.high)


def load(model: ModelSource = None) -> Counter:
    """Load a model folder, or the bundled model when none is given."""
    return Counter(ModelFolder.open(model))
