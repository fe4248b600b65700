"""A training photo with the place and size of each head, and the label tables of such photos."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recipes.places import WORK
from roughcount.core.labels import Label, LabelledPhoto, Point
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.label_writer import write_labels
from roughcount.inputs.photos import open_photo, photo_size

Heads = NDArray[np.float64]
"""Shape (people, 3): x, y and the head's size, in pixels. A size of 0 is unknown."""


@dataclass(frozen=True, eq=False)
class Photo:
    path: Path
    heads: Heads = field(default_factory=lambda: np.empty((0, 3)))

    def open(self) -> Image.Image:
        return open_photo(self.path).image

    def cropped(self, box: tuple[int, int, int, int]) -> "Photo":
        return self._copy("cropped", self.open().crop(box), self.heads - (*box[:2], 0))

    def widened(self, factor: float) -> "Photo":
        """Undoes the squeezing of a wide picture into a square."""
        image = self.open()
        image = image.resize((round(factor * image.width), image.height))
        return self._copy("widened", image, self.heads * (factor, 1, factor**0.5))

    def labelled(self) -> LabelledPhoto:
        size = photo_size(self.path)
        heads = _inside(self.heads.round(1), size).tolist()
        points = (Point(x, y, across or None) for x, y, across in heads)
        return LabelledPhoto(self.path, size, (Label.of_points(points),))

    def _copy(self, folder: str, image: Image.Image, heads: Heads) -> "Photo":
        (WORK / folder).mkdir(parents=True, exist_ok=True)
        image.save(path := WORK / folder / f"{self.path.parent.name}-{self.path.stem}.png")
        return Photo(path, _inside(heads, image.size))


def heads_in(boxes: NDArray[np.float64]) -> Heads:
    """From boxes (left, top, right, bottom) drawn around heads."""
    first, last = boxes.reshape(-1, 4)[:, :2], boxes.reshape(-1, 4)[:, 2:]
    return np.column_stack([(first + last) / 2, np.sqrt((last - first).prod(axis=1))])


def write_table(name: str, photos: list[Photo]) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    write_labels([each.labelled() for each in photos], WORK / f"{name}.csv")
    print(f"{name}: {len(photos)} photos, {sum(len(each.heads) for each in photos)} people")


@cache
def read_table(name: str) -> list[Photo]:
    photos = []
    for each in read_labels([WORK / f"{name}.csv"]):
        heads = [(x.x, x.y, x.size or 0) for label in each.labels for x in label.points or ()]
        photos.append(Photo(each.path, np.reshape(heads, (-1, 3))))
    return photos


def _inside(heads: Heads, size: tuple[int, int]) -> Heads:
    return heads[((heads[:, :2] >= 0) & (heads[:, :2] < size)).all(axis=1)]
