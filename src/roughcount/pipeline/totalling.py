"""One total from overlapping photos and panning videos."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import roughcount
from roughcount.analysis.totals import best_view
from roughcount.analysis.totals.carrying import carried
from roughcount.analysis.totals.overlaps import Layout, find_groups, find_place
from roughcount.analysis.totals.registration import find_features, working_size
from roughcount.analysis.totals.total import Group, Part, Total
from roughcount.analysis.zoning import Placed, same_shape
from roughcount.core.text import running_time
from roughcount.counting.folder import GRAPH, ModelSource
from roughcount.counting.model import Model
from roughcount.counting.scale import Scale
from roughcount.errors import InputError
from roughcount.inputs.photos import open_photo
from roughcount.inputs.zones import Zones
from roughcount.outputs.heatmaps import preview
from roughcount.pipeline.counter import Counter, PathLike, load
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import Settings, ZonesSource, load_zones
from roughcount.pipeline.shots import Shot, Shots
from roughcount.pipeline.sources import find_items
from roughcount.progress import Progress

_ONE_VIEW = 1.05


def total(
    paths: PathLike | Iterable[PathLike],
    model: Counter | ModelSource = None,
    *,
    different_people: bool = False,
    zones: ZonesSource = None,
    scale: Scale | None = None,
    progress: Progress | None = None,
) -> Total:
    """Join photos, videos and folders of one crowd, and count each place once.

    Pictures that cannot be joined form separate groups. There is then no total, unless
    `different_people` says that no two groups show the same people. `zones` are drawn on the
    first picture, or on the one that they name, and are carried over to the others.
    """
    progress = progress or Progress()
    counter = model if isinstance(model, Counter) else load(model)
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    settings, drawn = Settings(scale=scale), load_zones(zones)
    if drawn is not None and not isinstance(drawn, Zones):
        raise InputError("A total's zones are drawn on one of its pictures, and are not GeoJSON.")
    read = Shots(find_items(given, progress), progress)
    shots, left_out = read.shots, list(read.left_out)
    if not shots:
        raise InputError(" ".join(["There is no picture to count.", *left_out]))

    joined, stray = [], []
    steady = {shot.source for shot in shots if not shot.glimpse}
    for layout in find_groups([shot.features for shot in shots], read.followed, progress):
        members = [shots[member] for member in layout.members]
        if all(shot.glimpse and shot.source in steady for shot in members):
            stray += members
        else:
            joined.append(layout)
    placed = _placed(drawn, zones, shots, joined) if drawn else {}
    layouts = [_without_spares(layout, shots) for layout in joined]
    left_out += [
        f"{shot.source.path} has a moment at {running_time(shot.time or 0)} that fits nowhere."
        for shot in stray
    ]

    pipelines = {layout: _pipeline(counter.model, settings, layout, shots) for layout in layouts}
    places = [(layout, index) for layout in layouts for index in range(len(layout.members))]
    parts = {
        layout.members[index]: _part(pipelines[layout], shots, layout, index, placed)
        for layout, index in progress.track("Counting", places)
    }
    named = drawn.zones.items() if drawn else ()
    return Total(
        groups=tuple(_group(layout, parts) for layout in layouts),
        sources=tuple(read.sources),
        model=counter.model.name,
        model_sha256=counter.card.checksums[GRAPH],
        release=roughcount.__version__,
        different_people=different_people,
        left_out=tuple(left_out),
        failures=tuple(read.failures),
        excluded=tuple(name for name, zone in named if zone.exclude),
        areas_m2={name: zone.area_m2 for name, zone in named if not zone.exclude},
    )


def _without_spares(layout: Layout, shots: Sequence[Shot]) -> Layout:
    members = [shots[member] for member in layout.members]
    details, frames = [s.detail for s in members], [s.time is not None for s in members]
    return layout.only(best_view.without_spares(layout, details, frames))


def _placed(
    zones: Zones, file: ZonesSource, shots: Sequence[Shot], layouts: Sequence[Layout]
) -> dict[int, Placed]:
    """The zones on each shot that is joined to the picture that they were drawn on."""
    members = sorted(member for layout in layouts for member in layout.members)
    names = {member: shots[member].source.path for member in members}
    given = Path(zones.picture or names[members[0]]).parts
    member = next((n for n in members if Path(names[n]).parts[-len(given) :] == given), None)
    if member is not None:
        name, size, link = names[member], shots[member].size, np.eye(3)
    else:  # Such as a still from a video.
        folder = Path(file).parent if isinstance(file, str | os.PathLike) else Path()
        photo = open_photo(name := str(folder.joinpath(*given)), at_least=working_size)
        size, features = photo.size, find_features(photo.image.resize(working_size(photo.size)))
        if not (match := find_place(features, [shots[each].features for each in members])):
            raise InputError(f"{name}, which the zones were drawn on, fits none of the pictures.")
        member, link = members[match[0]], match[1]
    if not same_shape(zones.size, size):
        raise InputError(
            f"{name} is {size[0]} x {size[1]}, but the zones were drawn on {zones.size[0]:g} x "
            f'{zones.size[1]:g}. Name the picture that they were drawn on, as "picture": "2.jpg".'
        )
    layout = next(each for each in layouts if member in each.members)
    return {
        other: carried(zones, onwards @ link, shots[other].size)
        for other, onwards in zip(
            layout.members, layout.between[layout.members.index(member)], strict=True
        )
    }


def _pipeline(model: Model, settings: Settings, layout: Layout, shots: Sequence[Shot]) -> Pipeline:
    """A model enlarges small photos. A piece is enlarged only as much as the whole would be.

    That leaves too few pixels to spare for a glance. A taught model keeps its own scale instead.
    """
    least = model.card.preprocessing.min_pixels
    enlarges = any(math.prod(shots[member].size) < least for member in layout.members)
    if enlarges and not model.card.scale and (span := best_view.span(layout)) > _ONE_VIEW:
        model = model.with_preprocessing(min_pixels=math.ceil(least / span), glance=None)
    return Pipeline(model, settings)


def _part(
    pipeline: Pipeline,
    shots: Sequence[Shot],
    layout: Layout,
    index: int,
    placed: Mapping[int, Placed],
) -> Part:
    shot, zones = shots[layout.members[index]], placed.get(layout.members[index])
    details = [shots[member].detail for member in layout.members]
    estimate = pipeline.photo(shot.photo, best_view.wanted(layout, details, index))
    if not estimate.counted:
        raise InputError(f"{shot.source.path} shows nothing that could be counted.")
    picture = partial(preview, shot.preview)
    estimate = replace(estimate, path=shot.source.path, time=shot.time, picture=picture)
    shares = best_view.shares(layout, details, index, estimate.map.shape)
    if zones is None:
        return Part(shot.source, estimate, shares)
    return Part(shot.source, zones.apply(estimate), shares, zones.counts(estimate, shares))


def _group(layout: Layout, parts: Mapping[int, Part]) -> Group:
    own = tuple(parts[member] for member in layout.members)
    at_the_rim = sum(best_view.at_the_rim(layout, n, part.counted) for n, part in enumerate(own))
    return Group(own, layout.between, at_the_rim)
