"""Random training windows over all the sets, with the maps that they should give."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy.special import ndtr

from recipes.looks import recolour, wear
from recipes.photo import Heads, load_set


@dataclass(frozen=True)
class Source:
    share: float
    zooms: tuple[float, float]
    """The least and the most size, against that at which the photo would be counted."""
    stretch: float = 1.0
    """Undoes the squeezing of a wide picture into a square."""
    sized: bool = True
    """Its head sizes are good enough to learn from."""


SOURCES = {
    "dense": Source(30, (0.55, 1.5)),
    "street": Source(19, (0.6, 1.5), sized=False),
    "hard_hats": Source(10, (0.2, 1.25)),
    "faces": Source(5.5, (0.2, 1.3), stretch=1.3),
    "everyday": Source(9, (0.4, 1.25)),
    "classroom": Source(1.5, (0.35, 1.4), stretch=1.55),
    "thermal": Source(2.5, (0.7, 1.8)),
    "empty": Source(6.5, (0.4, 1.7)),
    "produce": Source(3.5, (0.15, 1.1)),
    "texture": Source(2, (0.6, 1.8)),
    "herd": Source(2.5, (0.7, 1.5)),
    "seats": Source(3.5, (0.7, 1.5)),
    "far_people": Source(2, (0.85, 1.5)),
    "from_above": Source(2, (0.8, 1.4)),
    "drawn_square": Source(0.5, (0.7, 1.4), sized=False),
}
_TURNS = (0.86, 0.06, 0.02, 0.06)
_CANDIDATES = 3


@dataclass(frozen=True, eq=False)
class Window:
    source: str
    photo: int
    """Its place in the source's set."""
    turns: int
    pixels: NDArray[np.uint8]
    heads: Heads
    overview: NDArray[np.uint8] | None
    """The picture around the window, squeezed into a square."""
    place: NDArray[np.float64]
    """Left, top, right and bottom of the window, as shares of the overview."""


photos_of = cache(load_set)


def draw_window(
    random: Generator,
    side: int,
    area: float,
    overview_side: int = 0,
    photo: tuple[str, int] | None = None,
) -> Window:
    """A square of `side` from a picture that is counted at about `area` pixels.

    `photo` is a source and a place in its set. Without it, one is drawn.
    """
    shares = np.array([each.share for each in SOURCES.values()])
    name = str(random.choice(list(SOURCES), p=shares / shares.sum()))
    name = photo[0] if photo else name
    weights = np.array([(len(each.heads) + 4) ** 0.35 for each in photos_of(name)])
    places = random.choice(len(weights), 25, p=weights / weights.sum())
    places[0] = photo[1] if photo else places[0]
    image, heads, scale = _picture(name, places, random, side, area)
    size, length = np.array(image.size), side / scale
    corner = _corner(heads, size, length, random)
    heads = (heads - (*corner, 0)) * (*scale, math.sqrt(scale.prod()))
    heads = heads[((heads[:, :2] >= 0) & (heads[:, :2] < side)).all(axis=1)]

    around = np.minimum(np.maximum(1.25 * math.sqrt(area) / scale, length), size)
    start = (corner - random.random(2) * (around - length)).clip(0, size - around)
    place = np.array([corner - start, corner + length - start]) / around
    look, parts = random.integers(2**32), []
    for first, extent, square in ((corner, length, side), (start, around, overview_side)):
        if square:
            box = (*first, *np.minimum(first + extent, size))
            part = image.resize((square, square), Image.Resampling.BICUBIC, box)
            parts.append(recolour(part, np.random.default_rng(look), name == "thermal"))
    parts[0] = wear(parts[0], random, np.median(heads[:, 2]) if len(heads) else math.inf)

    arrays = [np.array(part) for part in parts]
    if random.random() < 0.5:
        arrays = [each[:, ::-1] for each in arrays]
        heads[:, 0], place[:, 0] = side - heads[:, 0], 1 - place[:, 0]
    for _ in range(turns := int(random.choice(4, p=_TURNS))):
        arrays = [np.rot90(each) for each in arrays]
        heads = np.column_stack([heads[:, 1], side - heads[:, 0], heads[:, 2]])
        place = np.column_stack([place[:, 1], 1 - place[:, 0]])
    pixels, *overview = (np.ascontiguousarray(each) for each in arrays)
    place = np.sort(place, axis=0).ravel()
    return Window(name, places[0], turns, pixels, heads, overview[0] if overview else None, place)


def plain_window(random: Generator, side: int, area: float, photo: tuple[str, int]) -> Window:
    """A square of a photo as it would be counted: only mirrored, and at nearly its own size."""
    each = photos_of(photo[0])[photo[1]]
    image = each.open()
    scale = random.uniform(0.93, 1.08) * min(math.sqrt(area / image.width / image.height), 2)
    scale = max(scale, side / min(image.size) + 1e-6)
    length = np.full(2, side / scale)
    corner = _corner(each.heads, np.array(image.size), length, random)
    box = (*corner, *np.minimum(corner + length, image.size))
    pixels = np.array(image.resize((side, side), Image.Resampling.BICUBIC, box))
    heads = (each.heads - (*corner, 0)) * scale
    heads = heads[((heads[:, :2] >= 0) & (heads[:, :2] < side)).all(axis=1)]
    if random.random() < 0.5:
        pixels, heads[:, 0] = pixels[:, ::-1], side - heads[:, 0]
    return Window(*photo, 0, pixels, heads, None, np.array([0.0, 0, 1, 1]))


def _picture(
    name: str, places: np.ndarray, random: Generator, side: int, area: float
) -> tuple[Image.Image, Heads, NDArray[np.float64]]:
    """A photo and its scale in x and y. Where one is too small, others are laid beside it."""
    source = SOURCES[name]
    photo, *others = (photos_of(name)[place] for place in places)
    image = photo.open()
    # Half of the draws stay near the size at which photos are counted.
    least, most = source.zooms if random.random() < 0.55 else (0.87, 1.15)
    zoom = math.exp(random.uniform(math.log(least), math.log(most)))
    stretch = math.sqrt(source.stretch * math.exp(random.uniform(-0.12, 0.12)))
    scale = zoom * math.sqrt(area / image.width / image.height) * np.array([stretch, 1 / stretch])
    if (scale * image.size >= side).all():
        return image, photo.heads, scale
    columns, rows = np.ceil(1.25 * side / scale / image.size).astype(int)
    mosaic, heads = Image.new("RGB", (columns * image.width, rows * image.height)), []
    for index, (column, row) in enumerate(np.ndindex(columns, rows)):
        each = others[index % len(others)]
        piece, corner = each.open(), (column * image.width, row * image.height)
        factors = np.divide(image.size, piece.size)
        if not 0.7 < factors[0] / factors[1] < 1.4:
            each, piece, factors = photo, image, np.ones(2)
        mosaic.paste(piece.resize(image.size), corner)
        heads.append(each.heads * (*factors, math.sqrt(factors.prod())) + (*corner, 0))
    return mosaic, np.concatenate(heads), scale


def _corner(heads: Heads, size: np.ndarray, length: np.ndarray, random: Generator) -> np.ndarray:
    """Leans towards people. A window that would cross an edge is moved in, so edges are seen."""
    corners = random.uniform(-0.6 * length, size - 0.4 * length, (_CANDIDATES, 2))
    corners = corners.clip(0, size - length)
    offsets = heads[None, :, :2] - corners[:, None]
    weights = 0.6 + np.sqrt(((offsets >= 0) & (offsets < length)).all(axis=2).sum(axis=1))
    return corners[random.choice(_CANDIDATES, p=weights / weights.sum())]


def wanted_maps(window: Window, stride: int) -> NDArray[np.float32]:
    """Shape (3, cells, cells): the count, the log of the head size, and how much that is known."""
    x, y, sizes = window.heads.T
    edges = np.arange(0, len(window.pixels) + 1, stride)
    blur = np.maximum(0.16 * sizes, 0.2 * stride)[:, None]
    rows, columns = (np.diff(ndtr((edges - each[:, None]) / blur), axis=1) for each in (y, x))
    rows, columns = (each / each.sum(axis=1, keepdims=True) for each in (rows, columns))
    counts = rows.T @ columns
    log_sizes = (rows.T * np.log(sizes)) @ columns / (counts + 1e-9)
    known = counts * SOURCES[window.source].sized
    return np.stack([counts, log_sizes, known]).astype(np.float32)
