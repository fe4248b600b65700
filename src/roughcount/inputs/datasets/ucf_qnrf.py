"""UCF-QNRF: `{Train,Test}/img_0001.jpg`, with `img_0001_ann.mat` beside each photo."""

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
    splits = {
        split: paired(data, data, "{}_ann.mat", read_points)
        for split in ("train", "test")
        if (data := subfolder(folder, split)) and any(data.glob("*_ann.mat"))
    }
    return Benchmark("UCF-QNRF", folder, splits) if splits else None


def read_points(path: Path) -> Points:
    return as_points(load_matlab(path, "annPoints"))
