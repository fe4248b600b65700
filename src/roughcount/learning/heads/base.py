"""What a base model sees in each photo. It is worked out once, whatever becomes of the labels."""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from roughcount.core.count_map import CountMap
from roughcount.counting.folder import GRAPH
from roughcount.counting.graph import CELL_FEATURES
from roughcount.counting.model import Model
from roughcount.counting.orientation import looks_turned
from roughcount.counting.prediction import Floats, Prediction
from roughcount.errors import TrainingError
from roughcount.learning.cache import FeatureCache
from roughcount.learning.closer_look import has_small_heads, is_reduced
from roughcount.learning.split import Example

_CLUSTERS = 192
# The rest start at cells that these leave far away, or in which the base counts someone.
_RANDOM_CLUSTERS = 48


@dataclass(frozen=True, eq=False)
class Encoded:
    """One photo. Cells that look alike form a cluster, and the fit takes them as one."""

    prediction: Prediction
    """Before the card's gain."""
    clusters: NDArray[np.intp]
    """The cluster of each cell: (rows, columns)."""
    centres: dict[bool, Floats]
    """The clusters' mean features, by whether each cell is weighted by the base's count."""
    cache: FeatureCache
    key: str

    @classmethod
    def load(cls, cache: FeatureCache, key: str) -> "Encoded":
        stored = cache[key]
        cells, clusters = stored["cells"], stored["clusters"]
        prediction = Prediction(
            CountMap(cells, (1, 1)), stored["features"], seen_sizes=stored.get("sizes")
        )
        features = stored["levels"] * stored["steps"]
        centres = {
            by_count: _means(features, clusters, _weights(cells, by_count).ravel())
            for by_count in (False, True)
        }
        return cls(prediction, clusters.reshape(cells.shape), centres, cache, key)

    def weights(self, by_count: bool) -> Floats:
        return _weights(self.prediction.map.cells, by_count)

    def project(self, directions: Floats) -> Floats:
        """Every cell's own features, which stay on disk, times (length, n): (cells, n)."""
        stored = self.cache[self.key]
        levels: Floats = stored["levels"].astype(np.float32)
        return np.asarray(levels @ (stored["steps"][:, None] * directions))


class Base:
    """A model to fit heads on. They read its first pass alone: the glance, if it takes one."""

    def __init__(self, model: Model, cache: FeatureCache, megapixels: float | None = None) -> None:
        if CELL_FEATURES not in model.graph.outputs or model.card.preprocessing.tiled:
            raise TrainingError(
                f"{model.name} cannot be a base, since its graph gives no features for the cells "
                "of a whole picture. Use --from to go on training it with PyTorch."
            )
        # A head reads the picture as it lies, and the base must be judged as the head is.
        model = model.with_preprocessing(dewarps=False)
        if megapixels:
            areas = dict.fromkeys(("min_pixels", "max_pixels"), math.ceil(megapixels * 1e6))
            model = model.with_preprocessing(**areas, zooms=False, glance=None)
        self.model, self._cache = model, cache
        usual = model.card.preprocessing
        self.one_pass = usual.at_area(usual.glance or 1).derive(glance=None)
        self._encoded: dict[tuple[str, bool], Encoded] = {}
        self._counted: dict[str, Floats] = {}

    def encode(self, example: Example, upright: bool = False) -> Encoded:
        """The photo as it lies or, if `upright`, turned as the base would turn it."""
        card = self.model.card
        upright = upright and looks_turned(card.orientation, self.encode(example).prediction)
        if (example.fingerprint, upright) not in self._encoded:
            view = self.one_pass.input_size(example.photo.size)
            name = repr((card.checksums[GRAPH], example.fingerprint, view, upright))
            key = hashlib.sha256(name.encode()).hexdigest()[:32]
            if key not in self._cache:
                self._store(example, upright, key)
            self._encoded[example.fingerprint, upright] = Encoded.load(self._cache, key)
        return self._encoded[example.fingerprint, upright]

    def may_zoom(self, example: Example) -> bool:
        """Whether a model of one pass might zoom into this photo."""
        reduced = self.one_pass.zooms and is_reduced(self.one_pass, example.photo.size)
        return reduced and has_small_heads(self.encode(example, upright=True).prediction)

    def count(self, example: Example) -> Floats:
        """The map that the base itself gives, with all its policies but before its gain."""
        first, model = self.encode(example, upright=True).prediction, self.model
        if not (model.card.preprocessing.glance or self.may_zoom(example)):
            return first.map.cells
        if example.fingerprint not in self._counted:
            final = model.predict(model.read(example.photo.path, "whole"))
            cells = final.map.cells / np.float32(model.card.gain) if final else first.map.cells
            self._counted[example.fingerprint] = cells
        return self._counted[example.fingerprint]

    def _store(self, example: Example, upright: bool, key: str) -> None:
        model, turning = self.model, {} if upright else {"orientation": ()}
        card = model.card.derive(preprocessing=self.one_pass, gain=1.0, **turning)
        model = replace(model, folder=replace(model.folder, card=card))
        prediction = model.encode(example.photo.path)
        assert prediction.cell_features is not None
        cells = prediction.map.cells
        features = prediction.cell_features.reshape(cells.size, -1)
        steps = np.abs(features).max(axis=0) / 127 + np.float32(1e-12)
        self._cache[key] = {
            "cells": cells,
            "features": prediction.features,
            "levels": np.rint(features / steps).astype(np.int8),
            "steps": steps,
            "clusters": _cluster(features, cells.ravel()),
            **({} if prediction.seen_sizes is None else {"sizes": prediction.seen_sizes}),
        }


def _weights(cells: Floats, by_count: bool) -> Floats:
    return cells + np.float32(1e-12) if by_count else np.ones_like(cells)


def _cluster(features: Floats, counts: Floats) -> NDArray[np.intp]:
    """One round of k-means, from starts that favour rare cells: small objects are few."""
    if len(features) <= _CLUSTERS:
        return np.arange(len(features))
    random = np.random.default_rng(0)

    def distances(centres: Floats) -> Floats:
        """Squared, and less the cell's own squared length."""
        return np.asarray((centres**2).sum(axis=1) - features @ (2 * centres.T))

    def nearest(centres: Floats) -> NDArray[np.intp]:
        return np.unique(distances(centres).argmin(axis=1), return_inverse=True)[1]

    starts = random.choice(features, _RANDOM_CLUSTERS, replace=False)
    far = (distances(starts).min(axis=1) + (features**2).sum(axis=1)).astype(float) ** 2 + 1e-12
    chances = far / far.sum() + 0.5 * counts / (counts.sum() + 1e-9)
    more = random.choice(features, _CLUSTERS - len(starts), False, chances / chances.sum())
    clusters = nearest(np.concatenate([starts, more]))
    return nearest(_means(features, clusters, np.ones_like(counts)))


def _means(features: Floats, clusters: NDArray[np.intp], weights: Floats) -> Floats:
    members = sparse.csr_array((weights, (clusters, np.arange(len(clusters)))))
    return np.asarray(members @ features / members.sum(axis=1)[:, None], np.float32)
