"""A model: from a photo to its prediction, from coarse to fine, and on to an estimate."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.counting.branch import TileZoomer
from roughcount.counting.card import Card
from roughcount.counting.fisheye import image_circle, with_panorama
from roughcount.counting.folder import (
    BRANCH,
    BUNDLED_NAME,
    FAST_NAME,
    GRAPH,
    ModelFolder,
    ModelSource,
)
from roughcount.counting.glance import look_again, reduced
from roughcount.counting.graph import Graph, TiledGraph, open_graph
from roughcount.counting.mosaic import predict_in_windows, without_uncovered
from roughcount.counting.orientation import find_upright, turning_back
from roughcount.counting.prediction import Prediction
from roughcount.counting.predictors import small_people
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.resizing import is_resized
from roughcount.counting.tiles import assemble, pieces
from roughcount.counting.view import Framing, View, read_view
from roughcount.counting.zoom import zoom_in
from roughcount.errors import ModelError
from roughcount.inputs.photos import PhotoSource, Size
from roughcount.progress import Progress

# Cautions are for the few pictures that deserve them: far beyond the usual, or mostly too small.
_UNFAMILIAR = 1.3
_SMALL_SHARE = 0.6
_FEWEST_SMALL = 3.0


@dataclass(frozen=True, eq=False)
class Model:
    """A model folder with its graph loaded. Threads may share it."""

    folder: ModelFolder
    graph: Graph
    name: str
    """What records call it."""
    device: str = "cpu"
    branch: Graph | None = None
    """A quicker network, which takes the closer looks at a crowd."""

    @classmethod
    def open(
        cls, source: ModelSource = None, device: str = "cpu", threads: int | None = None
    ) -> "Model":
        folder = ModelFolder.open(source)
        graph = open_graph(folder.verified(GRAPH), device, threads)
        has_branch = BRANCH in folder.card.checksums
        branch = open_graph(folder.verified(BRANCH), device, threads) if has_branch else None
        return cls(folder, graph, folder.path.resolve().name, device, branch)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as its folder's place, which the other process must be able to read."""
        return Model.open, (self.folder.source, self.device)

    @property
    def card(self) -> Card:
        return self.folder.card

    def with_preprocessing(self, **changes: Any) -> "Model":
        """The same model, looking at photos in another way."""
        card = self.card.derive(preprocessing=self.card.preprocessing.derive(**changes))
        return replace(self, folder=replace(self.folder, card=card))

    def upright(self) -> "Model":
        """The same model, for pictures that are known to be the right way up."""
        return replace(self, folder=replace(self.folder, card=self.card.derive(orientation=())))

    def read(self, photo: PhotoSource, scale: Framing | None = None) -> View:
        """Decode a photo, which another thread may do while the model counts."""
        view = read_view(self.card, photo, scale)
        if scale is None and is_resized(self.graph, self.card.preprocessing, view):
            return read_view(self.card, view.source, "fit")
        return view

    def predict(
        self, photo: PhotoSource | View, progress: Progress | None = None
    ) -> Prediction | None:
        """The map over the whole upright picture. `None` if that shows nothing."""
        view = photo if isinstance(photo, View) else self.read(photo)
        prediction = None
        if view.pixels is not None:
            prediction = self._coarse_to_fine(
                view.pixels, view.source, view.size, view.first, view.wanted
            )
            if self.card.preprocessing.dewarps and (circle := image_circle(view.pixels, view.size)):
                flat = self.with_preprocessing(dewarps=False).upright()
                prediction = with_panorama(flat.predict, prediction, view.source, circle)
        elif view.seen is not None:
            name = Path(view.source).name if isinstance(view.source, str | os.PathLike) else None
            track = partial((progress or Progress()).track, f"Counting {name or 'the picture'}")
            # The scale is settled, and at a glance the smallest people would not show.
            exact = self.with_preprocessing(glance=None)
            with view.picture() as picture:
                prediction = predict_in_windows(
                    exact._in_window, self.card.preprocessing, picture, view.seen, track
                )
        return prediction and without_uncovered(prediction.over(view.size), view.covered)

    def encode(self, photo: PhotoSource) -> Prediction:
        """One pass at the working size, whose `cell_features` can be given to any other head."""
        pixels, size = self.card.preprocessing.read(photo)
        once = self.with_preprocessing(glance=None, zooms=False)
        once = replace(once, graph=self.graph.with_cell_features())
        return once._coarse_to_fine(pixels, photo, size)

    def count(self, photo: PhotoSource | View, progress: Progress | None = None) -> Estimate:
        view = photo if isinstance(photo, View) else self.read(photo)
        if prediction := self.predict(view, progress):
            estimate = self.estimate(prediction)
        else:
            estimate = Estimate.without_count(view.size, blackout=True, model=self.name)
        return replace(estimate, georeference=view.georeference)

    def estimate(self, prediction: Prediction) -> Estimate:
        card, count_map = self.card, prediction.map
        unfamiliarity = card.range.unfamiliarity(prediction.features)
        small = small_people(prediction).sum()
        cautions = {
            "unfamiliar": unfamiliarity > _UNFAMILIAR,
            "too_small": small > max(_FEWEST_SMALL, _SMALL_SHARE * count_map.sum()),
        }
        return Estimate(
            count_map,
            card.range.interval(prediction),
            unfamiliarity,
            cautions=tuple(name for name, applies in cautions.items() if applies),
            model=self.name,
            subject=card.subject,
            of_people=self.folder.source in (BUNDLED_NAME, FAST_NAME),
            marks=prediction.marks,
            sizes=prediction.sizes,
            class_intervals={
                name: own.interval(replace(prediction, map=count_map.of_class(name)))
                for name, own in card.classes.items()
            },
        )

    def begun(self, views: Sequence[View]) -> list[View]:
        """The same views with their first passes, made together so as to fill a GPU's batches."""
        firsts = iter(self._passes([self._glance(x.pixels) for x in views if x.pixels is not None]))
        return [x if x.pixels is None else replace(x, first=next(firsts)) for x in views]

    def _coarse_to_fine(
        self,
        pixels: Pixels,
        photo: PhotoSource,
        size: Size,
        first: Prediction | None = None,
        wanted: NDArray[np.bool_] | None = None,
    ) -> Prediction:
        """The policies in their order: a glance, orientation, a second look, and zoom."""
        preprocessing, glance = self.card.preprocessing, self._glance(pixels)
        first = first or self._pass(glance)
        stride = len(glance) // first.map.shape[0]
        turns, latest = find_upright(self._pass, self.card.orientation, glance, first)
        if glance is not pixels and isinstance(self.graph, TiledGraph):
            latest = look_again(self.graph, self.branch, np.rot90(pixels, -turns), latest)
        latest = latest.turned(turns).over(size)
        if preprocessing.zooms:
            network, some = turning_back(self._pass, turns), None
            if isinstance(self.graph, TiledGraph):
                some = turning_back(TileZoomer(self.graph, self.branch), turns)
            latest = zoom_in(network, latest, photo, stride, preprocessing.multiple, wanted, some)
        if not np.isfinite(latest.map.layers).all():
            raise ModelError(f"The model in {self.folder.path} gave a count that is no number.")
        layers = latest.map.layers.clip(min=0) * np.float32(self.card.gain)
        return replace(latest, map=CountMap(layers, size, tuple(self.card.classes)))

    def _in_window(self, pixels: Pixels) -> Prediction:
        return self._coarse_to_fine(pixels, pixels, (pixels.shape[1], pixels.shape[0]))

    def _glance(self, pixels: Pixels) -> Pixels:
        share = self.card.preprocessing.glance
        tiled = isinstance(self.graph, TiledGraph)
        return (
            reduced(pixels, share, self.card.preprocessing.multiple) if share and tiled else pixels
        )

    def _pass(self, pixels: Pixels) -> Prediction:
        return self._passes([pixels])[0]

    def _passes(self, views: Sequence[Pixels]) -> list[Prediction]:
        preprocessing = self.card.preprocessing
        cut = [pieces(preprocessing, view) for view in views]
        parts = iter(self.graph.many([piece for each in cut for piece in each]))
        return [
            assemble(self.graph, preprocessing, view, list(islice(parts, len(each))))
            for view, each in zip(views, cut, strict=True)
        ]
