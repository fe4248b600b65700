"""The settings of SR2. docs/sr2.md explains each."""

from typing import Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from roughcount.learning.methods import TileSettings

_OF_CONVMLP = {"checkpoint", "convolution_stage", "mlp_stages"}


class Settings(TileSettings):
    backbone: str = "convnext_atto.d2_in1k"
    pretrained: bool = True
    checkpoint: str | None = None
    freeze: bool = True
    convolution_stage: bool = True
    mlp_stages: int = Field(3, ge=1, le=8)
    reasoning: bool = True
    dilations: tuple[PositiveInt, ...] = Field((4, 8, 16), min_length=2)
    fit_dilations: bool = True
    rounds: PositiveInt = 2
    region_weight: NonNegativeFloat = 4.0
    ranking_weight: NonNegativeFloat = 0.7
    regions: PositiveInt = 5
    ratio: float = Field(0.75, gt=0, lt=1)
    margin: NonNegativeFloat = 0.03
    hidden: NonNegativeInt = 128
    tile: int = Field(256, ge=64, multiple_of=32)
    megapixels: float | None = Field(None, ge=0.001)
    fixed_sides: tuple[PositiveInt, PositiveInt] | None = None
    crowd_leaning: float = Field(0.5, ge=0, le=2)
    jitter: bool = False
    batch: PositiveInt = 6
    optimiser: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat = 0.02
    schedule: Literal["linear", "step"] = "linear"
    epochs: PositiveInt = 10

    @model_validator(mode="before")
    @classmethod
    def _convmlp_if_set_up(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"backbone": "convmlp_s", **values} if _OF_CONVMLP & values.keys() else values


PAPER = {
    "backbone": "convmlp_l",
    "freeze": False,
    "fit_dilations": False,
    "region_weight": 0.0,
    "hidden": 0,
    "tile": 384,
    "fixed_sides": (1152, 768),
    "crowd_leaning": 0.0,
    "share_tiles": False,
    "augment": False,
    "jitter": False,
    "batch": 8,
    "optimiser": "adam",
    "clip_gradients": False,
    "learning_rate": 1e-5,
    "weight_decay": 1e-4,
    "schedule": "step",
    "epochs": 1000,
}
