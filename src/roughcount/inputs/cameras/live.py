"""Following a live source: its frames, and the gaps between them."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from roughcount.errors import InputError
from roughcount.inputs.cameras.addresses import is_web
from roughcount.inputs.cameras.connection import Connection, connect
from roughcount.inputs.cameras.failures import Misconfigured, Unreadable
from roughcount.inputs.cameras.web_camera import WebCamera
from roughcount.inputs.video.decoded import DecodedFrame
from roughcount.inputs.video.frames import Frame, sampled

_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 5.0
# Cameras lock an account after a few wrong logins. One that was working may only be restarting.
_REFUSED_SECONDS = 15 * 60.0
_NEWLY_REFUSED_SECONDS = 60.0
# A stream's own clock is trusted while it stays this close to ours.
_MOST_DRIFT_SECONDS = 2.0
# This long without a picture is a gap, and this long is cause to connect afresh.
_PATIENCE_SECONDS = 3.0
_HOPELESS_SECONDS = 30.0
# A playlist's frames come a segment at a time, and may be this late.
_SEGMENT_SECONDS = 30.0
# A new shape that lasts this long is a camera that was set up anew, not a "no signal" slate.
_SETTLING_SECONDS = 10.0


@dataclass(frozen=True)
class Gap:
    """Pictures stopped at `time`, until the next frame."""

    time: float
    reason: str
    needs_mending: bool = False
    """A person must act, and so must hear of it even if the camera was lost already."""


def follow(
    source: Connection | str,
    every: float,
    duration: float = math.inf,
    *,
    stop: threading.Event | None = None,
    ca_file: Path | None = None,
    backlog: float = 0.0,
    lines: bool = False,
) -> Generator[Frame | Gap, None, None]:
    """Yield a frame each `every` seconds until `duration` or `stop`, and close `source`.

    A thread keeps decoding while the caller counts, and connects again for as long as it takes.
    An open connection ends with its broadcast, and an address is tried for ever. A frame that
    has waited `backlog` seconds for the caller is dropped. A snapshot is polled, or is refused
    if the frames are for `lines`.
    """
    reader = _Reader(source, every, ca_file, backlog, lines)
    reader.start()
    try:
        while not (stop and stop.is_set()):
            overdue = reader.now() >= duration + reader.lateness()
            finished = not reader.is_alive()
            item = reader.take()
            if item and item.time < duration:
                yield item
            elif item or finished:
                break
            if overdue:
                break
        if reader.error:
            raise reader.error
    finally:
        reader.stopped.set()
        reader.join(timeout=1)


def refuse_snapshots(video: Connection) -> None:
    """For lines. What is refused is closed."""
    if _is_snapshot(video):
        with video:
            raise Misconfigured(
                video.source,
                "a line needs video, and this address gives snapshots; "
                "give the camera's stream, or take the line out",
            )


def _is_snapshot(video: Connection) -> bool:
    return isinstance(video, WebCamera) and video.snapshot


class _Reader(threading.Thread):
    def __init__(
        self,
        source: Connection | str,
        every: float,
        ca_file: Path | None,
        backlog: float,
        lines: bool,
    ) -> None:
        super().__init__(daemon=True)
        self.stopped = threading.Event()
        self.error: Exception | None = None
        self._opened = None if isinstance(source, str) else source
        self._address = source if isinstance(source, str) else str(source.source)
        self._for_ever = isinstance(source, str)
        self._every, self._ca_file, self._backlog, self._lines = every, ca_file, backlog, lines
        self._began = time.monotonic()
        self._changed = threading.Condition()
        self._waiting: deque[Frame | Gap] = deque()
        self._buffered = False
        self._gap: Gap | None = None
        self._heard: float | None = None
        self._last_stamp: float | None = None
        self._patience = _PATIENCE_SECONDS
        self._time = 0.0

    def now(self) -> float:
        return time.monotonic() - self._began

    def lateness(self) -> float:
        """How long after its time a frame may still come."""
        return _SEGMENT_SECONDS if self._buffered and not self._gap else 0.0

    def take(self) -> Frame | Gap | None:
        """The next item, if one comes soon. The reader may be stuck, so silence is noticed here."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, timeout=0.1)
            if not self._waiting and self._silence() > self._patience + self.lateness():
                self._report("no picture is arriving")
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None

    def run(self) -> None:
        try:
            for frame in sampled(self._of_one_shape(self._reconnecting()), self._every):
                self._offer(frame)
        except Exception as error:  # Raised again on the caller's thread.
            self.error = error

    def _reconnecting(self) -> Iterator[Frame]:
        # A playlist that has ended holds old pictures, and so does a file that was played.
        pause, playlist_is_old, file_is_old = _FIRST_RETRY_SECONDS, self._for_ever, False
        while self._opened or not self.stopped.is_set():
            worked = False
            try:
                with self._opened or connect(self._address, self._ca_file, poll=True) as video:
                    self._opened = None
                    old = not video.live and (playlist_is_old if video.segmented else file_is_old)
                    playlist_is_old = playlist_is_old or video.live
                    for frame in () if old else self._polled(video):
                        worked, pause = True, _FIRST_RETRY_SECONDS
                        yield frame
                if not video.live:
                    self._last_stamp = None
                    file_is_old = is_web(self._address) and not video.segmented
                    self._report("the broadcast has ended")
                    if not self._for_ever:
                        return
                elif not video.segmented:
                    self._report("the stream was lost")
            except Misconfigured as error:
                wait = _NEWLY_REFUSED_SECONDS if worked else _REFUSED_SECONDS
                self._report(f"{error.reason}; trying again in {wait / 60:g} min", True)
                self.stopped.wait(wait)
            except InputError as error:
                reason = error.reason if isinstance(error, Unreadable) else str(error)
                streamed = worked and not _is_snapshot(video)
                self._report(f"the stream was lost: {reason}" if streamed else reason)
            self.stopped.wait(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def _polled(self, video: Connection) -> Iterator[Frame]:
        """A stream's frames, or a snapshot for each interval."""
        while True:
            if self._lines:
                refuse_snapshots(video)
            yield from self._on_our_clock(video)
            if not _is_snapshot(video):
                return
            self._patience = self._every + 3 * _PATIENCE_SECONDS
            if self.stopped.wait(-self.now() % self._every):
                return
            self._time = max(self._time, self.now())

    def _on_our_clock(self, video: Connection) -> Iterator[Frame]:
        """One connection's frames, timed from when following began."""
        self._buffered = video.timestamped and (video.segmented or not video.live)
        drift = _MOST_DRIFT_SECONDS if video.timestamped else 0.0
        offset, self._heard = None, self.now()
        for frame in self._unseen(video):
            now = self.now()
            if offset is None:
                offset = max(now, self._time) - frame.time
            elif not self._buffered and abs(frame.time + offset - now) > drift:
                offset = now - frame.time
            elif video.live and frame.time + offset > now + 2 * _SEGMENT_SECONDS:
                offset = max(now, self._time) - frame.time
            step = max(0.0, frame.time + offset - self._time)
            self._time, self._heard = self._time + step, now
            # Some cameras send a picture only every few seconds.
            if not frame.snapshot:
                self._patience = _PATIENCE_SECONDS + (0 if self._gap else 2 * min(step, 10))
            if not (video.live and self._time < now - 2 * _SEGMENT_SECONDS):
                yield replace(frame, time=self._time)

    def _unseen(self, video: Connection) -> Iterator[Frame]:
        """A playlist whose encoder has died offers its last segment to each new connection."""
        seen = self._last_stamp
        for frame in video.frames(self._gives_up):
            if video.segmented and isinstance(frame, DecodedFrame) and frame.stamp is not None:
                if seen is not None and seen - _SEGMENT_SECONDS < frame.stamp <= seen:
                    continue
                seen, self._last_stamp = None, frame.stamp
            yield frame

    def _of_one_shape(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        aspect, changed = None, None
        for frame in frames:
            if aspect and not math.isclose(frame.aspect, aspect, rel_tol=0.02):
                changed = frame.time if changed is None else changed
                if frame.time - changed < _SETTLING_SECONDS:
                    self._report("the picture changed shape")
                    continue
            aspect, changed = frame.aspect, None
            yield frame

    def _offer(self, frame: Frame) -> None:
        with self._changed:
            # A server keeps its segments, so their frames can wait for the caller.
            while self._buffered and self._waiting and not self.stopped.is_set():
                self._changed.wait(0.1)
            kept: deque[Frame | Gap] = deque()
            for each in self._waiting:
                if isinstance(each, Frame):
                    kept += [each] * (each.time > frame.time - self._backlog)
                elif not (kept and isinstance(kept[-1], Gap)):
                    kept.append(each)
            self._waiting = deque([*kept, frame])
            self._gap, self._heard = None, self.now()
            self._changed.notify_all()

    def _report(self, reason: str, needs_mending: bool = False) -> None:
        with self._changed:
            if self._gap:
                if self._gap.needs_mending or not needs_mending:
                    return
                self._time = max(self._time, self.now())
            # Just after the last frame, so that no two items share a time.
            self._time += 0.01
            self._gap = Gap(self._time, reason, needs_mending)
            self._waiting.append(self._gap)
            self._changed.notify_all()

    def _silence(self) -> float:
        return 0.0 if self._heard is None else self.now() - self._heard

    def _gives_up(self) -> bool:
        return self.stopped.is_set() or self._silence() > _HOPELESS_SECONDS + self.lateness()
