"""The files that people take away from a project."""

import io
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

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
from roughcount.project.errors import Missing
from roughcount.project.file_state import FileState
from roughcount.project.project import Project
from roughcount.project.results import SPOT_CHECK, as_csv

Shown = Literal["count", "marks", "things"]
"""Which of a photo's results: its count, the marks that someone has corrected, or what its
examples find. Checked marks are also its count."""


def counts_csv(project: Project, files: Sequence[FileState]) -> str:
    """A photo's spot check is in its row. One of several files gets a row without a `count`."""
    checks = project.spot_checks.finished({each.id for each in files})
    with project.catalogue.lock:
        files = [project.catalogue.find(each.id) or each for each in files]
        rows = {each.id: project.results.complete(each) for each in files}
        drawn = {each.drawing: project.drawings.of(each) for each in files}
    for check in reversed(checks):
        last = check.steps[-1].model_dump(include={"count", "low", "high"})
        figures = {**last, "patches": len(check.answers)}
        cells = {f"{SPOT_CHECK}{name}": round(value, 3) for name, value in figures.items()}
        if check.total or len(check.files) > 1:
            kind = "total" if check.total else "sum"
            rows[check.id] = [{"path": f"{kind} of {', '.join(check.titles)}", **cells}]
        else:
            rows[check.files[0]] = [each | cells for each in rows[check.files[0]]]
    records = [record for own in rows.values() for record in own]
    return as_csv(records, list(drawn.values()), checked=True)


def total_report(project: Project, key: str, blur: bool) -> str:
    checks = project.spot_checks
    own = [x for x in checks.listed() if x.total == key and x.steps and checks.is_current(x)]
    return project.totals.report(key, checks.result(own[0].id) if own else None, blur)


def spot_check_report(project: Project, key: str, blur: bool) -> str:
    from roughcount.outputs.reports.html import page, text
    from roughcount.outputs.reports.spot_check import spot_check_section

    state, result = project.spot_checks.get(key), project.spot_checks.result(key)
    if state.total:
        return project.totals.report(state.total, result, blur)
    names = ", ".join(Path(each).name for each in state.titles)
    heading = f'<h1>{text(result.headline)}</h1>\n<p class="quiet">In {text(names)}.</p>\n'
    return page(result.headline, heading + spot_check_section(result, pictures=not blur))


def marked_picture(project: Project, key: str, row: int, shown: Shown, blur: bool) -> bytes:
    """As `count --heatmaps` draws it. A photo with the user's marks has those alone."""
    file, estimate, is_own = _as_shown(project, key, row, shown)
    with Image.open(project.pictures.picture(file, row)) as kept:
        image = estimate.blurred(kept.convert("RGB")) if blur else kept.copy()
    if is_own:
        if max(image.size) < LONGEST_SIDE:  # Its numbers must be legible.
            image = ImageOps.contain(image, (LONGEST_SIDE, LONGEST_SIDE))
        layer = Layer(CountMap(np.zeros((1, 1), np.float32), estimate.map.size), image.size)
        if estimate.outlines:
            layer.outlines(estimate.outlines, {})
        number = len(estimate.points)
        layer.caption(
            f"{number:,}, checked mark by mark"
            if file.is_checked
            else f"{number:,} marks, not checked"
        )
        layer.marks(estimate.points, np.ones(number, bool))
        drawn = layer.image
    else:
        drawn = estimate.layer(image.size, marks=not file.is_video)
    overlaid(image, drawn).save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()


def marks_csv(project: Project, key: str, shown: Shown) -> str:
    """A table of dots, which `roughcount convert` reads."""
    file, estimate, _ = _as_shown(project, key, 0, shown)
    rows: list[tuple[object, ...]] = [("image", "x", "y", *["class"] * bool(estimate.classes))]
    for name, own in (estimate.classes or {"": estimate}).items():
        rows += [
            (file.name, *point, *[name] * bool(name)) for point in own.points.round(1).tolist()
        ]
    return "".join(map(csv_line, rows))


def marks_geojson(project: Project, key: str, shown: Shown) -> bytes:
    from roughcount.outputs.maps import write_marks

    return _written(project, write_marks, _as_shown(project, key, 0, shown)[1])


def density_tiff(project: Project, key: str, shown: Shown) -> bytes:
    from roughcount.outputs.maps import write_density

    return _written(project, write_density, _as_shown(project, key, 0, shown)[1])


def chart(records: Sequence[Record], every: float, width: int, height: int) -> str:
    from roughcount.outputs.time_chart import TimeChart

    drawn = TimeChart(every)
    for record in records:
        drawn.add(record)
    return drawn.svg(width, height)


def summary_of(records: Sequence[Record]) -> Summary:
    return Summary([], {}, None, Progress(), records)


def summary_csv(summary: Summary, by: str) -> str:
    from roughcount.outputs import summary_rows

    return summary_rows.summary_csv(summary.periods(by))


def _written(
    project: Project, write: Callable[[Estimate, Path], None], estimate: Estimate
) -> bytes:
    with tempfile.TemporaryDirectory(dir=project.home.hidden) as folder:
        write(estimate, target := Path(folder, "map"))
        return target.read_bytes()


def plan_picture(project: Project, key: str, row: int) -> bytes:
    """The density from above. It shows no photo."""
    from roughcount.outputs.plan_view import plan_view

    if not (estimate := _as_shown(project, key, row, "count")[1]).density:
        raise Missing("This picture has no density map.")
    plan_view(estimate).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def _as_shown(
    project: Project, key: str, row: int, shown: Shown
) -> tuple[FileState, Estimate, bool]:
    """And whether it is of the user's own marks."""
    if shown == "things":
        return (file := project.catalogue.get(key)), project.things.estimate(file), False
    with project.catalogue.lock:
        file = project.catalogue.get(key)
        estimate, zones = project.results.estimate(file, row), project.drawings.of(file)
    if file.marks and (shown == "marks" or file.marks.checked):
        return file, with_marks(estimate, file.marks.points, zones), True
    return file, estimate, False
