"""Following a live stream: always its newest frame, across lost connections."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from roughcount.errors import InputError
from roughcount.inputs.video import Frame, Video, sampled

_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 5.0
# A stream's own clock is trusted while it stays this close to ours.
_MOST_DRIFT_SECONDS = 2.0


def follow(
    video: Video, address: str, every: float, duration: float, note: Callable[[str], None]
) -> Iterator[Frame]:
    """Yield a frame each `every` seconds for `duration` seconds, and close `video`.

    A thread keeps decoding while the caller counts, and a frame that the caller was too slow for
    is dropped. Times go on running through a lost connection.
    """
    newest: queue.Queue[Frame | Exception] = queue.Queue(maxsize=1)
    stop = threading.Event()
    began = time.monotonic()

    def offer(item: Frame | Exception) -> None:
        with suppress(queue.Empty):
            newest.get_nowait()
        newest.put(item)

    def read() -> None:
        try:
            for frame in sampled(_reconnecting(video, address, began, stop, note), every):
                offer(frame)
        except Exception as error:  # Raised again on the caller's thread.
            offer(error)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        while time.monotonic() - began < duration:
            with suppress(queue.Empty):
                item = newest.get(timeout=0.1)
                if isinstance(item, Exception):
                    raise item
                yield item
    finally:
        stop.set()
        reader.join(timeout=1)


def _reconnecting(
    first: Video, address: str, began: float, stop: threading.Event, note: Callable[[str], None]
) -> Iterator[Frame]:
    unused, pause, connected = [first], _FIRST_RETRY_SECONDS, True
    while not stop.is_set():
        with suppress(InputError), unused.pop() if unused else Video(address) as video:
            offset, most_drift = None, _MOST_DRIFT_SECONDS if video.timestamped else 0.0
            for frame in video.frames():
                if stop.is_set():
                    return
                if not connected:
                    note(f"{first.name}: connected again")
                connected, pause = True, _FIRST_RETRY_SECONDS
                now = time.monotonic() - began
                if offset is None or abs(frame.time + offset - now) > most_drift:
                    offset = now - frame.time
                yield replace(frame, time=frame.time + offset)
        if connected and not stop.is_set():
            note(f"{first.name}: the stream was lost; trying again")
        connected = False
        stop.wait(pause)
        pause = min(2 * pause, _LONGEST_RETRY_SECONDS)
