"""How long a run may take."""

import math
import time
from dataclasses import dataclass, field

from roughcount.errors import TrainingError

FEWEST_IN_A_HURRY = 20
"""So many photos are encoded whatever the time."""
_EXPORT_SECONDS = 30.0


@dataclass
class Budget:
    """Wall-clock `minutes`, or repeatable `epochs`. With neither, the method chooses."""

    minutes: float | None = None
    epochs: int | None = None
    earlier_seconds: float = 0.0
    """Spent before the run was interrupted."""
    _started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise TrainingError("Give minutes or epochs, not both.")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise TrainingError(f"Minutes must be a number above 0, not {self.minutes}.")
        if self.epochs is not None and self.epochs < 1:
            raise TrainingError(f"Epochs must be at least 1, not {self.epochs}.")

    def elapsed(self) -> float:
        return self.earlier_seconds + time.monotonic() - self._started

    def remaining(self) -> float:
        """Seconds left before the export must begin, which is infinite without `minutes`."""
        if self.minutes is None:
            return math.inf
        seconds = 60 * self.minutes
        return seconds - min(_EXPORT_SECONDS, seconds / 4) - self.elapsed()

    def has_spent(self, share: float = 1.0) -> bool:
        return self.remaining() < 60 * (self.minutes or 0) * (1 - share)

    def allows(self, more: int, done: int, since: float) -> bool:
        """Whether `more` pieces of work would end in time, at the pace of those `done`."""
        return (self.elapsed() - since) / max(done, 1) * more <= self.remaining()
