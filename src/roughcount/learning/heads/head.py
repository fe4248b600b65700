"""The head: each cell counts `softplus(weights . features + bias)`, times a level.

For people it multiplies the base's map. For other things, of which that map knows nothing, it
stands alone. Heads for every fold and strength are fitted side by side, in one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize

from roughcount.core.count_map import region_shares
from roughcount.counting.prediction import Floats
from roughcount.learning.heads.base import Encoded
from roughcount.learning.loss import FEWEST_TILES, Doubles, guess_loss, tile_loss
from roughcount.learning.split import Example

# Of a guess, in logarithms. It weighs the guesses against the ridge.
_USUAL_ERROR = 0.12
# A head that stands alone starts where most cells count next to nothing.
_START = {False: -2.0, True: 0.0}
# Slows the level down to the pace of the weights, which L-BFGS needs.
_LEVEL_PACE = 0.2


@dataclass(frozen=True, eq=False)
class Head:
    weights: Floats
    bias: float
    multiplies: bool


@dataclass(frozen=True, eq=False)
class _Labels:
    """One row for each labelled region."""

    shares: sparse.csr_array
    """How much of each cluster lies in it."""
    photo: NDArray[np.intp]
    low: Doubles
    high: Doubles
    tile: NDArray[np.bool_]

    @classmethod
    def of(
        cls, examples: Sequence[Example], photos: Sequence[Encoded], by_count: bool
    ) -> "_Labels":
        shares, rows = [], []
        for index, (example, photo) in enumerate(zip(examples, photos, strict=True)):
            labels, weights = example.photo.consensus(), photo.weights(by_count)
            sides = region_shares(list(labels), example.photo.size, photo.clusters.shape)
            own = np.zeros((len(labels), len(photo.centres[by_count])), np.float32)
            for row, down, across in zip(own, *sides, strict=True):
                inside = np.ix_(down > 0, across > 0)
                parts = down[inside[0]] * across[inside[1]] * weights[inside]
                row[:] = np.bincount(photo.clusters[inside].ravel(), parts.ravel(), len(row))
            shares.append(sparse.csr_array(own))
            rows += [(index, x.low, x.high, len(labels) >= FEWEST_TILES) for x in labels.values()]
        owner, low, high, tile = np.array(rows).T
        joined = sparse.csr_array(sparse.block_diag(shares))
        return cls(joined, owner.astype(np.intp), low[:, None], high[:, None], tile > 0)

    def loss(self, counts: Doubles) -> tuple[Doubles, Doubles]:
        """For `counts` (regions, heads): the losses, and their slopes."""
        losses, slopes = np.empty_like(counts), np.empty_like(counts)
        tiles, guesses = self.tile, ~self.tile
        losses[tiles], slopes[tiles] = tile_loss(counts[tiles], self.low[tiles], self.high[tiles])
        found = guess_loss(counts[guesses], self.low[guesses], self.high[guesses], _USUAL_ERROR)
        losses[guesses], slopes[guesses] = (each / _USUAL_ERROR for each in found)
        return losses, slopes


def fit_heads(
    examples: Sequence[Example],
    photos: Sequence[Encoded],
    multiplies: bool,
    strengths: Sequence[float],
    trains: NDArray[np.bool_],
    steps: int,
) -> list[Head]:
    """A head for each column of `trains` (photos, heads), which says what it may learn from.

    A head's strength is the deviation that the ridge expects of its weights.
    """
    labels = _Labels.of(examples, photos, multiplies)
    features = np.concatenate([each.centres[multiplies] for each in photos])
    mass = labels.shares.sum(axis=0) + np.float32(1e-12)
    centre = mass @ features / mass.sum()
    features -= centre
    length = np.sqrt(mass @ np.einsum("ij,ij->i", features, features) / mass.sum()) + 1e-9
    pace = (np.array(strengths) / length).astype(np.float32)
    start, learns, shares_back = _START[multiplies], trains[labels.photo], labels.shares.T.tocsr()
    wanted = float((labels.low + labels.high).sum()) / 2 + 1e-6
    level = wanted / float(mass.sum() * np.logaddexp(0, start))

    def objective(flat: Doubles) -> tuple[float, Doubles]:
        values = flat.reshape(-1, len(pace))
        weights, bias = values[:-2].astype(np.float32), values[-2].astype(np.float32)
        levels = level * np.exp(_LEVEL_PACE * values[-1].clip(-100, 100))
        outputs = softplus(features @ (weights * pace) + (start + bias))
        counts = labels.shares @ outputs * levels
        losses, slopes = (learns * each for each in labels.loss(counts))
        # The slope of softplus is 1 - exp(-softplus).
        back = shares_back @ (slopes * levels).astype(np.float32) * (1 - np.exp(-outputs))
        gradient = [
            (back.T @ features).T * pace + weights,
            back.sum(axis=0) + bias,
            _LEVEL_PACE * (slopes * counts).sum(axis=0),
        ]
        return losses.sum() + (values[:-1] ** 2).sum() / 2, np.vstack(gradient).ravel()

    zeros = np.zeros((features.shape[1] + 2) * len(pace))
    best = minimize(objective, zeros, jac=True, method="L-BFGS-B", options={"maxiter": steps})
    values = best.x.reshape(-1, len(pace))
    return [
        Head(weights.astype(np.float32), float(start + bias - centre @ weights), multiplies)
        for weights, bias in zip((values[:-2] * pace).T, values[-2], strict=True)
    ]


def head_maps(heads: Sequence[Head], photo: Encoded) -> Floats:
    """(heads, rows, columns) before any level, from every cell as the graph will compute it."""
    sums = photo.project(np.stack([each.weights for each in heads], axis=1))
    outputs = softplus(sums + np.array([each.bias for each in heads], np.float32))
    maps = outputs.T.reshape(-1, *photo.clusters.shape)
    maps[[each.multiplies for each in heads]] *= photo.prediction.map.cells
    return maps


def softplus(values: Floats) -> Floats:
    """Many times as fast as `logaddexp`. The clip keeps clear of slow subnormal numbers."""
    return np.asarray(values.clip(min=0) + np.log1p(np.exp(-np.abs(values).clip(max=30))))
