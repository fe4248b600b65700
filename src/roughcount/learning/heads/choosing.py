"""Which photos to ask about next."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.model import Model
from roughcount.inputs.photos import PhotoSource

Look = NDArray[np.float64]

# The variance of a guess, beside that of all that a look could explain.
_NOISE = 0.5


def look_at(base: Model, photo: PhotoSource) -> Look:
    """The mean features of the cells that the base counts, and last the log of its count."""
    prediction = base.encode(photo)
    counts, features = prediction.map.cells.astype(float) + 1e-12, prediction.cell_features
    assert features is not None
    return np.append(np.tensordot(counts, features) / counts.sum(), np.log1p(counts.sum()))


def most_instructive(guessed: Sequence[Look], others: Sequence[Look], number: int) -> list[int]:
    """Indices into `others`. A guess at each leaves the least doubt about all the photos.

    A head is close to linear in these looks, so that doubt is the variance of a Bayesian linear
    model, which does not depend on the guesses themselves. A photo is worth much if it is unlike
    those that are guessed and like many that are not: a lone oddity is not.
    """
    if not others:
        return []
    looks = np.stack([*guessed, *others])
    looks = (looks - looks.mean(axis=0)) / (looks.std(axis=0) + 1e-9)
    # The count weighs as much as all the features.
    looks[:, :-1] /= np.sqrt(looks.shape[1] - 1)
    doubt = 1 + looks @ looks.T

    def ask(index: int) -> None:
        doubt[:] -= np.outer(doubt[index], doubt[index]) / (doubt[index, index] + _NOISE)

    for index in range(len(guessed)):
        ask(index)
    order: list[int] = []
    while len(order) < min(number, len(others)):
        gains = ((doubt**2).sum(axis=0) / (doubt.diagonal() + _NOISE))[len(guessed) :]
        gains[order] = -1
        order.append(int(gains.argmax()))
        ask(len(guessed) + order[-1])
    return order
