"""Sending the store's events on, in order, whatever is down or restarted meanwhile."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from roughcount.errors import InputError, Refused, Undelivered
from roughcount.pipeline.store import Store
from roughcount.progress import Progress

_POLL_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 60
_LAST_CHANCE_SECONDS = 5


class Courier(threading.Thread):
    """Use it in a `with` block. The store remembers how far each `channel` has come."""

    def __init__(
        self, channel: str, send: Callable[[dict[str, Any]], None], store: Store, progress: Progress
    ) -> None:
        super().__init__(daemon=True)
        self._channel, self._send, self._store, self._progress = channel, send, store, progress
        self._ending = threading.Event()

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        """What is left after a last try is sent by the next run."""
        self._ending.set()
        self.join(_LAST_CHANCE_SECONDS)

    def run(self) -> None:
        pause, last_round = _POLL_SECONDS, False
        while not last_round:
            last_round = self._ending.wait(pause)
            try:
                # A store that fails ends the run from a camera's thread.
                with suppress(InputError):
                    self._deliver()
                pause = _POLL_SECONDS
            except Undelivered as error:
                if pause == _POLL_SECONDS:
                    self._progress.warn(f"{self._channel}: {error}. Events wait in the store.")
                pause = min(max(2 * pause, 1), _LONGEST_PAUSE_SECONDS)

    def _deliver(self) -> None:
        while event := self._store.undelivered(self._channel):
            try:
                self._send(event)
            except Refused as error:
                self._progress.warn(f"{self._channel}: event {event['id']} was refused ({error}).")
            with self._store.transaction():
                self._store.delivered(self._channel, event["id"])
