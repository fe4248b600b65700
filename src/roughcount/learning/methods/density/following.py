"""Learning a teacher's features too. Its counts say nothing of what an empty cell holds."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from roughcount.counting.graph import CELL_FEATURES
from roughcount.learning.context import Context
from roughcount.learning.data.teacher import teachers_cache
from roughcount.learning.data.windows import Window

_WEIGHT = 8.0
_HIDDEN = 256
_SAMPLED_PHOTOS = 48


class Following(nn.Module):
    """A head that is not exported. It guesses the teacher's features of the unlabelled photos."""

    def __init__(self, context: Context, width: int) -> None:
        super().__init__()
        self._cache = teachers_cache(context)
        self._keys = {each.photo.path: each.fingerprint for each in context.unlabelled}
        keys = list(self._keys.values())[:: max(1, len(self._keys) // _SAMPLED_PHOTOS)]
        found = [
            x[::2, ::2] for key in keys if (x := self._cache[key].get(CELL_FEATURES)) is not None
        ]
        if not found:
            self._keys.clear()
            return
        cells = np.concatenate([each.reshape(-1, each.shape[-1]) for each in found], dtype="f")
        self._mean, self._deviation = cells.mean(axis=0), cells.std(axis=0) + 1e-3
        self.head = nn.Sequential(
            nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, len(self._mean))
        )

    def forward(self, cells: torch.Tensor, window: Window) -> torch.Tensor:
        """The loss for a window's `cells` (rows, columns, width). Zero for other photos."""
        key = self._keys.get(window.path)
        if key is None or (features := self._cache[key].get(CELL_FEATURES)) is None:
            return cells.new_zeros(())
        rows, columns = cells.shape[:2]
        wanted = seen_through(window, features, (rows, columns))
        wanted = (wanted - self._mean) / self._deviation
        return _WEIGHT * functional.mse_loss(self.head(cells), cells.new_tensor(wanted))


def seen_through(window: Window, grid: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    """For each cell of the window, the nearest of a `grid` (rows, columns, ...) over its photo."""
    (left, top, right, bottom), (width, height) = window.targets.bounds, window.targets.size
    rows, columns = shape[::-1] if window.turns % 2 else shape
    y = (top + (np.arange(rows) + 0.5) / rows * (bottom - top)) / height * grid.shape[0]
    x = (left + (np.arange(columns) + 0.5) / columns * (right - left)) / width * grid.shape[1]
    seen: NDArray[Any] = grid[np.ix_(y.astype(int), x.astype(int))]
    return np.rot90(seen[:, ::-1] if window.mirrored else seen, window.turns)
