"""What `--set` may change in plain `train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from roughcount.errors import TrainingError

METHOD = "head"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    base: str | Path | None = None
    """"fast", "bundled" or a model folder. Without it, cross-validation chooses."""
    megapixels: float | None = Field(default=None, ge=0.001, le=20)
    """The working size, in place of the base's own and of any closer look."""

    @classmethod
    def read(cls, chosen: Mapping[str, Any]) -> "Settings":
        try:
            return cls(**chosen)
        except ValidationError as error:
            problem = error.errors()[0]
            raise TrainingError(f"Setting {problem['loc'][0]}: {problem['msg']}.") from error
