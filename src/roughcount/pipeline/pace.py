"""Keeping up with a live camera: how far behind the work is, and word of the rate reached."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakSet

from roughcount.core.text import printable
from roughcount.counting.folder import BUNDLED_NAME, FAST_NAME
from roughcount.progress import Progress

BACKLOG = 8.0
"""Seconds for which frames may wait, and the longest that lines may keep a count waiting."""
_ON_TIME = 0.3
_FAR_BEHIND, _LONG_WAIT = 3.0, 1.0
_ROWS_JUDGED = 5
# The rate is stated once it is this much lower than was asked, or than was last stated.
_SLOWER = 1.3

_told_of_fast: WeakSet[Progress] = WeakSet()
_telling = threading.Lock()


class Pace:
    """Work puts a camera behind, and each second of its frames makes up a second."""

    def __init__(
        self,
        name: str,
        model: str,
        every: float,
        progress: Progress,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._name, self._model, self._every = name, model, every
        self._progress, self._clock = progress, clock
        self.behind = 0.0
        self._time = self._worked = self._last_row = 0.0
        self._rows: deque[tuple[float, float]] = deque(maxlen=_ROWS_JUDGED + 1)
        self._stated = every

    def reach(self, frame_time: float) -> None:
        self.behind = max(0.0, self.behind - (frame_time - self._time))
        self._time = frame_time

    @contextmanager
    def working(self) -> Iterator[None]:
        began = self._clock()
        yield
        spent = self._clock() - began
        self._worked += spent
        self.behind = min(self.behind + spent, BACKLOG)

    @property
    def is_hurried(self) -> bool:
        """Whether lines should do with fewer frames, before any are lost or counts wait long."""
        return self.behind > _FAR_BEHIND or self._time - self._last_row > self._every + _LONG_WAIT

    def has_time(self, step: float) -> bool:
        """Whether to count now, if frames come each `step` seconds."""
        return self.behind <= step + _ON_TIME or self._time - self._last_row >= BACKLOG

    def counted(self) -> None:
        self._last_row = self._time
        self._rows.append((self._time, self._worked))
        if len(self._rows) <= _ROWS_JUDGED:
            return
        (began, before), (ended, after) = self._rows[0], self._rows[-1]
        # A camera that sends few frames leaves the machine idle.
        busy = (after - before) / _ROWS_JUDGED > self._every
        if busy and (apart := (ended - began) / _ROWS_JUDGED) > _SLOWER * self._stated:
            self._stated = apart
            self._progress.note(printable(f"{self._name}: {self._slower(apart)}"))

    def _slower(self, apart: float) -> str:
        message = (
            f"this machine cannot keep up, and counts every {apart:.2g} s "
            f"in place of every {self._every:g} s."
        )
        with _telling:
            if self._model == BUNDLED_NAME and self._progress not in _told_of_fast:
                _told_of_fast.add(self._progress)
                message += f' The model "{FAST_NAME}" is quicker, and errs more.'
        return message
