"""The median relative error on photos that were made darker, blurred, compressed or smaller.

    python benchmarks/conditions.py TABLE [MODEL]

Thirty photos, spread over the table, that the model did not train on.
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

import roughcount
from roughcount.counting.card import fingerprint
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.photos import open_photo

PHOTOS = 30


def compressed(image: Image.Image) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=10)
    return Image.open(file)


def night(image: Image.Image) -> Image.Image:
    dim = 255 * (np.array(image) / 255) ** 1.5 * (0.4, 0.33, 0.25)
    grain = np.random.default_rng(0).normal(0, 3, dim.shape)
    return Image.fromarray((dim + grain).clip(0, 255).astype(np.uint8))


CONDITIONS = {
    "As taken": lambda image: image,
    "Grey": lambda image: image.convert("L"),
    "JPEG quality 10": compressed,
    "Blur of 1.5 pixels": lambda image: image.filter(ImageFilter.GaussianBlur(1.5)),
    "Night": night,
    "Half the size": lambda image: image.reduce(2),
}


def main(table: str, model: str | None = None) -> None:
    counter = roughcount.load(model)
    seen = counter.card.fingerprints()
    photos = [each for each in read_labels([Path(table)]) if fingerprint(each.path) not in seen]
    photos = photos[:: max(1, len(photos) // PHOTOS)][:PHOTOS]
    truth = np.array([each.total().count for each in photos])
    for name, change in CONDITIONS.items():
        estimates = [counter.count(change(open_photo(each.path).image)) for each in photos]
        counts, low, high = np.array([(each.count, each.low, each.high) for each in estimates]).T
        error = np.median(np.abs(counts - truth) / np.maximum(truth, 1))
        inside = np.mean((low <= truth) & (truth <= high))
        print(f"{name:<20} median error {error:4.0%}, in range {inside:4.0%}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
