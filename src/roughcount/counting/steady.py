"""Counting one camera's frames, which have much in common."""

import os
import threading

from PIL import Image

from roughcount.core.estimate import Estimate
from roughcount.counting.model import Model
from roughcount.counting.scale import Scale
from roughcount.counting.view import Framing

# More counts at once than there are cores are no faster, and each takes its own working memory.
_CORES = threading.Semaphore(max(2, os.cpu_count() or 2))


class SteadyCounter:
    def __init__(self, model: Model, scale: Scale | None = None) -> None:
        self._model, self._scale = model, scale
        self._framings: dict[tuple[int, int], Framing] = {}

    def count(self, image: Image.Image) -> Estimate:
        # Settled once for each size, so that a count never jumps between two frames.
        view = self._model.read(image, self._framings.get(image.size, self._scale))
        if not view.blackout:
            self._framings[image.size] = view.framing
        with _CORES:
            return self._model.count(view)
