"""Following a live source: its frames, and the gaps between them."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from roughcount.errors import InputError
from roughcount.inputs.video.containers import Unreadable
from roughcount.inputs.video.decoding import Frame, Video, sampled

_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 5.0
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


def follow(
    source: Video | str,
    every: float,
    duration: float = math.inf,
    *,
    stop: threading.Event | None = None,
    ca_file: Path | None = None,
) -> Generator[Frame | Gap, None, None]:
    """Yield a frame each `every` seconds until `duration` or `stop`, and close `source`.

    A thread keeps decoding while the caller counts, and connects again for as long as it takes.
    A frame that the caller was too slow for is dropped. An address of a still picture is polled.
    """
    reader = _Reader(source, every, ca_file)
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


class _Reader(threading.Thread):
    def __init__(self, source: Video | str, every: float, ca_file: Path | None) -> None:
        super().__init__(daemon=True)
        self.stopped = threading.Event()
        self.error: Exception | None = None
        self._opened = source if isinstance(source, Video) else None
        self._address = source.source if isinstance(source, Video) else source
        self._ca_file = source.ca_file if isinstance(source, Video) else ca_file
        self._every = every
        self._began = time.monotonic()
        self._changed = threading.Condition()
        self._waiting: deque[Frame | Gap] = deque()
        self._buffered = self._in_gap = False
        self._heard: float | None = None
        self._patience = _PATIENCE_SECONDS
        self._time = 0.0

    def now(self) -> float:
        return time.monotonic() - self._began

    def lateness(self) -> float:
        """How long after its time a frame may still come."""
        return _SEGMENT_SECONDS if self._buffered and not self._in_gap else 0.0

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
        pause, was_live = _FIRST_RETRY_SECONDS, False
        while self._opened or not self.stopped.is_set():
            frames, asked = 0, self.now()
            try:
                with self._opened or Video(self._address, self._ca_file) as video:
                    self._opened = None
                    if was_live and video.segmented and not video.live:
                        return self._report("the broadcast has ended")
                    was_live = was_live or video.live
                    for frame in self._on_our_clock(video):
                        frames, pause = frames + 1, _FIRST_RETRY_SECONDS
                        yield frame
                if frames == 1:
                    self._patience = self._every + 3 * _PATIENCE_SECONDS
                    self.stopped.wait(self._every - max(asked, self._time) % self._every)
                    continue
                if not was_live:
                    return None
                if not video.segmented:
                    self._report("the stream was lost")
            except InputError as error:
                reason = error.reason if isinstance(error, Unreadable) else str(error)
                self._report("the stream was lost" if frames else reason)
            self.stopped.wait(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
        return None

    def _on_our_clock(self, video: Video) -> Iterator[Frame]:
        """One connection's frames, timed from when following began."""
        self._buffered = video.timestamped and (video.segmented or not video.live)
        drift = _MOST_DRIFT_SECONDS if video.timestamped else 0.0
        offset, self._heard = None, self.now()
        for frame in video.frames(self._gives_up):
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
            self._patience = _PATIENCE_SECONDS + (0 if self._in_gap else 2 * min(step, 10))
            if not (video.live and self._time < now - 2 * _SEGMENT_SECONDS):
                yield replace(frame, time=self._time)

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
            gaps = [each for each in self._waiting if isinstance(each, Gap)]
            self._waiting = deque([*gaps[:1], frame])
            self._in_gap, self._heard = False, self.now()
            self._changed.notify_all()

    def _report(self, reason: str) -> None:
        with self._changed:
            if not self._in_gap:
                # Just after the last frame, so that no two items share a time.
                self._in_gap, self._time = True, self._time + 0.01
                self._waiting.append(Gap(self._time, reason))
                self._changed.notify_all()

    def _silence(self) -> float:
        return 0.0 if self._heard is None else self.now() - self._heard

    def _gives_up(self) -> bool:
        return self.stopped.is_set() or self._silence() > _HOPELESS_SECONDS + self.lateness()
