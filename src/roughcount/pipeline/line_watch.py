"""A feed's lines. They need several frames a second, so a quick model looks at those near them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from PIL import Image

from roughcount.analysis.lines.counter import LineCounter
from roughcount.analysis.zoning import Zoning
from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.tracks import Track
from roughcount.counting.folder import BUNDLED_NAME, FAST_NAME, GRAPH, ModelFolder
from roughcount.counting.model import Model
from roughcount.counting.scale import Scale
from roughcount.counting.steady import SteadyCounter
from roughcount.inputs.faults import is_blackout
from roughcount.inputs.video.frames import Frame, Sampler
from roughcount.inputs.zones import Zones

INTERVAL, HURRIED_INTERVAL = 0.2, 0.4
"""Seconds between the frames that are looked at, and the same when the machine is behind."""
_MARGIN = 0.2
"""What is looked at round the lines, as a share of the picture's longest side."""


class LineWatch:
    def __init__(self, zones: Zones, model: Model, scale: Scale | None) -> None:
        ends = {name: line.points for name, line in zones.lines.items()}
        self._counter, self._frames = LineCounter(ends, zones.size), Sampler(INTERVAL)
        excluded = {name: zone for name, zone in zones.zones.items() if zone.exclude}
        self._zoning = Zoning(Zones(size=zones.size, zones=excluded))
        # A model of the user's own may know things, or a scene, that the quick one does not.
        self._count: Callable[[Image.Image], Estimate] = SteadyCounter(model, scale).count
        if _is_shipped(model):
            self._count = _NearLines(_quick(model.device), zones).count
        self._gap: str | None = None
        self._tracks: dict[int, Track] = {}
        self._seen = -1.0
        self._reported = self._frozen = 0.0
        self._watched_for_row = self._unwatched = 0.0

    def see(self, frame: Frame, hurried: bool = False) -> None:
        self._frames.every = HURRIED_INTERVAL if hurried else INTERVAL
        if self._frames.take(frame.time):
            self.look_at(frame)

    def look_at(self, frame: Frame) -> None:
        if frame.time > self._seen:
            self._seen, image = frame.time, frame.image()
            estimate = replace(self._zoning.apply(self._count(image)), picture=lambda: image)
            self._note(self._counter.update(estimate, frame.time))

    def miss(self, time: float, reason: str) -> None:
        self._seen = max(self._seen, time)
        self._note(self._counter.miss(self._seen, reason))

    def report(self, time: float) -> tuple[dict[str, Crossings], tuple[Track, ...]]:
        """For the row at `time`: the totals, and the tracks since the row before."""
        totals, tracks = self._counter.totals, tuple(self._tracks.values())
        unwatched = max(each.unwatched for each in totals.values())
        self._watched_for_row = max(0.0, time - self._reported - (unwatched - self._unwatched))
        lines = {
            name: each._replace(unwatched=unwatched + self._frozen, gap=self._gap or each.gap)
            for name, each in totals.items()
        }
        self._reported, self._unwatched, self._gap, self._tracks = time, unwatched, None, {}
        return lines, tracks

    def frozen(self, lines: dict[str, Crossings]) -> dict[str, Crossings]:
        """The latest report, now that its pictures have turned out to be old ones."""
        self._frozen += self._watched_for_row
        return {
            name: each._replace(
                unwatched=self._unwatched + self._frozen, gap="the picture is frozen"
            )
            for name, each in lines.items()
        }

    def _note(self, totals: dict[str, Crossings]) -> None:
        self._gap = self._gap or next(iter(totals.values())).gap
        self._tracks |= {each.number: each for each in self._counter.tracks(self._reported)}


def _is_shipped(model: Model) -> bool:
    """By its weights, since a cluster's workers open a copy."""
    shipped = (ModelFolder.open(name).card for name in (BUNDLED_NAME, FAST_NAME))
    return any(model.card.checksums[GRAPH] == card.checksums[GRAPH] for card in shipped)


@cache
def _quick(device: str) -> Model:
    return Model.open(FAST_NAME, device)


class _NearLines:
    """Counts the cells round the lines as it would in the whole picture, and leaves the rest 0."""

    def __init__(self, model: Model, zones: Zones) -> None:
        self._whole = model.card.preprocessing
        self._counter = SteadyCounter(
            model.with_preprocessing(min_pixels=1, max_pixels=10**8, zooms=False)
        )
        ends = np.concatenate([line.points for line in zones.lines.values()])
        margin = _MARGIN * max(zones.size)
        corners = np.array([ends.min(axis=0) - margin, ends.max(axis=0) + margin])
        self._corners = (corners / zones.size).clip(0, 1)

    def count(self, image: Image.Image) -> Estimate:
        cell = self._whole.multiple
        grid = np.array(self._whole.input_size(image.size)) // cell
        first, end = np.floor(self._corners[0] * grid), np.ceil(self._corners[1] * grid)
        left, top, right, bottom = (np.array([first, end]) * image.size / grid).ravel()
        size = (cell * (end - first)).astype(int).tolist()
        part = self._counter.count(
            image.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))
        )
        if not part.counted or part.sizes is None:
            # A bare floor round the lines is no blackout.
            nobody = Estimate(CountMap(np.zeros(grid[::-1], np.float32), image.size))
            return Estimate.without_count(image.size) if is_blackout(image) else nobody
        pad = partial(np.pad, pad_width=np.array([first, grid - end], int).T[::-1])
        sizes = pad(part.sizes) * np.float32(image.width / grid[0] / cell)
        return Estimate(CountMap(pad(part.map.cells), image.size), sizes=sizes)
