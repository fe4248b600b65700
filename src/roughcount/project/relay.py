"""Hearing how far long work is, and ending it there."""

from collections.abc import Callable

from roughcount.progress import Progress


class Abandoned(Exception):
    """Raised into long work through its `Progress`, once nobody wants its result."""


class Relay(Progress):
    def __init__(self, listener: Callable[[str, float], None]) -> None:
        self._listener = listener

    def update(self, stage: str, fraction: float) -> None:
        self._listener(stage, fraction)
