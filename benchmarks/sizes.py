"""How a count changes with the size of the picture: mosaics, and enlarged photos.

    python benchmarks/sizes.py TABLE [MODEL]

Photos of the table that the model trained on are left out.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import roughcount
from roughcount.counting.card import fingerprint
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.photos import open_photo

ENLARGED_PHOTOS = 12


def main(table: str, model: str | None = None) -> None:
    counter = roughcount.load(model)
    seen = counter.card.fingerprints()
    paths = [each.path for each in read_labels([Path(table)]) if fingerprint(each.path) not in seen]
    images = [open_photo(path).image for path in paths[:25]]
    counts = np.array([counter.count(image).count for image in images])

    if len(images) == 25 and len({image.size for image in images}) == 1:
        width, height = images[0].size
        mosaic = Image.new("RGB", (5 * width, 5 * height))
        for index, image in enumerate(images):
            mosaic.paste(image, (index % 5 * width, index // 5 * height))
        print(f"5 x 5 mosaic: {counter.count(mosaic).count / counts.sum():.0%} of its parts")

    ratios = [
        counter.count(image.resize((4 * image.width, 4 * image.height))).count / count
        for image, count in zip(images[:ENLARGED_PHOTOS], counts, strict=False)
    ]
    low, middle, high = np.percentile(ratios, (0, 50, 100))
    print(f"Enlarged four times: median {middle:.0%} of the original, from {low:.0%} to {high:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
