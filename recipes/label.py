"""Has `bundled` draw maps of the unlabelled photos, for `fast` to learn from.

python -m recipes.label BUNDLED_FOLDER
"""

import sys

import numpy as np
from PIL import Image

from recipes.train_fast import TAUGHT
from recipes.windows import photos_of
from roughcount.core.count_map import CountMap
from roughcount.counting.model import Model

# Small photos lose nothing at this size, and the largest training window fits in it.
_SIDE, _TEACHER_SIDE, _CELL = 576, 560, 16


def main(folder: str) -> None:
    teacher, cells = Model.open(folder), _SIDE // _CELL
    TAUGHT.mkdir(exist_ok=True)
    for index, photo in enumerate(photos_of("unlabelled")):
        image = photo.open()
        counts, _, sizes = teacher.graph(np.array(image.resize((_TEACHER_SIDE, _TEACHER_SIDE))))
        counts = CountMap(counts, image.size).resampled(cells, cells).cells
        log_sizes = np.array(Image.fromarray(np.log(sizes)).resize((cells, cells)))
        pixels = np.array(image.resize((_SIDE, _SIDE)))
        np.savez(TAUGHT / f"{index}.npz", pixels=pixels, wanted=[counts, log_sizes, counts])


if __name__ == "__main__":
    main(sys.argv[1])
