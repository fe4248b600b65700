"""JHU-Crowd++: `{train,val,test}/{images,gt}`, with a line of text for each head."""

import math
from pathlib import Path

from roughcount.inputs.datasets.samples import Benchmark, Points, as_points, paired, subfolder


def recognise(folder: Path) -> Benchmark | None:
    splits = {
        split: paired(photos, truth, "{}.txt", read_points)
        for split in ("train", "val", "test")
        if (data := subfolder(folder, split))
        and (photos := subfolder(data, "images"))
        and (truth := subfolder(data, "gt"))
    }
    return Benchmark("JHU-Crowd++", folder, splits) if splits else None


def read_points(path: Path) -> Points:
    """Each line is `x y width height occlusion blur`. A photo of nobody has an empty file."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    rows = [line.split() for line in lines if line.strip()]
    sizes = tuple(math.sqrt(abs(float(row[2]) * float(row[3]))) if row[3:] else 0 for row in rows)
    return Points(as_points([row[:2] for row in rows]).xy, sizes)
