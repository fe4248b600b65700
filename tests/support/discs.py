"""Drawn scenes of discs, and tables of guesses at them."""

import numpy as np
from PIL import Image, ImageDraw

from roughcount.core.labels import Label, LabelledPhoto, Point, Region
from roughcount.inputs.label_writer import write_labels

SIDE = 96


def draw_discs(count, random):
    """The picture, and the centres of its discs. Grey bars are there to be ignored."""
    image = Image.fromarray(random.integers(150, 210, (6, 6, 3), np.uint8)).resize((SIDE, SIDE), 3)
    pen = ImageDraw.Draw(image)
    for x, y in random.uniform(0, SIDE, (random.integers(6), 2)):
        pen.line((x, y, x + 14, y), (120, 120, 120), 3)
    spots = np.indices((8, 8)).reshape(2, -1).T * 12 + random.uniform(4, 8, (64, 2))
    centres = spots[random.permutation(64)[:count]]
    for x, y in centres:
        pen.ellipse((x - 3, y - 3, x + 3, y + 3), (150, 20, 40))
    return image, centres


def disc_table(folder, photos, seed=0, noise=0.0, tile=None, points=False):
    """A table of `photos` scenes. Every fifth is empty."""
    folder.mkdir(parents=True)
    random, labelled = np.random.default_rng(seed), []
    for index in range(photos):
        count = 0 if index % 5 == 0 else int(random.integers(3, 45))
        image, centres = draw_discs(count, random)
        image.save(path := folder / f"{index}.png")
        guess = round(count * random.uniform(1 - noise, 1 + noise))
        labels = [Label(guess, guess, exact=not noise)]
        if points:
            labels = [Label.of_points(Point(x, y, 6) for x, y in centres)]
        if tile:
            counts = np.histogram2d(*centres.T, bins=[np.arange(0, SIDE + 1, tile)] * 2)[0]
            labels = [
                Label(each, each, Region(x * tile, y * tile, tile, tile), exact=True)
                for (x, y), each in np.ndenumerate(counts)
            ]
        labelled.append(LabelledPhoto(path, image.size, tuple(labels)))
    write_labels(labelled, folder / "labels.csv")
    return folder / "labels.csv"
