"""A drawn town square with a known number of people, for trying things without a photo."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

Colour = tuple[int, ...]

_OVERSAMPLING = 2
_SKINS = ((241, 204, 177), (224, 172, 135), (190, 134, 96), (141, 93, 62), (96, 62, 42))
_HAIRS = ((24, 20, 18), (38, 28, 22), (74, 50, 32), (128, 94, 54), (150, 146, 140))
_TROUSERS = ((34, 42, 66), (28, 28, 32), (62, 82, 118), (110, 98, 78), (72, 72, 76))


@dataclass(frozen=True, eq=False)
class Scene:
    image: Image.Image
    heads: NDArray[np.float64]
    """Shape (people, 2): the x and y of each head."""


def draw_scene(people: int, seed: int = 0, size: tuple[int, int] = (1024, 768)) -> Scene:
    """Draw `people` in loose groups on a square seen from an upper window."""
    random = np.random.default_rng(seed)
    width, height = (_OVERSAMPLING * side for side in size)
    horizon = height * random.uniform(0.14, 0.24)
    image = Image.new("RGB", (width, height), _shade((176, 168, 156), random.uniform(0.8, 1.1)))
    pen = ImageDraw.Draw(image, "RGBA")
    _draw_paving(pen, width, height, horizon)
    _draw_houses(pen, width, horizon, random)

    tallest = _OVERSAMPLING * random.uniform(80, 120)
    heads = []
    for x, y in _stand(people, (width, height), horizon, random):
        stature = tallest * (0.35 + 0.65 * (y - horizon) / (height - horizon))
        stature = min(stature * random.uniform(0.9, 1.08), y)
        _draw_person(pen, x, y, stature, random)
        heads.append((x, y - 0.92 * stature))

    image = image.filter(ImageFilter.GaussianBlur(0.8)).resize(size, Image.Resampling.LANCZOS)
    grainy = np.array(image) + random.normal(0, 3, (size[1], size[0], 1))
    image = Image.fromarray(grainy.clip(0, 255).astype(np.uint8))
    return Scene(image, np.array(heads).reshape(-1, 2) / _OVERSAMPLING)


def _stand(
    people: int, size: tuple[int, int], horizon: float, random: np.random.Generator
) -> list[tuple[float, float]]:
    """Where feet go, from the back to the front. Nobody is hidden right behind another."""
    low, high = np.array([0.02 * size[0], horizon + 0.04 * size[1]]), 0.98 * np.array(size)
    centres = random.uniform(low, high, (4, 2))
    spots = np.empty((0, 2))
    for _ in range(people):
        tries = random.normal(centres[random.integers(4)], 0.14 * np.array(size), (8, 2))
        outside = ((tries < low) | (tries > high)).any(axis=1) | (random.random() < 0.25)
        tries[outside] = random.uniform(low, high, (int(outside.sum()), 2))
        room = np.linalg.norm(tries[:, None] - spots, axis=2).min(axis=1, initial=np.inf)
        spots = np.vstack([spots, tries[np.minimum(room, 24 * _OVERSAMPLING).argmax()]])
    return [(x, y) for x, y in spots[np.argsort(spots[:, 1])]]


def _draw_paving(pen: ImageDraw.ImageDraw, width: int, height: int, horizon: float) -> None:
    for step in range(-24, 25):
        top, bottom = width / 2 + step * width / 44, width / 2 + step * width / 16
        pen.line([(top, horizon), (bottom, height)], (0, 0, 0, 22), 2)
    for depth in np.linspace(0, 1, 22):
        y = horizon + (height - horizon) * (0.45 * depth + 0.55 * depth**2)
        pen.line([(0, y), (width, y)], (0, 0, 0, 22), 2)


def _draw_houses(
    pen: ImageDraw.ImageDraw, width: int, horizon: float, random: np.random.Generator
) -> None:
    left = 0.0
    while left < width:
        bays, bay = int(random.integers(3, 7)), horizon * random.uniform(0.28, 0.36)
        wall = tuple(int(each) for each in np.array([196, 170, 144]) + random.normal(0, 16, 3))
        pen.rectangle((left, 0, left + bays * bay, horizon), wall, _shade(wall, 0.7), 2)
        for x in left + bay * (np.arange(bays) + 0.28):
            for top, bottom in ((0.08, 0.36), (0.55, 0.9)):
                box = (x, top * horizon, x + 0.44 * bay, bottom * horizon)
                pen.rectangle(box, _shade((70, 84, 98), random.uniform(0.6, 1.3)), "linen", 3)
        left += bays * bay


def _draw_person(
    pen: ImageDraw.ImageDraw, x: float, feet: float, stature: float, random: np.random.Generator
) -> None:
    def at(*offsets: float) -> list[tuple[float, float]]:
        """Pairs of across and up, in statures from between the feet."""
        pairs = zip(offsets[::2], offsets[1::2], strict=True)
        return [(x + across * stature, feet - up * stature) for across, up in pairs]

    skin, hair, trousers = (
        palette[random.integers(len(palette))] for palette in (_SKINS, _HAIRS, _TROUSERS)
    )
    coat = tuple(int(each) for each in random.uniform(30, 200) + random.normal(0, 38, 3))
    coat, stride = _shade(coat, 1), random.uniform(0, 0.07)
    pen.ellipse(at(-0.14, 0.035, 0.3, -0.04), (0, 0, 0, 55))
    for side in (-1, 1):
        hip, foot, light = side * 0.05, side * (0.04 + stride), 1 - 0.12 * side
        pen.line(at(hip, 0.5, foot, 0.02), _shade(trousers, light), round(0.085 * stature))
        pen.ellipse(at(foot - 0.05, 0.04, foot + 0.05, -0.01), (26, 24, 24))
        hand = side * random.uniform(0.13, 0.18)
        pen.line(
            at(side * 0.115, 0.79, hand, 0.5), _shade(coat, 0.85 * light), round(0.06 * stature)
        )
        pen.ellipse(at(hand - 0.028, 0.51, hand + 0.028, 0.44), skin)
    pen.line(at(0, 0.88, 0, 0.8), _shade(skin, 0.8), round(0.06 * stature))
    pen.polygon(
        at(-0.05, 0.83, 0.05, 0.83, 0.135, 0.79, 0.105, 0.46, -0.105, 0.46, -0.135, 0.79), coat
    )
    pen.polygon(at(0.04, 0.83, 0.135, 0.79, 0.105, 0.46, 0.03, 0.46), (0, 0, 0, 40))
    pen.ellipse(at(-0.072, 1.0, 0.072, 0.85), hair)
    if random.random() < 0.65:
        turn = random.uniform(-0.02, 0.02)
        pen.ellipse(at(turn - 0.052, 0.955, turn + 0.052, 0.835), skin)
        for eye in (turn - 0.022, turn + 0.022):
            pen.ellipse(at(eye - 0.009, 0.918, eye + 0.009, 0.905), _shade(skin, 0.35))


def _shade(colour: Colour, factor: float) -> Colour:
    return tuple(min(255, max(0, round(factor * channel))) for channel in colour)
