"""The settings of SR2. docs/sr2.md explains each."""

from typing import Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str = "convmlp_s"
    pretrained: bool = True
    convolution_stage: bool = True
    mlp_stages: int = Field(3, ge=1, le=8)
    reasoning: bool = True
    dilations: tuple[PositiveInt, ...] = Field((4, 8, 16), min_length=2)
    rounds: PositiveInt = 2
    ranking_weight: NonNegativeFloat = 0.7
    regions: PositiveInt = 5
    ratio: float = Field(0.75, gt=0, lt=1)
    margin: NonNegativeFloat = 0.03
    hidden: NonNegativeInt = 128
    tile: int = Field(192, ge=64, multiple_of=32)
    megapixels: float | None = Field(None, ge=0.001)
    fixed_sides: tuple[PositiveInt, PositiveInt] | None = None
    batch: PositiveInt = 6
    optimiser: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.02
    schedule: Literal["linear", "step"] = "linear"
    epochs: PositiveInt = 10


PAPER = {
    "backbone": "convmlp_l",
    "hidden": 0,
    "tile": 384,
    "fixed_sides": (1152, 768),
    "batch": 8,
    "optimiser": "adam",
    "learning_rate": 1e-5,
    "weight_decay": 1e-4,
    "schedule": "step",
    "epochs": 1000,
}
