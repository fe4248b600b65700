"""The settings of ProgRoCC. docs/progrocc.md explains each."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from roughcount.learning.methods import TileSettings

_PRIOR_POWER = 0.5


class Settings(TileSettings):
    backbone: str = "ViT-B-16-quickgelu"
    weights: str | None = "openai"
    prompt: str = Field(
        "The number of people in the photo is approximately {}", pattern=r"^[^{}]*\{\}[^{}]*$"
    )
    decoding: Literal["progressive", "flat"] = "progressive"
    contrastive_weight: NonNegativeFloat = 0.0
    stage_weight: NonNegativeFloat = 1.0
    label_spread: NonNegativeFloat = 0.25
    crowd_leaning: float = Field(0.8, ge=0, le=2)
    prior_power: NonNegativeFloat | None = None
    window_noise: float = Field(0.0, ge=0, le=1)
    adapter: bool = True
    adapter_pairs: PositiveInt = 3000
    adapter_threshold: PositiveFloat = 0.14
    adapter_mix: float = Field(0.1, ge=0, le=1)
    depth: float = Field(0.67, gt=0, le=1)
    tuned_blocks: PositiveInt = 1
    cache: bool = True
    batch: int = Field(64, ge=2)
    learning_rate: PositiveFloat = 1e-4
    decay: bool = True
    megapixels: float = Field(0.5, ge=0.001)

    @property
    def power_of_prior(self) -> float:
        """The stage loss learns how rare each prompt is by itself."""
        unset = 0.0 if self.stage_weight else _PRIOR_POWER
        return unset if self.prior_power is None else self.prior_power

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if not self.contrastive_weight and not self.stage_weight:
            raise ValueError("contrastive_weight and stage_weight cannot both be 0")
        return self


PAPER = {
    "contrastive_weight": 1.0,
    "stage_weight": 0.0,
    "prior_power": _PRIOR_POWER,
    "crowd_leaning": 0.0,
    "share_tiles": False,
    "augment": False,
    "clip_gradients": False,
    "depth": 1.0,
    "tuned_blocks": 12,
    "cache": False,
    "batch": 128,
    "learning_rate": 1e-7,
    "decay": False,
}
