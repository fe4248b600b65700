"""EoCo: `{train,val,test}_data/{images,ground_truth}` for each kind of object."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from roughcount.inputs.datasets.samples import (
    Benchmark,
    Density,
    Sample,
    as_points,
    paired,
    subfolder,
)


def recognise(folder: Path) -> Benchmark | None:
    splits = {
        split: _with_backgrounds(paired(photos, truth, "{}.csv", _read_density))
        for split in ("train", "val", "test")
        if (data := subfolder(folder, f"{split}_data"))
        and (photos := subfolder(data, "images"))
        and (truth := subfolder(data, "ground_truth", "ground-truth"))
        and any(truth.glob("*.csv"))
    }
    return Benchmark("EoCo", folder, splits, mixable=False) if splits else None


def _with_backgrounds(samples: list[Sample]) -> list[Sample]:
    """As in EoCo's own loader, a photo among the `IMG` ones with another name shows nothing."""
    if not any(sample.photo.name.startswith("IMG") for sample in samples):
        return samples
    return [
        sample
        if sample.photo.name.startswith("IMG") or sample.annotation_file.exists()
        else replace(sample, reader=lambda _: as_points([]))
        for sample in samples
    ]


def _read_density(path: Path) -> Density:
    lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
    if not lines:
        raise ValueError("the file is empty")
    cells = np.loadtxt(lines, delimiter=",", ndmin=2)
    # Resampled maps hold tiny negative values, which cancel out.
    if not np.isfinite(cells).all() or cells.sum() < -0.5:
        raise ValueError("expected a density map")
    return Density(cells)
