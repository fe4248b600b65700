"""The files that people take away from a project."""

import io
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from roughcount.analysis.checking import counted_marks
from roughcount.core.count_map import CountMap
from roughcount.core.drawing import Layer, overlaid
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.outputs.heatmaps import LONGEST_SIDE
from roughcount.outputs.rows import csv_line
from roughcount.pipeline.summary import Summary
from roughcount.progress import Progress
from roughcount.project.entry import Entry
from roughcount.project.project import Project


def marked_picture(project: Project, key: str, row: int) -> bytes:
    """As `count --heatmaps` draws it. A checked photo has its marks alone."""
    entry, estimate = _with_marks(project, key, row)
    with Image.open(project.pictures.picture(entry, row)) as kept:
        image = kept.copy()
    if entry.is_checked and max(image.size) < LONGEST_SIDE:  # Its numbers must be legible.
        image = ImageOps.contain(image, (LONGEST_SIDE, LONGEST_SIDE))
    if entry.is_checked and estimate.marks is not None:
        layer = Layer(CountMap(np.zeros((1, 1), np.float32), estimate.map.size), image.size)
        if estimate.outlines:
            layer.outlines(estimate.outlines, {})
        layer.marks(estimate.marks, np.ones(len(estimate.marks), bool))
        layer.caption(f"{len(estimate.marks):,}, checked mark by mark")
        drawn = layer.image
    else:
        drawn = estimate.layer(image.size, marks=not entry.is_video)
    overlaid(image, drawn).save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()


def marks_csv(project: Project, key: str) -> str:
    """A table of dots, which `roughcount convert` reads."""
    entry, estimate = _with_marks(project, key, 0)
    points = estimate.points if estimate.marks is None else estimate.marks
    rows = [("image", "x", "y"), *((entry.name, *point) for point in points.round(1).tolist())]
    return "".join(map(csv_line, rows))


def map_file(project: Project, key: str, density: bool) -> bytes:
    """The count map as a GeoTIFF, or the marks as GeoJSON."""
    from roughcount.outputs.maps import write_density, write_marks

    with tempfile.TemporaryDirectory(dir=project.home.hidden) as folder:
        write = write_density if density else write_marks
        write(_with_marks(project, key, 0)[1], file := Path(folder, "map"))
        return file.read_bytes()


def chart(records: Sequence[Record], every: float, width: int, height: int) -> str:
    from roughcount.outputs.time_chart import TimeChart

    drawn = TimeChart(every)
    for record in records:
        drawn.add(record)
    return drawn.svg(width, height)


def summary_of(records: Sequence[Record]) -> Summary:
    return Summary([], {}, None, Progress(), records)


def summary_file(summary: Summary, by: str, as_page: bool) -> str:
    from roughcount.outputs.reports.summary import summary_html
    from roughcount.outputs.summary_rows import summary_csv

    rows = summary.periods(by)
    return summary_html(summary.periods("hour"), rows, by) if as_page else summary_csv(rows)


def _with_marks(project: Project, key: str, row: int) -> tuple[Entry, Estimate]:
    """Marks that are checked take the place of the model's."""
    with project.catalogue.lock:
        entry = project.catalogue.get(key)
        estimate, zones = project.results.estimate(entry, row), project.drawings.of(entry)
    if entry.marks and entry.marks.checked:
        marks = counted_marks(entry.marks.points, estimate.map.size, zones)
        estimate = replace(estimate, marks=marks)
    return entry, estimate
