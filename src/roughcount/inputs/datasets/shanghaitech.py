"""ShanghaiTech: `{train,test}_data/{images,ground_truth}` in each of two parts."""

from pathlib import Path

from roughcount.inputs.datasets.samples import (
    Benchmark,
    Points,
    as_points,
    load_matlab,
    paired,
    subfolder,
)


def recognise(folder: Path) -> Benchmark | None:
    splits = {}
    for split in ("train", "test"):
        if data := subfolder(folder, f"{split}_data"):
            photos = subfolder(data, "images")
            truth = subfolder(data, "ground_truth", "ground-truth")
            if photos and truth and any(truth.glob("GT_*.mat")):
                splits[split] = paired(photos, truth, "GT_{}.mat", _read_points)
    return Benchmark("ShanghaiTech", folder, splits) if splits else None


def _read_points(path: Path) -> Points:
    return as_points(load_matlab(path, "image_info")[0, 0][0, 0][0])
