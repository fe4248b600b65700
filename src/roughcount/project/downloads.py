"""The files that people take away from a project."""

import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from roughcount.analysis.checking import with_marks
from roughcount.core.count_map import CountMap
from roughcount.core.drawing import Layer, overlaid
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.outputs.heatmaps import LONGEST_SIDE
from roughcount.outputs.rows import csv_line
from roughcount.pipeline.summary import Summary
from roughcount.progress import Progress
from roughcount.project.file_state import FileState
from roughcount.project.project import Project


def marked_picture(project: Project, key: str, row: int, corrected: bool) -> bytes:
    """As `count --heatmaps` draws it. A photo with the user's marks has those alone."""
    file, estimate, is_own = _as_shown(project, key, row, corrected)
    with Image.open(project.pictures.picture(file, row)) as kept:
        image = kept.copy()
    if is_own:
        if max(image.size) < LONGEST_SIDE:  # Its numbers must be legible.
            image = ImageOps.contain(image, (LONGEST_SIDE, LONGEST_SIDE))
        layer = Layer(CountMap(np.zeros((1, 1), np.float32), estimate.map.size), image.size)
        if estimate.outlines:
            layer.outlines(estimate.outlines, {})
        layer.marks(estimate.points, np.ones(number := len(estimate.points), bool))
        layer.caption(
            f"{number:,}, checked mark by mark"
            if file.is_checked
            else f"{number:,} marks, not checked"
        )
        drawn = layer.image
    else:
        drawn = estimate.layer(image.size, marks=not file.is_video)
    overlaid(image, drawn).save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()


def marks_csv(project: Project, key: str) -> str:
    """A table of dots, which `roughcount convert` reads."""
    file, estimate, _ = _as_shown(project, key, 0, corrected=True)
    rows: list[tuple[object, ...]] = [("image", "x", "y", *["class"] * bool(estimate.classes))]
    for name, own in (estimate.classes or {"": estimate}).items():
        rows += [
            (file.name, *point, *[name] * bool(name)) for point in own.points.round(1).tolist()
        ]
    return "".join(map(csv_line, rows))


def marks_geojson(project: Project, key: str) -> bytes:
    from roughcount.outputs.maps import write_marks

    return _written(project, write_marks, _as_shown(project, key, 0, corrected=True)[1])


def density_tiff(project: Project, key: str, corrected: bool) -> bytes:
    from roughcount.outputs.maps import write_density

    return _written(project, write_density, _as_shown(project, key, 0, corrected)[1])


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


def _written(
    project: Project, write: Callable[[Estimate, Path], None], estimate: Estimate
) -> bytes:
    with tempfile.TemporaryDirectory(dir=project.home.hidden) as folder:
        write(estimate, target := Path(folder, "map"))
        return target.read_bytes()


def _as_shown(
    project: Project, key: str, row: int, corrected: bool
) -> tuple[FileState, Estimate, bool]:
    """And whether it is of the user's marks: checked ones always, and others if `corrected`."""
    with project.catalogue.lock:
        file = project.catalogue.get(key)
        estimate, zones = project.results.estimate(file, row), project.drawings.of(file)
    if file.marks and (corrected or file.marks.checked):
        return file, with_marks(estimate, file.marks.points, zones), True
    return file, estimate, False
