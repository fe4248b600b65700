"""From a live source's frames and gaps to rows, in which each fault is a gap and an event."""

import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from roughcount.core.estimate import Estimate
from roughcount.core.events import Event, Fault
from roughcount.errors import InputError
from roughcount.inputs.cameras.connection import Connection
from roughcount.inputs.cameras.failures import Unreadable
from roughcount.inputs.cameras.live import Gap, follow, refuse_snapshots
from roughcount.inputs.faults import Freezing
from roughcount.inputs.video.frames import Frame
from roughcount.pipeline.feed import Feed, Rows


def followed(feed: Feed, source: Connection | str, stop: threading.Event) -> Rows:
    """Follow an open connection, or keep trying an address.

    Zones that do not fit an open connection's first picture are an error, as is a line on its
    snapshots.
    """
    settings, began, strict = feed.settings, time.monotonic(), not isinstance(source, str)
    freezing = Freezing(settings.hold, frozen=feed.timeline.fault == "frozen")
    if feed.has_lines and not isinstance(source, str):
        refuse_snapshots(source)
    items = follow(
        source,
        feed.step,
        settings.duration,
        stop=stop,
        ca_file=settings.ca_file,
        backlog=feed.backlog,
        lines=feed.has_lines,
    )
    with closing(items):
        for item in items:
            gap = item if isinstance(item, Gap) else None
            try:
                if isinstance(item, Frame):
                    if not feed.see(item):
                        continue
                    estimate, fault = _judged(feed, item, freezing)
                    strict = strict and not estimate.counted
            except Unreadable as error:
                gap = Gap(item.time, error.reason)
            except InputError as error:
                if strict:
                    raise
                gap = Gap(item.time, str(error).removeprefix(f"{feed.name}: "))
            if gap:
                estimate, fault = feed.gap(gap.time, gap.reason), "lost"
            clock = _clock(settings.start, item.time, time.monotonic() - began)
            lost_before = feed.timeline.fault == "lost"
            estimate = replace(estimate, clock=clock, live=True)
            row = feed.timeline.add(estimate, fault, gap.reason if gap else None)
            if gap and gap.needs_mending and lost_before:
                row = replace(row, events=(*row.events, Event("lost", reason=gap.reason)))
            yield row


def _judged(feed: Feed, frame: Frame, freezing: Freezing) -> tuple[Estimate, Fault | None]:
    estimate = feed.count(frame)
    if not (estimate.counted and estimate.picture):
        return estimate, "covered"
    if freezing.update(frame.time, estimate.picture(), frame.snapshot):
        return feed.frozen(estimate), "frozen"
    return estimate, None


def _clock(start: datetime | None, frame_time: float, now: float) -> datetime:
    if start:
        return start + timedelta(seconds=frame_time)
    # Asked anew each time, since over months the clock is corrected and summer time ends.
    return (datetime.now(UTC) + timedelta(seconds=frame_time - now)).astimezone()
