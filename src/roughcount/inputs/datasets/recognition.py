"""Telling which benchmark a folder holds."""

import os
from pathlib import Path

from roughcount.errors import InputError
from roughcount.inputs.datasets import eoco, jhu_crowd, nwpu_crowd, shanghaitech, ucf_qnrf
from roughcount.inputs.datasets.samples import Benchmark, entries

_READERS = (
    shanghaitech.recognise,
    ucf_qnrf.recognise,
    jhu_crowd.recognise,
    nwpu_crowd.recognise,
    eoco.recognise,
)
LAYOUTS = (
    "  ShanghaiTech  train_data/images and train_data/ground_truth (.mat files)\n"
    "  UCF-QNRF      Train and Test, with _ann.mat files\n"
    "  JHU-Crowd++   train/images and train/gt\n"
    "  NWPU-Crowd    train.txt, images, and mats or jsons\n"
    "  EoCo          train_data/images and train_data/ground_truth (.csv files)"
)
# Room for the folder that an archive unpacks into, and for the parts inside that.
_SEARCH_DEPTH = 2


def find_benchmarks(folder: Path) -> list[Benchmark]:
    """The benchmark in `folder`, or each of the parts below it, if there is any."""
    found = _search(folder, _SEARCH_DEPTH) if folder.is_dir() else []
    names = sorted({benchmark.name for benchmark in found})
    if len(names) > 1:
        raise InputError(f"{folder} holds {' and '.join(names)}; convert one at a time")
    return found


def _search(folder: Path, depth: int) -> list[Benchmark]:
    for recognise in _READERS:
        if benchmark := recognise(folder):
            return [benchmark]
    return [
        benchmark
        for child in (entries(folder) if depth else [])
        if child.is_dir() and os.access(child, os.R_OK)
        for benchmark in _search(child, depth - 1)
    ]
