"""How long work tells its caller where it is, without knowing about terminals or pages."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    """Ignores everything. Subclass it to draw a bar or keep a log."""

    def update(self, stage: str, fraction: float) -> None:
        """`stage`, such as "Reading photos", is `fraction` (0 to 1) done."""

    def note(self, message: str) -> None:
        """Something that the user should read."""

    def warn(self, message: str) -> None:
        """A failed input or an event, which should stand out."""
        self.note(message)

    def track(self, stage: str, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.update(stage, done / len(items))
            yield item
        self.update(stage, 1.0)
