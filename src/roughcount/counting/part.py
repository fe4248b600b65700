"""What every part of a card has in common."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def derive(self, **changes: Any) -> Self:
        """A checked copy that keeps all that is not named."""
        return self.model_validate(dict(self) | changes)
