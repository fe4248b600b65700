"""One total from overlapping photos and panning videos."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import roughcount
from roughcount.analysis.totals import best_view
from roughcount.analysis.totals.overlaps import Layout, find_groups
from roughcount.analysis.totals.total import Group, Part, Total
from roughcount.core.estimate import Estimate
from roughcount.core.text import running_time
from roughcount.counting.folder import GRAPH, ModelSource
from roughcount.counting.model import Model
from roughcount.counting.scale import Scale
from roughcount.errors import InputError
from roughcount.outputs.heatmaps import preview
from roughcount.pipeline.counter import Counter, PathLike, load
from roughcount.pipeline.shots import Shot, Shots
from roughcount.pipeline.sources import find_items
from roughcount.progress import Progress


def total(
    paths: PathLike | Iterable[PathLike],
    model: Counter | ModelSource = None,
    *,
    different_people: bool = False,
    scale: Scale | None = None,
    progress: Progress | None = None,
) -> Total:
    """Join photos, videos and folders of one crowd, and count each place once.

    Pictures that cannot be joined form separate groups. There is then no total, unless
    `different_people` says that no two groups show the same people.
    """
    progress = progress or Progress()
    counter = model if isinstance(model, Counter) else load(model)
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    read = Shots(find_items(given, progress), progress)
    shots, left_out = read.shots, list(read.left_out)
    if not shots:
        raise InputError(" ".join(["There is no picture to count.", *left_out]))

    layouts, stray = [], []
    steady = {shot.source for shot in shots if not shot.glimpse}
    for layout in find_groups([shot.features for shot in shots], read.followed, progress):
        members = [shots[member] for member in layout.members]
        if all(shot.glimpse and shot.source in steady for shot in members):
            stray += members
        else:
            details, frames = [s.detail for s in members], [s.time is not None for s in members]
            layouts.append(layout.only(best_view.without_spares(layout, details, frames)))
    left_out += [
        f"{shot.source.path} has a moment at {running_time(shot.time or 0)} that fits nowhere."
        for shot in stray
    ]

    spans: dict[int, float] = {}
    for layout in layouts:
        spans |= dict.fromkeys(layout.members, best_view.span(layout))
    estimates = {
        member: _count(counter.model, shots[member], spans[member], scale)
        for member in progress.track("Counting", list(spans))
    }
    return Total(
        groups=tuple(_group(layout, shots, estimates) for layout in layouts),
        sources=tuple(read.sources),
        model=counter.model.name,
        model_sha256=counter.card.checksums[GRAPH],
        release=roughcount.__version__,
        different_people=different_people,
        left_out=tuple(left_out),
        failures=tuple(read.failures),
    )


def _count(model: Model, shot: Shot, span: float, scale: Scale | None) -> Estimate:
    """A model enlarges small photos. A piece is enlarged only as much as the whole would be.

    A taught model keeps its own scale instead.
    """
    if not model.card.scale:
        model = model.with_preprocessing(
            min_pixels=math.ceil(model.card.preprocessing.min_pixels / span)
        )
    estimate = model.count(model.read(shot.photo, scale))
    picture = partial(preview, shot.preview)
    return replace(estimate, path=shot.source.path, time=shot.time, picture=picture)


def _group(layout: Layout, shots: Sequence[Shot], estimates: dict[int, Estimate]) -> Group:
    details = [shots[member].detail for member in layout.members]
    parts, at_the_rim = [], 0.0
    for index, member in enumerate(layout.members):
        shot, estimate = shots[member], estimates[member]
        shares = best_view.shares(layout, details, index, estimate.map.shape)
        parts.append(Part(shot.source, estimate, shares))
        at_the_rim += best_view.at_the_rim(layout, index, parts[-1].counted)
    return Group(tuple(parts), layout.between, at_the_rim)
