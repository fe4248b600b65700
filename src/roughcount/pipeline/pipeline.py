"""The one way from photos, videos and streams to estimates."""

import math
import os
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roughcount.analysis.alarms import Alarms
from roughcount.analysis.timeline import Timeline
from roughcount.core.estimate import Estimate
from roughcount.counting.model import Model
from roughcount.counting.view import View
from roughcount.errors import InputError
from roughcount.inputs.cameras.addresses import redacted
from roughcount.inputs.clock import photo_clock
from roughcount.inputs.discovery import Item, Kind
from roughcount.inputs.photos import PhotoSource
from roughcount.inputs.video.frames import Picture, own_frames
from roughcount.outputs.heatmaps import preview
from roughcount.pipeline.feed import Feed, Rows
from roughcount.pipeline.settings import Settings
from roughcount.pipeline.threads import side_by_side
from roughcount.progress import Progress

if TYPE_CHECKING:
    from roughcount.inputs.cameras.connection import Connection

Estimates = Generator[tuple[Item, Estimate], None, None]

_GPU_PHOTOS = 8
# One photo alone leaves cores idle between its steps.
_AHEAD = 2


class _Decoded(NamedTuple):
    view: View
    clock: datetime | None


class Pipeline:
    def __init__(self, model: Model, settings: Settings, progress: Progress | None = None) -> None:
        self.model, self.settings = model, settings
        self._progress = progress or Progress()
        self._zoning = None if settings.zone_later else settings.zoning()

    def run(self, items: Sequence[Item]) -> Estimates:
        """Every input gives at least one estimate. One that fails ends with its error."""
        done = 0
        for kind, alike in groupby(items, lambda item: item.kind):
            if kind is Kind.PHOTO:
                for pair in self._photos(alike):
                    done += 1
                    self._progress.update("Counting", done / len(items))
                    yield pair
            else:
                yield from self._videos(others := list(alike))
                done += len(others)

    def photo(self, source: PhotoSource, wanted: NDArray[np.bool_] | None = None) -> Estimate:
        """Count one photo, and zoom only into its `wanted` parts. A fault is raised."""
        view, clock = self._decode(source)
        return self._count(source, replace(view, wanted=wanted), clock)

    def one(self, item: Item) -> Rows:
        """The estimates of one photo, video or stream. A fault is raised."""
        if item.kind is Kind.PHOTO:
            yield self.photo(item.path)
        else:
            name = redacted(item.path)
            yield from self._video(name, self._open(item, name), threading.Event())

    def frames(
        self, pictures: Iterable[Picture], rate: float | None = None, bgr: bool = False
    ) -> Rows:
        """Count a program's own frames. None is taken before the last estimate has been read."""
        feed = self._feed(None, live=False)
        if rate is None and feed.has_lines:
            raise InputError("Lines need to know the frames a second, such as rate=25.")
        if rate is not None and not 0 < rate < math.inf:
            raise InputError(f"The rate must be a number of frames a second above 0, not {rate}.")
        return feed.given(own_frames(pictures, rate or 1 / self.settings.every, bgr))

    def watch(
        self, name: str, address: str, stop: threading.Event, timeline: Timeline | None = None
    ) -> Rows:
        """Follow a camera until `stop`, whatever goes wrong with it. `timeline` has its past."""
        return _followed(self._feed(name, live=True, timeline=timeline), address, stop)

    def _photos(self, items: Iterable[Item]) -> Estimates:
        """The next photos are decoded and get their first pass while these are finished."""
        together, rest = _GPU_PHOTOS if self.model.graph.batch_pixels else 1, iter(items)
        groups = iter(lambda: list(islice(rest, together)), [])
        with ThreadPoolExecutor(_AHEAD) as pool:
            ahead = deque(pool.submit(self._begin, x) for x in islice(groups, _AHEAD))
            while ahead:
                begun = ahead.popleft().result()
                ahead.extend(pool.submit(self._begin, x) for x in islice(groups, 1))
                yield from ((item, self._finish(item, photo)) for item, photo in begun)

    def _begin(self, items: list[Item]) -> list[tuple[Item, _Decoded | InputError]]:
        def decode(item: Item) -> _Decoded | InputError:
            try:
                return self._decode(item.path)
            except InputError as error:
                return error

        with ThreadPoolExecutor(len(items)) as pool:
            photos = list(pool.map(decode, items))
        views = iter(self.model.begun([x.view for x in photos if isinstance(x, _Decoded)]))
        photos = [x._replace(view=next(views)) if isinstance(x, _Decoded) else x for x in photos]
        return list(zip(items, photos, strict=True))

    def _finish(self, item: Item, photo: _Decoded | InputError) -> Estimate:
        try:
            if isinstance(photo, InputError):
                raise photo
            return self._count(item.path, *photo)
        except InputError as error:
            return self._failure(item.path, str(error))

    def _decode(self, source: PhotoSource) -> _Decoded:
        return _Decoded(self.model.read(source, self.settings.scale), photo_clock(source))

    def _count(self, source: PhotoSource, view: View, clock: datetime | None) -> Estimate:
        estimate = self.model.count(view, self._progress)
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        picture = partial(preview, Path(path).absolute() if path else source)
        return self._zoned(replace(estimate, path=path, clock=clock, picture=picture))

    def _videos(self, items: list[Item]) -> Estimates:
        """Finished videos one by one, and then the live ones side by side."""
        stop, live, seen = threading.Event(), [], Counter[str]()
        for item in items:
            name = redacted(item.path)
            seen[name] += item.kind is Kind.STREAM
            # Two cameras may differ only in what is hidden.
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            try:
                video = self._open(item, name)
            except InputError as error:
                yield item, self._failure(name, str(error))
                continue
            rows = self._or_failure(item, name, self._video(name, video, stop))
            if video.live:
                live.append(rows)
            else:
                yield from rows
        yield from side_by_side(live, stop)

    def _open(self, item: Item, name: str) -> "Connection":
        if item.error:
            raise InputError(item.error.replace(item.path, name))
        # PyAV and httpx each take a tenth of a second to load, which a photo need not wait for.
        if item.kind is not Kind.STREAM:
            from roughcount.inputs.video.decoding import Video

            return Video(Path(item.path))
        from roughcount.inputs.cameras.connection import connect

        # A snapshot is counted once, unless more than one picture is asked for.
        settings = self.settings
        poll = settings.duration < math.inf or bool(settings.zones and settings.zones.lines)
        return connect(item.path, settings.ca_file, poll)

    def _or_failure(self, item: Item, name: str, rows: Rows) -> Estimates:
        try:
            with closing(rows):
                yield from ((item, row) for row in rows)
        except InputError as error:
            yield item, self._failure(name, str(error))

    def _video(self, name: str, video: "Connection", stop: threading.Event) -> Rows:
        feed, last = self._feed(name, live=video.live), None
        length = None if video.live else video.duration
        with closing(_followed(feed, video, stop) if video.live else feed.recorded(video)) as rows:
            for last in rows:
                if length:
                    share = (last.time or 0) / min(length, self.settings.duration)
                    self._progress.update(f"Counting {Path(name).name}", min(share, 1.0))
                yield last
        if last is None and not stop.is_set():
            raise InputError(f"{name}: no whole frame in the first {self.settings.duration:g} s")

    def _feed(self, name: str | None, live: bool, timeline: Timeline | None = None) -> Feed:
        return Feed(name, self.model, self.settings, self._progress, live, timeline)

    def _failure(self, name: str, error: str) -> Estimate:
        return self._zoned(Estimate.without_count(path=name, error=error))

    def _zoned(self, estimate: Estimate) -> Estimate:
        return self._zoning.apply(estimate) if self._zoning else estimate


def _followed(feed: Feed, source: "Connection | str", stop: threading.Event) -> Rows:
    from roughcount.pipeline.live import followed

    return followed(feed, source, stop)


def rezoned(estimates: Iterable[Estimate], settings: Settings) -> Iterator[Estimate]:
    """One input's earlier estimates under these settings, with no second count."""
    zoning, timeline = settings.zoning(), Timeline(settings.every, Alarms({}, settings.hold))
    for estimate in map(zoning.apply, estimates) if zoning else estimates:
        yield estimate if estimate.time is None else timeline.add(estimate)
