"""Counting from exemplars: the photo is encoded once, and every correction only refits the head."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from roughcount.core.estimate import Estimate
from roughcount.core.labels import Region
from roughcount.counting.card import Card, TrainingRun, Validation
from roughcount.counting.folder import GRAPH
from roughcount.counting.intervals import ByDoubt
from roughcount.counting.model import Model
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.view import View, read_view
from roughcount.errors import InputError
from roughcount.inputs.photos import PhotoSource, open_photo, photo_size, rereadable
from roughcount.learning.things import head
from roughcount.learning.things.exemplars import Exemplar, extents_by_class
from roughcount.learning.things.few_shot import SAME_THING, fit_few
from roughcount.learning.things.model import METHOD, FittedModel, encoder_of
from roughcount.learning.things.regression import NOTHING, Described, Mark, distances
from roughcount.learning.things.sheets import (
    STRIDE,
    KeptTiles,
    Sheet,
    preprocessing_for,
    read_sheets,
)
from roughcount.learning.things.stage import Stage
from roughcount.progress import Progress

RANGE = ByDoubt(photos=16, offset=5, least_doubt=0.05, width=0.96, part_power=0.7)
"""benchmarks/things.py calibrates its width on sixteen kinds of thing."""


@dataclass(frozen=True, eq=False)
class _Encoded:
    preprocessing: Preprocessing
    view: View
    sheets: list[Sheet]
    describe: Stage
    described: list[Described]
    tiles: KeptTiles


class ExemplarPredictor:
    """For one photo, on one thread at a time. It keeps nothing but the photo's encoding.

    Each call takes all the exemplars so far, so that it can be undone, or made after a restart.
    """

    def __init__(self, model: Model, photo: PhotoSource) -> None:
        self._base = model.base if isinstance(model, FittedModel) else model
        self._graph = encoder_of(self._base)
        self._photo = photo = rereadable(photo)
        if isinstance(photo, str | os.PathLike):
            self._size = photo_size(photo)
        else:
            self._size = open_photo(photo, lambda _: (1, 1)).size
        self._encoded: _Encoded | None = None

    def fit(self, exemplars: Sequence[Exemplar], progress: Progress | None = None) -> FittedModel:
        """A model that counts things like these, in this photo and in others."""
        extents = extents_by_class(exemplars, self._size)
        # A long thing still needs cells enough across it.
        thing = min(min(math.sqrt(x.prod()), 1.5 * x.min()) for x in extents.values())
        encoded = self._encode(thing, exemplars, progress or Progress())
        described = [
            replace(own, marks=_marks(sheet, exemplars, extents))
            for sheet, own in zip(encoded.sheets, encoded.described, strict=True)
        ]
        rest = fit_few(described, np.array([*extents.values()]) / encoded.sheets[0].cell)
        names = [name for name in extents if name]
        card = self._card(encoded.preprocessing, names, sum(x.like for x in exemplars))
        return FittedModel.of(self._base, encoded.describe + rest, card, encoded.tiles)

    def predict(self, exemplars: Sequence[Exemplar], progress: Progress | None = None) -> Estimate:
        """This photo's estimate, in which every exemplar is marked, or not, as it says."""
        model = self.fit(exemplars, progress)
        assert self._encoded is not None
        graph = encoder_of(model).with_encoder(self._encoded.tiles.around)
        prediction = replace(model, graph=graph).predict(self._encoded.view, progress)
        assert prediction is not None
        prediction = _obeying(prediction, exemplars, extents_by_class(exemplars, self._size))
        return replace(model.estimate(prediction), georeference=self._encoded.view.georeference)

    def _encode(self, thing: float, exemplars: Sequence[Exemplar], progress: Progress) -> _Encoded:
        preprocessing = preprocessing_for(thing, self._size, self._graph.side)
        known = self._encoded
        if known and known.preprocessing == preprocessing and known.view.pixels is not None:
            return known
        progress.update("Looking at the photo", 0)
        view = read_view(self._card(preprocessing), self._photo)
        if place := view.georeference:
            assert preprocessing.factor is not None
            metres = place.resolution / preprocessing.factor
            preprocessing = preprocessing.derive(metres_per_pixel=metres)
        tiles = KeptTiles(self._base.card.checksums[GRAPH], {})
        if known and known.preprocessing == preprocessing:
            tiles = known.tiles
        graph, wanted = self._graph.with_encoder(tiles.around), partial(_holds_any, exemplars)
        if not (sheets := list(read_sheets(graph, preprocessing, view, wanted))):
            raise InputError("The photo shows nothing where the examples are.")
        mean = np.mean([each.joined.mean(axis=(0, 1)) for each in sheets], axis=0)
        describe = head.describe(mean, thing / math.sqrt(sheets[0].cell.prod()), STRIDE)
        described = [Described(*(x[0] for x in describe(*each.inputs()))) for each in sheets]
        progress.update("Looking at the photo", 1)
        self._encoded = _Encoded(preprocessing, view, sheets, describe, described, tiles)
        return self._encoded

    def _card(
        self, preprocessing: Preprocessing, names: Sequence[str] = (), points: int = 0
    ) -> Card:
        run = TrainingRun(
            method=METHOD,
            tables=(),
            photos=1,
            photo_guesses=0,
            photo_counts=0,
            region_labels=0,
            points=points,
            seed=0,
            steps=0,
            minutes=0,
            device="cpu",
            validation=Validation(photos=0, mae=0, rmse=0, bias=0, constant_mae=0),
            fingerprints=(),
        )
        return Card(
            method=METHOD,
            licence=self._base.card.licence,
            subject=names[0] if len(names) == 1 else "things",
            classes=dict.fromkeys(names if len(names) > 1 else (), RANGE),
            preprocessing=preprocessing,
            range=RANGE,
            settings={"base": self._base.name},
            checksums={},
            history=(run,),
        )


def _holds_any(exemplars: Sequence[Exemplar], core: Region) -> bool:
    return any(core.holds(*each.centre, slack=1e-6) for each in exemplars)


def _extent(
    exemplar: Exemplar, extents: dict[str | None, NDArray[np.float64]]
) -> NDArray[np.float64]:
    if exemplar.is_box:
        return np.array([exemplar.width, exemplar.height])
    return extents.get(exemplar.class_name, np.min([*extents.values()], axis=0))


def _marks(
    sheet: Sheet, exemplars: Sequence[Exemplar], extents: dict[str | None, NDArray[np.float64]]
) -> list[Mark]:
    marks = []
    for each in exemplars:
        if sheet.box.holds(*each.centre, slack=1e-6):
            (x, y), (width, height) = (
                sheet.in_cells(each.centre)[0],
                _extent(each, extents) / sheet.cell,
            )
            layer = [*extents].index(each.class_name) if each.like else NOTHING
            marks.append(Mark(x, y, width, height, layer))
    return marks


def _obeying(
    prediction: Prediction,
    exemplars: Sequence[Exemplar],
    extents: dict[str | None, NDArray[np.float64]],
) -> Prediction:
    """The fit is smooth, and may overrule one tap. On their own photo, the person is right."""
    layers = prediction.map.layers.copy()
    cell = np.divide(prediction.map.size, prediction.map.shape[::-1])
    places = [np.divide(each.centre, cell) for each in exemplars]
    for each, (x, y) in zip(exemplars, places, strict=True):
        width, height = np.maximum(SAME_THING * _extent(each, extents) / cell, 1)
        block, far = distances(layers.shape[1:], Mark(x, y, width, height, NOTHING), reach=1)
        layers[:, *block] *= far > 1
    for each, place in zip(exemplars, places, strict=True):
        if each.like:
            row, column = np.minimum(place[::-1], np.subtract(layers.shape[1:], 1)).astype(int)
            layers[[*extents].index(each.class_name), row, column] = 1
    return replace(prediction, map=replace(prediction.map, layers=layers), marks=None)
