"""How often real photos are mistaken for a blackout: python benchmarks/blackouts.py FOLDER..."""

import sys
from collections import Counter

import numpy as np
from PIL import Image

from roughcount.inputs.discovery import Kind, discover
from roughcount.inputs.faults import is_blackout
from roughcount.inputs.photos import open_photo

MOST_PHOTOS = 200


def variants(image, grain):
    width, height = image.size
    night = np.array(image.convert("L")) / 8 + 20 + grain[:height, :width]
    return {
        "as it is": image,
        "its middle": image.crop((width // 3, height // 3, 2 * width // 3, 2 * height // 3)),
        "an eighth as bright, with grain": Image.fromarray(night.clip(0, 255).astype(np.uint8)),
        "fog of an eighth the contrast": image.point(lambda level: 190 + level // 8),
    }


def main(folders):
    grain = np.random.default_rng(0).normal(0, 5, (1024, 1024))
    for folder in folders:
        paths = [item.path for item in discover([folder]) if item.kind is Kind.PHOTO]
        paths = paths[:: -(-len(paths) // MOST_PHOTOS)]
        mistaken = Counter()
        for path in paths:
            image = open_photo(path).image
            image.thumbnail(grain.shape)
            for name, variant in variants(image, grain).items():
                if blackout := is_blackout(variant):
                    print(f"  {path}, {name}", file=sys.stderr)
                mistaken[name] += blackout
        print(f"{folder}: {len(paths)} photos, {dict(mistaken)}")


if __name__ == "__main__":
    main(sys.argv[1:])
