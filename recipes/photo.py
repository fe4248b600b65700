"""A training photo, with the place and size of each head."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recipes.places import WORK

Heads = NDArray[np.float64]
"""Shape (people, 3): x, y and the head's size, in pixels."""


@dataclass(frozen=True, eq=False)
class Photo:
    path: Path
    heads: Heads = field(default_factory=lambda: np.empty((0, 3)))
    box: tuple[int, int, int, int] | None = None
    """The part to use. The heads are placed within it."""

    def open(self) -> Image.Image:
        image = Image.open(self.path).convert("RGB")
        return image.crop(self.box) if self.box else image


def heads_in(boxes: NDArray[np.float64]) -> Heads:
    """From boxes (left, top, right, bottom) drawn around heads."""
    first, last = boxes.reshape(-1, 4)[:, :2], boxes.reshape(-1, 4)[:, 2:]
    return np.column_stack([(first + last) / 2, np.sqrt((last - first).prod(axis=1))])


def save_set(name: str, photos: list[Photo]) -> None:
    rows = [(str(each.path.resolve()), each.heads.round(1).tolist(), each.box) for each in photos]
    (WORK / "sets").mkdir(parents=True, exist_ok=True)
    (WORK / "sets" / f"{name}.json").write_text(json.dumps(rows))
    print(f"{name}: {len(photos)} photos, {sum(len(each.heads) for each in photos)} people")


def load_set(name: str) -> list[Photo]:
    rows = json.loads((WORK / "sets" / f"{name}.json").read_text())
    return [Photo(Path(path), np.reshape(heads, (-1, 3)), box) for path, heads, box in rows]
