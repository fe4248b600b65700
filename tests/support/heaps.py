"""Drawn heaps of shaded balls, which the real encoder can tell apart and a test can count."""

import numpy as np
from PIL import Image, ImageDraw

from roughcount.learning.things.pairing import paired

RED, BLUE = (210, 50, 40), (50, 90, 220)
ACROSS = 40
_PLACE = 56


def heap(*numbers_and_colours, size=(280, 280), seed=0):
    """The picture, and the centres of the balls of each colour."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.normal(190, 5, (size[1], size[0], 3)).astype(np.uint8))
    places = random.permutation(np.argwhere(np.ones(np.floor_divide(size, _PLACE))))
    places = iter((places + 0.5) * _PLACE + random.uniform(-6, 6, places.shape))
    draw, centres = ImageDraw.Draw(image), []
    for number, colour in numbers_and_colours:
        centres.append(np.reshape([next(places) for _ in range(number)], (-1, 2)))
        for centre in centres[-1]:
            for radius in range(ACROSS // 2, 0, -1):
                shade = np.multiply(colour, 1.15 - radius / ACROSS).clip(max=255).astype(int)
                draw.ellipse([*centre - radius, *centre + radius], tuple(shade.tolist()))
    return image, *centres


def boxes(centres):
    return [(x - ACROSS / 2, y - ACROSS / 2, ACROSS, ACROSS) for x, y in centres]


def lie_on(marks, centres, reach=ACROSS / 3):
    return len(marks) == len(centres) and paired(marks, centres, reach)[0].all()
