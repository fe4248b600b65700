"""One video or camera: its frames go in, and its estimates come out."""

import math
import os
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from PIL import Image

from roughcount.analysis.timeline import Alarms, Timeline
from roughcount.core.count_map import CountMap
from roughcount.core.crossings import Crossings
from roughcount.core.estimate import Estimate
from roughcount.core.events import Fault
from roughcount.counting.model import Model
from roughcount.counting.view import Framing
from roughcount.errors import InputError
from roughcount.inputs.cameras.live import Gap, follow
from roughcount.inputs.faults import FreezeTimer, is_blackout
from roughcount.inputs.video.decoding import Frame, Video, sampled
from roughcount.pipeline.sampling import sampled_to_the_end
from roughcount.pipeline.settings import Settings

# More counts at once than there are cores are no faster, and each takes its own working memory.
_CORES = threading.Semaphore(max(2, os.cpu_count() or 2))


class _Picture(NamedTuple):
    """All of a row that can be made ready while the one before it is counted."""

    time: float
    image: Image.Image
    blackout: bool
    lines: dict[str, Crossings]
    known: Estimate | None
    """Its estimate, if the lines needed that already."""


class Feed:
    def __init__(self, name: str, model: Model, settings: Settings) -> None:
        self._name, self._model, self._settings = name, model, settings
        self._zoning = settings.zoning()
        self.timeline = Timeline(settings.every, Alarms(settings.limits, settings.hold))
        self._lines, self._step = None, settings.every
        self._known: Estimate | None = None
        self._scales: dict[tuple[int, int], Framing] = {}
        if settings.zones and settings.zones.lines:
            from roughcount.analysis.lines.flow import FLOW_INTERVAL, LineCounter

            ends = {name: line.points for name, line in settings.zones.lines.items()}
            self._lines = LineCounter(ends, settings.zones.size, self._map_for_lines)
            self._step = min(settings.every, FLOW_INTERVAL)

    def recorded(self, video: Video) -> Generator[Estimate, None, None]:
        """Count a finished video, and close it. The next frame is decoded meanwhile."""
        settings, left = self._settings, threading.Event()
        started = settings.start or video.started
        frames = video.frames(left.is_set, until=settings.duration)
        pictures = map(self._picture, self._for_rows(frames))
        with video, ThreadPoolExecutor(max_workers=1) as decoder:
            try:
                for picture in _one_ahead(pictures, decoder):
                    clock = started + timedelta(seconds=picture.time) if started else None
                    yield self.timeline.add(replace(self._estimate(picture), clock=clock))
            finally:
                # The decoder may be minutes of video from its next frame when the caller stops.
                left.set()

    def live(self, source: Video | str, stop: threading.Event) -> Generator[Estimate, None, None]:
        """Follow an open stream, or keep trying an address. A fault is a gap and an event.

        Zones that do not fit the first picture of an open stream are an error.
        """
        settings, freezing, began = self._settings, FreezeTimer(), time.monotonic()
        strict, last_period = isinstance(source, Video), -math.inf
        frames = follow(source, self._step, settings.duration, stop=stop, ca_file=settings.ca_file)
        with closing(frames):
            for frame in frames:
                fault: Fault | None = None
                reason = frame.reason if isinstance(frame, Gap) else None
                # Lines take more frames than there are rows.
                period = (frame.time + 1e-3) // settings.every
                due = period > last_period or isinstance(frame, Gap)
                try:
                    if not isinstance(frame, Gap):
                        self._past_lines(frame)
                        if not due:
                            continue
                        estimate = self._estimate(picture := self._picture(frame))
                        strict = strict and not estimate.counted
                        if not estimate.counted:
                            fault = "covered"
                        elif self._is_frozen(freezing, picture, first=last_period < 0):
                            fault, estimate = "frozen", replace(estimate, frozen=True)
                except InputError as error:
                    if strict:
                        raise
                    reason = str(error).removeprefix(f"{self._name}: ")
                if reason:
                    fault, estimate = "lost", self._nothing(frame.time)
                if due:
                    last_period = period
                    clock = self._live_clock(frame.time, time.monotonic() - began)
                    estimate = replace(estimate, clock=clock, live=True, lines=self._totals())
                    yield self.timeline.add(estimate, fault, reason)

    def _for_rows(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """With lines the last frame is one too, or the final totals would depend on `every`."""
        thinned = sampled_to_the_end if self._lines else sampled
        return thinned(map(self._past_lines, frames), self._settings.every)

    def _is_frozen(self, freezing: FreezeTimer, picture: _Picture, first: bool) -> bool:
        still = freezing.update(picture.time, picture.image)
        # A camera that was frozen before a restart stays so until it is seen to move.
        as_before = self.timeline.fault == "frozen" and (first or still > 0)
        return as_before or still > self._settings.hold

    def _live_clock(self, frame_time: float, now: float) -> datetime:
        if self._settings.start:
            return self._settings.start + timedelta(seconds=frame_time)
        # Asked anew each time, since over months the clock is corrected and summer time ends.
        return (datetime.now(UTC) + timedelta(seconds=frame_time - now)).astimezone()

    def _past_lines(self, frame: Frame) -> Frame:
        self._known = None
        if self._lines:
            self._lines.add(frame)
        return frame

    def _map_for_lines(self, image: Image.Image) -> CountMap | None:
        self._known = known = self._estimate(_Picture(0.0, image, is_blackout(image), {}, None))
        if self._zoning and self._settings.zone_later:
            known = self._zoning.apply(known)
        return known.map if known.counted else None

    def _totals(self) -> dict[str, Crossings]:
        return self._lines.totals if self._lines else {}

    def _picture(self, frame: Frame) -> _Picture:
        image, known = frame.image(), self._known
        blackout = known.blackout if known else is_blackout(image)
        return _Picture(frame.time, image, blackout, self._totals(), known)

    def _estimate(self, picture: _Picture) -> Estimate:
        if picture.known:
            estimate = picture.known
        elif picture.blackout or (estimate := self._count(picture.image)).blackout:
            estimate = self._nothing(picture.time, picture.image.size)
        else:
            estimate = self._zoned(replace(estimate, path=self._name))
        return replace(estimate, time=picture.time, lines=picture.lines, picture=picture.image.copy)

    def _count(self, image: Image.Image) -> Estimate:
        # Settled once for each size, so that a count never jumps between two frames.
        try:
            view = self._model.read(image, self._scales.get(image.size, self._settings.scale))
        except InputError as error:
            raise InputError(f"{self._name}: {error}") from error
        if not view.blackout:
            self._scales[image.size] = view.framing
        with _CORES:
            return self._model.count(view)

    def _nothing(self, time: float, size: tuple[int, int] = (1, 1)) -> Estimate:
        return self._zoned(
            Estimate.without_count(
                size, path=self._name, time=time, blackout=True, model=self._model.name
            )
        )

    def _zoned(self, estimate: Estimate) -> Estimate:
        if self._zoning is None or self._settings.zone_later:
            return estimate
        return self._zoning.apply(estimate)


def _one_ahead(pictures: Iterator[_Picture], decoder: ThreadPoolExecutor) -> Iterator[_Picture]:
    coming = decoder.submit(lambda: next(pictures, None))
    while picture := coming.result():
        coming = decoder.submit(lambda: next(pictures, None))
        yield picture
