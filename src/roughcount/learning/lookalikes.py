"""Grouping photos that show the same moment: copies, and neighbouring frames of a video."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

Pairs = NDArray[np.intp]
"""Shape (pairs, 2)."""

_LEAST_CORRELATION = 0.97
_NEAREST = 8
_BLOCK = 1024
# A frame is far closer to its neighbour than to most pictures from the same camera.
_NEIGHBOUR_SHARE = 0.5
_NEXT_ROW_SHARE = 0.8
_SAMPLED_MEMBERS = 200
# In a thumbnail's standard deviations: about two grey levels.
_RIPPLE = 0.04
_STRETCHES = 5


def lookalike_pairs(thumbnails: NDArray[np.float32], counts: NDArray[np.float64]) -> Pairs:
    """Pairs that must stay together. Each row of `thumbnails` has mean 0 and length 1."""
    pairs, distances = _nearest(thumbnails)
    kept = [np.empty((0, 2), np.intp)]
    for members in _joined(pairs, len(counts)):
        inside = np.isin(pairs[:, 0], members)
        if len(members) <= max(2, len(counts) / 4):
            kept.append(pairs[inside])
            continue
        # All that a fixed camera takes looks alike, so such a lump needs a closer look.
        own = pairs[inside]
        copies = np.array([_differ_by_noise(*thumbnails[pair]) for pair in own])
        sample = thumbnails[members[:: -(-len(members) // _SAMPLED_MEMBERS)]]
        typical = np.median(_distances(thumbnails @ sample.T), axis=1)[own].min(axis=1)
        share = np.where(np.ptp(own, axis=1) == 1, _NEXT_ROW_SHARE, _NEIGHBOUR_SHARE)
        close = copies | (distances[inside] < share * typical)
        kept.append(_leaving_folds(own[close], copies[close], counts))
    return np.concatenate(kept)


def _nearest(thumbnails: NDArray[np.float32]) -> tuple[Pairs, NDArray[np.float32]]:
    """Each photo with the few that it resembles most, and how far apart they are. Closest first."""
    found, correlations = [], []
    for start in range(0, len(thumbnails), _BLOCK):
        block = thumbnails[start : start + _BLOCK] @ thumbnails.T
        np.fill_diagonal(block[:, start:], -1)
        best = np.argpartition(-block, min(_NEAREST, len(thumbnails) - 1))[:, :_NEAREST]
        rows, ranks = np.nonzero(np.take_along_axis(block, best, 1) >= _LEAST_CORRELATION)
        found.append(np.column_stack([start + rows, best[rows, ranks]]))
        correlations.append(block[rows, best[rows, ranks]])
    distances = _distances(np.concatenate(correlations))
    order = np.argsort(distances, kind="stable")
    return np.concatenate(found)[order], distances[order]


def _differ_by_noise(one: NDArray[np.float32], other: NDArray[np.float32]) -> bool:
    """Whether no place stands out in the difference, as one would where someone had moved."""
    misses = np.abs(one - other) * np.sqrt(len(one))
    return bool(misses.max() <= 7 * np.median(misses) + _RIPPLE)


def _leaving_folds(pairs: Pairs, copies: NDArray[np.bool_], counts: NDArray[np.float64]) -> Pairs:
    """A video that makes up nearly the whole table is cut into stretches, at its largest steps."""
    photos = len(counts)
    largest = max(_joined(pairs, photos), key=len, default=np.empty(0, np.intp))
    if photos - len(largest) >= min(photos / 4, 20):
        return pairs
    # Things too small for a thumbnail change only the labels.
    one_photo = counts[largest].max() <= 2 * counts[largest].min() + 2
    groups = DisjointSet(range(photos))
    kept = np.zeros(len(pairs), bool)
    for index, (one, other) in enumerate(pairs.tolist()):
        size = groups.subset_size(one) + groups.subset_size(other)
        if (copies[index] and one_photo) or size <= max(2, photos / _STRETCHES):
            kept[index] = groups.merge(one, other)
    return pairs[kept]


def _joined(pairs: Pairs, photos: int) -> list[NDArray[np.intp]]:
    """The members of each group of two or more."""
    groups = DisjointSet(range(photos))
    for pair in pairs.tolist():
        groups.merge(*pair)
    return [np.array(sorted(members)) for members in groups.subsets() if len(members) > 1]


def _distances(correlations: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.sqrt(np.maximum(0, 2 - 2 * correlations))
