"""From a benchmark's annotations to exact labels."""

from dataclasses import replace
from pathlib import Path

from roughcount.core.labels import Label, LabelledPhoto, Point, Region
from roughcount.errors import InputError
from roughcount.inputs.datasets.samples import Benchmark, Density, Sample, report_problems
from roughcount.inputs.datasets.upright import upright_points
from roughcount.inputs.photos import photo_orientation, photo_size
from roughcount.inputs.tiling import Tiling, check_rows, label_points, sum_density
from roughcount.progress import Progress


def exact_labels(
    parts: list[Benchmark], tiling: Tiling | None, guesses: int, points: bool, progress: Progress
) -> dict[Path, LabelledPhoto]:
    """The labels of every photo: by tile in the training split, and whole in the others."""
    problems = []
    sized = []
    for part in parts:
        for split, samples in part.splits.items():
            if not samples:
                raise InputError(f"{part.folder}: the {split} split has no photos")
            for sample in samples:
                try:
                    sized.append((split == "train", sample, photo_size(sample.photo)))
                except InputError as error:
                    problems.append(str(error))
    check_rows([size for training, _, size in sized if training], tiling, guesses)

    photos = {}
    for training, sample, size in progress.track("Reading annotations", sized):
        tiles = tiling.regions(size) if tiling and training else []
        try:
            labels = _labels(sample, size, tiles)
        except InputError as error:
            problems.append(str(error))
            continue
        if not points:
            labels = [replace(label, points=None) for label in labels]
        elif labels[0].points is None:
            raise InputError(f"--points: {parts[0].name} has density maps, and no points")
        photos[sample.photo] = LabelledPhoto(sample.photo, size, tuple(labels))
    report_problems(problems)
    return photos


def _labels(sample: Sample, size: tuple[int, int], tiles: list[Region]) -> list[Label]:
    """One for each tile or, without tiles, for the whole photo."""
    regions: list[Region | None] = [*tiles] or [None]
    annotation = sample.annotation()
    if isinstance(annotation, Density):
        masses = sum_density(annotation.cells, size, tiles or [Region(0, 0, *size)])
        counts = [max(0.0, round(mass, 2)) for mass in masses]
        return [Label(n, n, each, exact=True) for n, each in zip(counts, regions, strict=True)]
    xy = upright_points(annotation.xy, size, photo_orientation(sample.photo)).tolist()
    sizes = annotation.sizes or [0] * len(xy)
    points = [Point(x, y, across) for (x, y), across in zip(xy, sizes, strict=True)]
    return label_points(points, size, regions)
