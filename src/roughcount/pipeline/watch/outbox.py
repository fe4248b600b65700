"""The events that wait for each receiver. They are sent from memory, and kept in the store."""

import threading
import time
from typing import Any

from roughcount.pipeline.watch.keeper import Keeper, Past

Message = dict[str, Any]


class Outbox:
    def __init__(self, channels: list[str], past: Past, keeper: Keeper) -> None:
        self.channels, self._keeper, self._lock = channels, keeper, threading.Lock()
        self._waiting = {
            channel: {each["id"]: each for each in past.undelivered.get(channel, ())}
            for channel in channels
        }
        self._last_id = int(time.time()) if past.last_event is None else past.last_event
        keeper.put(lambda store: store.keep_channels(channels))

    def numbered(self, message: Message) -> Message:
        with self._lock:
            # The store may never hear of this id, and a later run must not give it out again.
            self._last_id = max(self._last_id + 1, int(time.time()) if self._keeper.fault else 0)
            return {"id": self._last_id, **message}

    def post(self, messages: list[Message]) -> None:
        """After the keeper has them: an alarm that is kept first is not repeated after a kill."""
        if messages:
            self._keeper.settle()
        with self._lock:
            for waiting in self._waiting.values():
                waiting |= {each["id"]: each for each in messages}

    def waiting(self, channel: str) -> list[Message]:
        """The oldest first."""
        with self._lock:
            return list(self._waiting[channel].values())

    def delivered(self, channel: str, event: int) -> None:
        with self._lock:
            self._waiting[channel].pop(event, None)
        self._keeper.put(lambda store: store.delivered(channel, event))
