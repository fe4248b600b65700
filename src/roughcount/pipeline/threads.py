"""Running several sources side by side, so that none of them waits for another."""

import queue
import threading
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from typing import TypeVar

Value = TypeVar("Value")

_POLL_SECONDS = 0.1


def side_by_side(
    sources: Sequence[Generator[Value, None, None]], stop: threading.Event
) -> Generator[Value, None, None]:
    """The values of all sources as they come. Leaving sets `stop`, which must end each source."""
    if len(sources) == 1:
        yield from sources[0]
        return
    # A short queue makes a slow reader drop frames at their source, and not fall behind.
    ready: queue.Queue[Value] = queue.Queue(maxsize=len(sources))
    failures: list[Exception] = []

    def pump(source: Generator[Value, None, None]) -> None:
        try:
            with closing(source):
                for value in source:
                    ready.put(value)
        except Exception as error:  # Raised again on the caller's thread.
            failures.append(error)

    threads = [threading.Thread(target=pump, args=(each,), daemon=True) for each in sources]
    for thread in threads:
        thread.start()

    def values() -> Generator[Value, None, None]:
        while any(thread.is_alive() for thread in threads) or not ready.empty():
            if failures:
                stop.set()
            with suppress(queue.Empty):
                yield ready.get(timeout=_POLL_SECONDS)

    try:
        yield from values()
    finally:
        stop.set()
        for _ in values():
            pass
    if failures:
        raise failures[0]
