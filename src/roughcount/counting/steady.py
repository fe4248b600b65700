"""Counting a fixed camera's frames: what is settled stays so, and what is unchanged is kept."""

import threading
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from roughcount.core.estimate import Estimate
from roughcount.counting.changes import Signature
from roughcount.counting.glance import reduced
from roughcount.counting.graph import TiledGraph
from roughcount.counting.model import Model
from roughcount.counting.orientation import find_upright
from roughcount.counting.prediction import Prediction
from roughcount.counting.runtime import cores
from roughcount.counting.scale import Scale
from roughcount.counting.tile_memory import TileMemory
from roughcount.counting.tiles import predict_view
from roughcount.counting.view import Framing, View

# Closer looks are left out while they move the count by fewer people than this.
_WORTH_A_LOOK = 1.0
# That is tested again after so many counts, or when the crowd has grown by this much.
_COUNTS_SETTLED = 60
_GROWTH, _MORE_PEOPLE = 1.5, 3.0
# With more of the picture changed than this, the camera may have moved.
_MOST_CHANGED = 0.3

# More counts at once than there are cores are no faster, and each takes its own working memory.
_CORES = threading.Semaphore(max(2, cores()))


@dataclass
class _Settled:
    turns: int
    looks_closer: bool
    most_people: float
    counts_left: int = _COUNTS_SETTLED


class SteadyCounter:
    """For one camera, on one thread at a time."""

    def __init__(self, model: Model, scale: Scale | None = None) -> None:
        self.tiles = TileMemory()
        if isinstance(model.graph, TiledGraph):
            model = replace(model, graph=model.graph.with_encoder(self.tiles.around))
        self._model, self._scale = model, scale
        self._closely = model.upright()
        self._once = self._closely.with_preprocessing(glance=None, zooms=False)
        self._framings: dict[tuple[int, int], Framing] = {}
        self._settled: _Settled | None = None
        self._latest: tuple[Signature, Estimate] | None = None

    def count(self, image: Image.Image) -> Estimate:
        signature, latest = Signature(image), self._latest
        if latest and latest[1].counted and signature.matches(latest[0]):
            return latest[1]
        # Settled once for each size, so that a count never jumps between two frames.
        view = self._model.read(image, self._framings.get(image.size, self._scale))
        if not view.blackout:
            self._framings[image.size] = view.framing
        moved = latest is not None and signature.changed_share(latest[0]) > _MOST_CHANGED
        with _CORES:
            if moved or view.pixels is None:
                self._settled, estimate = None, self._model.count(view)
            else:
                estimate = self._model.estimate(self._predict(view))
        self.tiles.end_frame()
        self._latest = signature, estimate
        return estimate

    def _predict(self, view: View) -> Prediction:
        settled = self._settled
        if settled is None or settled.counts_left == 0:
            return self._settle(view)
        settled.counts_left -= 1
        prediction = self._look(view, settled.turns, settled.looks_closer)
        return prediction if prediction.map.sum() <= settled.most_people else self._settle(view)

    def _settle(self, view: View) -> Prediction:
        """Find which way is up, and whether one pass is enough."""
        card, once = self._model.card, self._look(view, 0, closer=False)
        network = partial(predict_view, self._model.graph, card.preprocessing)
        pixels = self._turned(view, 0, closer=False).pixels
        assert pixels is not None
        if turns := find_upright(network, card.orientation, pixels, once)[0]:
            once = self._look(view, turns, closer=False)
        can_look = card.preprocessing.glance or card.preprocessing.zooms
        closely = self._look(view, turns, closer=True) if can_look else once
        worth_it = abs(closely.map.sum() - once.map.sum()) > _WORTH_A_LOOK
        people = closely.map.sum()
        # It is the people who show which way is up, so an empty scene settles little.
        most = _GROWTH * people + (_MORE_PEOPLE if people >= 2 else 2.0)
        self._settled = _Settled(turns, worth_it, most)
        return closely if worth_it else once

    def _look(self, view: View, turns: int, closer: bool) -> Prediction:
        model = self._closely if closer else self._once
        prediction = model.predict(self._turned(view, turns, closer))
        assert prediction is not None
        return prediction.turned(turns) if turns else prediction

    def _turned(self, view: View, turns: int, closer: bool) -> View:
        """Upright, and at the size of a glance unless it is for a `closer` look."""
        assert view.pixels is not None and isinstance(view.source, Image.Image)
        pixels, preprocessing = view.pixels, self._model.card.preprocessing
        if not closer and preprocessing.glance and isinstance(self._model.graph, TiledGraph):
            pixels = reduced(pixels, preprocessing.glance, preprocessing.multiple)
        if not turns:
            return replace(view, pixels=pixels)
        source = view.source.rotate(-90 * turns, expand=True)
        size = view.size[::-1] if turns % 2 else view.size
        return replace(view, source=source, size=size, pixels=np.rot90(pixels, -turns))
