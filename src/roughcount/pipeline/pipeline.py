"""The one way from photos, videos and streams to estimates."""

import os
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from roughcount.analysis.timeline import Alarms, Timeline
from roughcount.core.estimate import Estimate
from roughcount.counting.model import Model
from roughcount.counting.preprocessing import Pixels
from roughcount.counting.rescaling import choose_scale, count_at_scale
from roughcount.counting.scale import Scale
from roughcount.counting.views import Reading
from roughcount.counting.windows import nothing_to_see
from roughcount.errors import InputError
from roughcount.inputs.addresses import redacted
from roughcount.inputs.clock import photo_clock
from roughcount.inputs.discovery import Item, Kind
from roughcount.inputs.faults import is_blackout
from roughcount.inputs.photos import PhotoSource, Size, open_photo
from roughcount.inputs.tiff_tags import begins_as_tiff
from roughcount.outputs.heatmaps import preview
from roughcount.pipeline.settings import Settings
from roughcount.pipeline.threads import side_by_side
from roughcount.progress import Progress

if TYPE_CHECKING:
    from roughcount.inputs.video import Video

Estimates = Generator[tuple[Item, Estimate], None, None]

_GPU_PHOTOS = 8


class _Decoded(NamedTuple):
    view: Pixels
    size: Size
    blackout: bool
    clock: datetime | None
    scale: Scale | None
    """If the view will not do, how the photo is counted instead."""


_Decoding = tuple[Item, Future[_Decoded | None]]


class Pipeline:
    """Counts with `model`, or videos and streams with `video_model` if there is one."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        video_model: Model | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.model, self.video_model, self.settings = model, video_model or model, settings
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

    def photo(self, source: PhotoSource) -> Estimate:
        """Count one photo. A fault is raised."""
        decoded = self._decode(source)
        return self._finish(source, decoded, self._first_pass([decoded]))

    def _photos(self, items: Iterable[Item]) -> Estimates:
        """The next photos are decoded while these are counted."""
        together = _GPU_PHOTOS if self.model.graph.batch_pixels else 1
        with ThreadPoolExecutor(max_workers=together) as decoders:
            ahead: deque[_Decoding] = deque()
            for item in items:
                ahead.append((item, decoders.submit(self._decode, item.path)))
                if len(ahead) == 2 * together:
                    yield from self._together([ahead.popleft() for _ in range(together)])
            yield from self._together(list(ahead))

    def _together(self, photos: list[_Decoding]) -> Estimates:
        readings = self._first_pass([job.result() for _, job in photos if not job.exception()])
        for item, job in photos:
            try:
                yield item, self._finish(item.path, job.result(), readings)
            except InputError as error:
                yield item, self._failure(item.path, str(error))

    def _first_pass(self, photos: list[_Decoded | None]) -> Iterator[Reading]:
        """`_finish` takes one reading for each photo that needs it."""
        views = [each.view for each in photos if each and not (each.scale or each.blackout)]
        return iter(self.model.first_pass(views))

    def _decode(self, source: PhotoSource) -> _Decoded | None:
        """None for a mosaic, which is decoded as it is counted."""
        if isinstance(source, str | os.PathLike | bytes) and begins_as_tiff(source):
            # GDAL takes time to load, which other photos need not wait for.
            from roughcount.pipeline.mosaics import is_mosaic

            if is_mosaic(source):
                return None
        view, size = self.model.read(source)
        # Enlarged noise is no longer noise.
        image = open_photo(source).image if len(view) > 1.2 * size[1] else Image.fromarray(view)
        blackout, card = is_blackout(image), self.model.card
        scale = None if blackout else choose_scale(card, source, size, self.settings.scale)
        return _Decoded(view, size, blackout, photo_clock(source), scale)

    def _finish(
        self, source: PhotoSource, decoded: _Decoded | None, readings: Iterator[Reading]
    ) -> Estimate:
        if decoded is None:
            return self._mosaic(source)
        view, size, blackout, clock, scale = decoded
        if scale:
            estimate = count_at_scale(self.model, source, size, scale, self._progress)
        elif blackout:
            estimate = nothing_to_see(size, self.model.name)
        else:
            estimate = self.model.finish(source, view, size, next(readings))
        return self._named(estimate, source, clock)

    def _mosaic(self, source: PhotoSource) -> Estimate:
        from roughcount.pipeline.mosaics import count_mosaic

        assert isinstance(source, str | os.PathLike | bytes)
        estimate = count_mosaic(self.model, source, self._progress, self.settings.scale)
        return self._named(estimate, source, photo_clock(source))

    def _named(self, estimate: Estimate, source: PhotoSource, clock: datetime | None) -> Estimate:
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
            if video.live:
                live.append(self._frames(item, name, video, stop))
            else:
                yield from self._frames(item, name, video, stop)
        yield from side_by_side(live, stop)

    def _open(self, item: Item, name: str) -> "Video":
        if item.error:
            raise InputError(item.error.replace(item.path, name))
        # PyAV takes a tenth of a second to load, which a photo need not wait for.
        from roughcount.inputs.video import Video

        source = item.path if item.kind is Kind.STREAM else Path(item.path)
        return Video(source, self.settings.ca_file)

    def _frames(self, item: Item, name: str, video: "Video", stop: threading.Event) -> Estimates:
        from roughcount.pipeline.feed import Feed

        feed, last = Feed(name, self.video_model, self.settings), None
        length = None if video.live else video.duration
        try:
            with closing(feed.live(video, stop) if video.live else feed.recorded(video)) as rows:
                for last in rows:
                    if length:
                        share = (last.time or 0) / min(length, self.settings.duration)
                        self._progress.update(f"Counting {Path(name).name}", min(share, 1.0))
                    yield item, last
            if last is None and not stop.is_set():
                raise InputError(
                    f"{name}: no whole frame in the first {self.settings.duration:g} s"
                )
        except InputError as error:
            yield item, self._failure(name, str(error))

    def _failure(self, name: str, error: str) -> Estimate:
        return self._zoned(Estimate.without_count(path=name, error=error))

    def _zoned(self, estimate: Estimate) -> Estimate:
        return self._zoning.apply(estimate) if self._zoning else estimate


def rezoned(estimates: Iterable[Estimate], settings: Settings) -> Iterator[Estimate]:
    """One input's earlier estimates under these settings, with no second count."""
    zoning, timeline = settings.zoning(), Timeline(settings.every, Alarms({}, settings.hold))
    for estimate in map(zoning.apply, estimates) if zoning else estimates:
        yield estimate if estimate.time is None else timeline.add(estimate)
