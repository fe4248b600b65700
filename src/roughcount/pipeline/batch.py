"""Counting a mixed run of photos, videos and streams, one record at a time."""

import math
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from roughcount.analysis.records import Record
from roughcount.analysis.timeline import WHOLE_PICTURE, Timeline, is_blacked_out
from roughcount.core.estimate import Estimate
from roughcount.counting.preprocessing import Pixels
from roughcount.errors import InputError, RoughcountError
from roughcount.inputs.addresses import redacted
from roughcount.inputs.discovery import Item, Kind
from roughcount.pipeline.counter import Counter
from roughcount.progress import Progress

if TYPE_CHECKING:
    from roughcount.analysis.zoning import Zoning
    from roughcount.inputs.video import Frame

Counted = tuple[Item, Record, Image.Image | None]
"""An input, one of its records, and for a video the frame that was counted."""
_Decoding = tuple[Item, Future[tuple[Pixels, tuple[int, int]]]]
_Picture = tuple[float, Image.Image, bool]
"""A frame's time, its image, and whether that is blacked out."""

_GPU_PHOTOS = 8


@dataclass(frozen=True)
class Batch:
    """A counter with the options of `roughcount count`."""

    counter: Counter
    zoning: "Zoning | None" = None
    every: float = 1.0
    duration: float = math.inf
    start: datetime | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    hold: float = 5.0
    progress: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        if not (0.001 <= self.every < math.inf and self.duration > 0 and self.hold >= 0):
            raise RoughcountError(
                "--every must be at least 0.001 seconds, --duration above 0 and --hold at least 0."
            )
        known = [WHOLE_PICTURE, *(self.zoning.names if self.zoning else [])]
        for zone, limit in self.limits.items():
            if zone not in known:
                raise RoughcountError(
                    f"There is no zone {zone!r}. Choose from: {', '.join(known)}."
                )
            if not 0 < limit < math.inf:
                raise RoughcountError(f"The limit for {zone!r} must be a number above 0.")

    def run(self, items: Sequence[Item]) -> Generator[Counted, None, None]:
        """An input that fails gives a record with its error, and the rest go on."""
        done = 0
        for are_photos, run in groupby(items, lambda item: item.kind is Kind.PHOTO):
            if not are_photos:
                for item in run:
                    yield from self._other(item)
                    done += 1
                continue
            for counted in self._photos(run):
                done += 1
                self.progress.update("Counting", done / len(items))
                yield counted

    def _photos(self, items: Iterable[Item]) -> Iterator[Counted]:
        """The next photos are decoded while these are counted."""
        together = _GPU_PHOTOS if self.counter.model.graph.batch_pixels else 1
        with ThreadPoolExecutor(max_workers=together) as decoders:
            ahead: deque[_Decoding] = deque()
            for item in items:
                ahead.append((item, decoders.submit(self.counter.model.read, item.path)))
                if len(ahead) == 2 * together:
                    yield from self._together([ahead.popleft() for _ in range(together)])
            yield from self._together(list(ahead))

    def _together(self, photos: list[_Decoding]) -> Iterator[Counted]:
        views = [decoded.result()[0] for _, decoded in photos if not decoded.exception()]
        readings = iter(self.counter.model.first_pass(views))
        for item, decoded in photos:
            try:
                estimate = self.counter.model.finish(item.path, *decoded.result(), next(readings))
                yield item, self._record(item.path, estimate), None
            except InputError as error:
                yield item, Record(item.path, error=str(error)), None

    def _other(self, item: Item) -> Iterator[Counted]:
        name = redacted(item.path)
        try:
            if item.error:
                raise InputError(item.error.replace(item.path, name))
            yield from self._video(item, name)
        except InputError as error:
            yield item, Record(name, error=str(error)), None

    def _video(self, item: Item, name: str) -> Iterator[Counted]:
        # PyAV takes a tenth of a second to load, which a photo need not wait for.
        from roughcount.inputs.live import Gap, follow
        from roughcount.inputs.video import Video, sampled

        video = Video(item.path if item.kind is Kind.STREAM else Path(item.path))
        if video.live:
            items = follow(video, self.every, self.duration)
            frames = (each for each in items if not isinstance(each, Gap))
            now = datetime.now().astimezone()
            yield from self._frames(item, name, map(_picture, frames), self.start or now)
            return
        with video, ThreadPoolExecutor(max_workers=1) as decoder, ExitStack() as leaving:
            # The decoder may be minutes of video from its next frame when the caller stops.
            leaving.callback((left := threading.Event()).set)
            wanted = takewhile(
                lambda frame: frame.time < self.duration and not left.is_set(), video.frames()
            )
            pictures = _one_ahead(map(_picture, sampled(wanted, self.every)), decoder)
            for counted in self._frames(item, name, pictures, self.start or video.started):
                if length := video.duration:
                    share = (counted[1].time or 0) / min(length, self.duration)
                    self.progress.update(f"Counting {Path(name).name}", min(share, 1.0))
                yield counted

    def _frames(
        self, item: Item, name: str, frames: Iterable[_Picture], started: datetime | None
    ) -> Iterator[Counted]:
        timeline = Timeline(self.every, self.limits, self.hold)
        for time, image, blacked_out in frames:
            if blacked_out:
                record = Record(name, blackout=True)
            else:
                record = self._record(name, self.counter.count(image))
            clock = started + timedelta(seconds=time) if started else None
            yield item, timeline.add(replace(record, time=time, clock=clock)), image

    def _record(self, name: str, estimate: Estimate) -> Record:
        if self.zoning is None:
            return Record(name, estimate)
        return Record(name, *self.zoning.apply(estimate, name))


def _picture(frame: "Frame") -> _Picture:
    image = frame.image()
    return frame.time, image, is_blacked_out(image)


def _one_ahead(pictures: Iterator[_Picture], decoder: ThreadPoolExecutor) -> Iterator[_Picture]:
    coming = decoder.submit(lambda: next(pictures, None))
    while picture := coming.result():
        coming = decoder.submit(lambda: next(pictures, None))
        yield picture
