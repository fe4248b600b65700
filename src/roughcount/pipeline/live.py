"""From a live source's frames and gaps to rows, in which each fault is a gap and an event."""

import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from roughcount.core.events import Fault
from roughcount.errors import InputError
from roughcount.inputs.cameras.live import Gap, follow
from roughcount.inputs.faults import FreezeTimer
from roughcount.inputs.video.decoding import Video
from roughcount.pipeline.feed import Feed, Rows


def followed(feed: Feed, source: Video | str, stop: threading.Event) -> Rows:
    """Follow an open stream, or keep trying an address.

    Zones that do not fit the first picture of an open stream are an error.
    """
    settings, freezing, began = feed.settings, FreezeTimer(), time.monotonic()
    strict, first = isinstance(source, Video), True
    frames = follow(source, feed.step, settings.duration, stop=stop, ca_file=settings.ca_file)
    with closing(frames):
        for frame in frames:
            fault: Fault | None = None
            reason = frame.reason if isinstance(frame, Gap) else None
            try:
                if not isinstance(frame, Gap):
                    if not feed.see(frame):
                        continue
                    estimate = feed.count(frame)
                    strict = strict and not estimate.counted
                    if estimate.counted and estimate.picture:
                        still = freezing.update(frame.time, estimate.picture())
                        # One that was frozen before a restart stays so until it is seen to move.
                        as_before = feed.timeline.fault == "frozen" and (first or still > 0)
                        if as_before or still > settings.hold:
                            fault, estimate = "frozen", replace(estimate, frozen=True)
                    else:
                        fault = "covered"
            except InputError as error:
                if strict:
                    raise
                reason = str(error).removeprefix(f"{feed.name}: ")
            if reason:
                fault, estimate = "lost", feed.gap(frame.time, reason)
            clock, first = _clock(settings.start, frame.time, time.monotonic() - began), False
            yield feed.timeline.add(replace(estimate, clock=clock, live=True), fault, reason)


def _clock(start: datetime | None, frame_time: float, now: float) -> datetime:
    if start:
        return start + timedelta(seconds=frame_time)
    # Asked anew each time, since over months the clock is corrected and summer time ends.
    return (datetime.now(UTC) + timedelta(seconds=frame_time - now)).astimezone()
