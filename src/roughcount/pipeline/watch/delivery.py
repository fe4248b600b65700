"""Sending events on, in order, whatever is down or restarted meanwhile."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from heapq import nsmallest
from typing import Any, Protocol, TypeAlias

from roughcount.core.text import printable
from roughcount.errors import Refused, Undelivered
from roughcount.progress import Progress

Message: TypeAlias = dict[str, Any]

_POLL_SECONDS = 0.2
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 60.0
_LAST_CHANCE_SECONDS = 5
# An event keeps its place in the queue for this many refusals, and then others may pass it.
_PATIENCE = 3
_MOST_REPEATS = 10


class Waiting(Protocol):
    def waiting(self, channel: str) -> list[Message]:
        """Oldest first, each with its `id`."""

    def delivered(self, channel: str, event: int, /) -> None: ...


class Courier(threading.Thread):
    """Use it in a `with` block. No event is dropped, and one that fails holds up no other."""

    def __init__(
        self, channel: str, send: Callable[[Message], None], outbox: Waiting, progress: Progress
    ) -> None:
        super().__init__(daemon=True)
        self._channel, self._send, self._outbox, self._progress = channel, send, outbox, progress
        self._ending = threading.Event()
        self._refusals = Counter[int]()
        self._newest: dict[object, Message] = {}
        self._told: set[str] = set()
        self._pause = self._retry_at = 0.0
        self._held_up = False

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *_: object) -> None:
        """What is left after a last try is sent by the next run."""
        self._ending.set()
        self.join(_LAST_CHANCE_SECONDS)

    def run(self) -> None:
        while not self._ending.wait(_POLL_SECONDS):
            self.deliver(time.monotonic())
        self.deliver(self._retry_at)

    def deliver(self, now: float) -> None:
        """One round, if one is due. A new event does not wait for those that were passed."""
        if now < self._retry_at and self._held_up:
            return
        events = self._outbox.waiting(self._channel)
        if now < self._retry_at and all(each["id"] in self._refusals for each in events):
            return
        try:
            self._held_up = not self._round(events)
        except Undelivered as error:
            self._held_up = True
            self._tell(error)
        if self._held_up or self._refusals:
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
            self._retry_at = now + self._pause
        elif self._told:
            self._told.clear()
            self._progress.note(f"{self._channel}: the events that waited have been delivered.")

    def _round(self, events: list[Message]) -> bool:
        """Whether it came to the last event."""
        refusals = self._refusals
        # A receiver that refuses everything is not sent the whole backlog in each round.
        repeats = set(nsmallest(_MOST_REPEATS, refusals, refusals.__getitem__))
        refusing = False
        for event in events:
            if refusing and _id(event) in refusals and _id(event) not in repeats:
                continue
            try:
                self._send(event)
            except Refused as error:
                self._tell(error)
                refusals[_id(event)] += 1
                if not refusing and refusals[_id(event)] < _PATIENCE:
                    return False
                refusing = True
            else:
                refusing = False
                self._arrived(event)
        return True

    def _arrived(self, event: Message) -> None:
        self._outbox.delivered(self._channel, _id(event))
        self._refusals.pop(_id(event), None)
        self._pause = 0.0
        subject = *map(event.get, ("camera", "zone", "level")), event["state"].endswith("watched")
        newest = self._newest[subject] = max(event, self._newest.get(subject, event), key=_id)
        if newest is not event:
            # A late "above" must not be the last word on an alarm that has cleared.
            with suppress(Undelivered):
                self._send(newest)

    def _tell(self, error: Undelivered) -> None:
        if str(error) not in self._told:
            self._told.add(str(error))
            self._progress.warn(printable(f"{self._channel}: {error}. Events wait until it works."))


def _id(event: Message) -> int:
    return int(event["id"])
