"""The counter: what a Python program counts with."""

from roughcount.core.estimate import Estimate
from roughcount.counting.card import Card
from roughcount.counting.folder import ModelFolder, ModelSource
from roughcount.counting.model import Model
from roughcount.inputs.photos import PhotoSource


class Counter:
    """Counts with one model. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def folder(self) -> ModelFolder:
        return self.model.folder

    @property
    def card(self) -> Card:
        return self.model.card

    def count(self, photo: PhotoSource) -> Estimate:
        """Count a path, a PIL image, or an RGB uint8 array of shape (height, width, 3)."""
        return self.model.count(photo)


def load(model: ModelSource = None, device: str = "cpu") -> Counter:
    """Load a model folder, or the bundled model when none is given, on "cpu" or "cuda"."""
    return Counter(Model.open(model, device))
