"""Miniature copies of each benchmark's layout. Every split has a photo of 3 and a photo of 0."""

import json

import numpy as np
from PIL import Image
from scipy.io import savemat

SIZE = (50, 40)
# With 32-pixel tiles: one in the first tile, and two in the second, one of them off the photo.
POINTS = np.array([[5.0, 5.0], [40.0, 10.0], [55.0, -2.0]])
ANNOTATIONS = {1: POINTS, 2: np.zeros((0, 2))}


def _file(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _photo(path):
    Image.new("L", SIZE).save(_file(path))


def shanghaitech(folder, truth="ground_truth"):
    for split in ("train_data", "test_data"):
        for number, points in ANNOTATIONS.items():
            _photo(folder / split / f"images/IMG_{number}.jpg")
            cell = np.empty((1, 1), object)
            cell[0, 0] = {"location": points, "number": len(points)}
            savemat(_file(folder / split / truth / f"GT_IMG_{number}.mat"), {"image_info": cell})
    return folder


def ucf_qnrf(folder):
    for split in ("Train", "Test"):
        for number, points in ANNOTATIONS.items():
            _photo(folder / split / f"img_{number:04}.jpg")
            (folder / split / f"._img_{number:04}.jpg").touch()
            savemat(folder / split / f"img_{number:04}_ann.mat", {"annPoints": points})
    return folder


def jhu_crowd(folder):
    for split in ("train", "val", "test"):
        for number, points in ANNOTATIONS.items():
            _photo(folder / split / f"images/{number:04}.jpg")
            lines = "".join(f"{x:.0f} {y:.0f} 4 4 1 0\n" for x, y in points)
            _file(folder / split / f"gt/{number:04}.txt").write_text(lines)
    return folder


def nwpu_crowd(folder, annotations="mats"):
    for index, split in enumerate(("train", "val", "test")):
        photos = "images" if annotations == "mats" else f"images_part{index + 1}"
        names = {f"{index * 2 + number:04}": points for number, points in ANNOTATIONS.items()}
        _file(folder / f"{split}.txt").write_text("".join(f"{name} 1 2\n" for name in names))
        for name, points in names.items():
            _photo(folder / photos / f"{name}.jpg")
            if split != "test" and annotations == "mats":
                savemat(_file(folder / f"mats/{name}.mat"), {"annPoints": points})
            elif split != "test":
                text = json.dumps({"points": points.tolist()})
                _file(folder / f"jsons/{name}.json").write_text(text)
    return folder


def eoco(folder):
    for split in ("train_data", "val_data", "test_data"):
        for number, points in ANNOTATIONS.items():
            _photo(folder / split / f"images/{number}.jpg")
            density = np.zeros(SIZE[::-1])
            for x, y in points.clip(0, np.subtract(SIZE, 1)).astype(int):
                density[y : y + 2, x] += 0.5
            np.savetxt(_file(folder / split / f"ground_truth/{number}.csv"), density, "%g", ",")
    return folder
