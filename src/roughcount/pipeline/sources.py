"""From the paths that a user gives to the inputs of a run, in the order that they are counted."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from roughcount.core.text import printable
from roughcount.inputs.clock import photo_camera, photo_clock
from roughcount.inputs.discovery import Item, Kind, discover
from roughcount.outputs.heatmaps import DENSITY_MARK, MARK
from roughcount.progress import Progress

_NAMES_SHOWN = 5


def find_items(
    paths: Iterable[str | os.PathLike[str]], progress: Progress, by_clock: bool = False
) -> list[Item]:
    """Files, less the heat maps of earlier runs, and then streams, which may never end.

    `by_clock` puts each camera's photos in the order that they were taken, as limits need.
    """
    skipped: dict[str, list[str]] = defaultdict(list)
    given = [os.fspath(path) for path in paths]
    named, items = set(given), []
    for item in discover(given, lambda path, reason: skipped[reason].append(str(path))):
        if item.path not in named and Path(item.path).stem.endswith((MARK, DENSITY_MARK)):
            skipped["heat map"].append(item.path)
        else:
            items.append(item)
    for reason, names in skipped.items():
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        progress.note(printable(f"Skipped ({reason}): {', '.join(names[:_NAMES_SHOWN])}{more}"))
    if by_clock:
        cameras: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            cameras[photo_camera(item.path)].append(item)
        items = [item for camera in cameras.values() for item in sorted(camera, key=_taken_at)]
    return sorted(items, key=lambda item: item.kind is Kind.STREAM)


def _taken_at(item: Item) -> float:
    clock = photo_clock(item.path) if item.kind is Kind.PHOTO else None
    return clock.timestamp() if clock else math.inf
