"""What a base model sees in each photo. It is worked out once, whatever becomes of the labels."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from roughcount.core.count_map import CountMap
from roughcount.counting.folder import GRAPH
from roughcount.counting.graph import CELL_FEATURES
from roughcount.counting.model import Model
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Preprocessing
from roughcount.errors import TrainingError
from roughcount.files import atomic_file
from roughcount.learning.split import Example

Floats = NDArray[np.float32]

_CLUSTERS = 192
# The rest start at cells that these leave far away, or in which the base counts someone.
_RANDOM_CLUSTERS = 48


@dataclass(frozen=True, eq=False)
class Encoded:
    """One photo. Cells that look alike form a cluster, and the fit takes them as one."""

    reading: Prediction
    clusters: NDArray[np.intp]
    """The cluster of each cell: (rows, columns)."""
    centres: dict[bool, Floats]
    """The clusters' mean features, by whether each cell is weighted by the base's count."""
    file: Path

    def weights(self, by_count: bool) -> Floats:
        return _weights(self.reading.map.cells, by_count)

    def project(self, directions: Floats) -> Floats:
        """Every cell's own features, which stay on disk, times (length, n): (cells, n)."""
        with np.load(self.file) as stored:
            projected: Floats = stored["levels"].astype(np.float32) @ (
                stored["steps"][:, None] * directions
            )
        return projected


class Base:
    """A base at one working size. What it has encoded is kept in `folder`."""

    def __init__(self, base: Model, folder: Path, megapixels: float | None = None) -> None:
        if CELL_FEATURES not in base.graph.outputs or base.card.preprocessing.tiled:
            raise TrainingError(
                f"{base.name} cannot be a base, since its graph gives no features for the cells of "
                "a whole picture. Use --from to go on training it with PyTorch."
            )
        self.base, self._folder = base, folder
        self.preprocessing: Preprocessing = base.card.preprocessing
        if megapixels:
            area = math.ceil(megapixels * 1e6)
            changes = {"min_pixels": area, "max_pixels": area, "zooms": False}
            self.preprocessing = self.preprocessing.model_copy(update=changes)
        self._encoded: dict[str, Encoded] = {}
        self._zoomed: dict[str, Floats] = {}

    def encode(self, example: Example) -> Encoded:
        if example.fingerprint not in self._encoded:
            view = self.preprocessing.input_size(example.photo.size)
            key = repr((self.base.card.checksums[GRAPH], example.fingerprint, view))
            file = self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
            if not file.exists():
                self._store(example, file)
            self._encoded[example.fingerprint] = _load(file)
        return self._encoded[example.fingerprint]

    def may_zoom(self, example: Example) -> bool:
        return self.preprocessing.zooms and self.preprocessing.scale(example.photo.size) < 1

    def has_zoomed(self, example: Example) -> bool:
        first = self.encode(example).reading.map.cells
        return self._zoomed.get(example.fingerprint, first).shape != first.shape

    def zoomed(self, example: Example) -> Floats:
        """The base's map once it has looked closer where it would, before its card's gain."""
        if not self.may_zoom(example):
            return self.encode(example).reading.map.cells
        if example.fingerprint not in self._zoomed:
            cells = self.base.count(self.base.read(example.photo.path, "whole")).map.cells
            self._zoomed[example.fingerprint] = np.nan_to_num(cells) / np.float32(
                self.base.card.gain
            )
        return self._zoomed[example.fingerprint]

    def _store(self, example: Example, file: Path) -> None:
        view, _ = self.preprocessing.read(example.photo.path)
        reading = self.base.graph.with_cell_features()(view)
        features = reading.cell_features
        assert features is not None
        features = features.reshape(reading.map.cells.size, -1)
        steps = np.abs(features).max(axis=0) / 127 + np.float32(1e-12)
        with atomic_file(file) as scratch:
            np.savez(
                scratch,
                cells=reading.map.cells.clip(min=0),
                features=reading.features,
                sizes=np.empty(0) if reading.sizes is None else reading.sizes,
                levels=np.rint(features / steps).astype(np.int8),
                steps=steps,
                clusters=_cluster(features, reading.map.cells.clip(min=0).ravel()),
            )


def _load(file: Path) -> Encoded:
    with np.load(file) as stored:
        cells, sizes, clusters = stored["cells"], stored["sizes"], stored["clusters"]
        reading = Prediction(
            CountMap(cells, (1, 1)), stored["features"], sizes if sizes.size else None
        )
        features = stored["levels"] * stored["steps"]
    centres = {
        by_count: _means(features, clusters, _weights(cells, by_count).ravel())
        for by_count in (False, True)
    }
    return Encoded(reading, clusters.reshape(cells.shape), centres, file)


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
