"""Something that a person should hear of: a limit passed, or a fault of a camera."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

WHOLE_PICTURE = "total"
"""What limits and events call the whole picture."""

Fault: TypeAlias = Literal["lost", "covered", "frozen"]


@dataclass(frozen=True)
class Event:
    """A `zone` has passed its `limit` or cleared it, or a camera has a fault or is back."""

    state: Literal["above", "clear", "back"] | Fault
    zone: str | None = None
    limit: float | None = None
    reason: str | None = None

    def __str__(self) -> str:
        if self.zone is None:
            return f"camera {self.state}" + (f" ({self.reason})" if self.reason else "")
        return f"{self.zone} {'above' if self.state == 'above' else 'back below'} {self.limit:g}"

    def to_dict(self) -> dict[str, Any]:
        fields = {"zone": self.zone, "state": self.state, "limit": self.limit}
        return fields | ({"reason": self.reason} if self.reason else {})
