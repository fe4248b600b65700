"""The settings of `density`. docs/networks.md explains each."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from roughcount.errors import TrainingError
from roughcount.learning.closer_look import LOOKS
from roughcount.learning.encoders import level_strides

_TILE_PATCHES = 24


class Settings(BaseModel):
    """Fields left at `None` depend on the backbone, and `completed` fills them in."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    pretrained: bool = True
    frozen: bool | None = None
    levels: tuple[int, ...] | None = Field(None, min_length=1)
    skip: tuple[str, ...] = ()
    tile: PositiveInt | None = None
    width: PositiveInt | None = None
    hidden: PositiveInt | None = None
    members: PositiveInt | None = None
    min_megapixels: PositiveFloat | None = Field(None, ge=0.001)
    max_megapixels: PositiveFloat | None = Field(None, ge=0.001)
    learning_rate: PositiveFloat | None = None
    views: tuple[Annotated[float, Field(ge=0.1, le=2)], ...] = (0.7, 0.5)
    crops: tuple[PositiveInt, ...] = Field((256, 256, 256, 512), min_length=1)
    batch_megapixels: PositiveFloat = 0.26
    zoom: float = Field(1.4, ge=1)
    overview: bool = False
    windows: PositiveInt = 7000
    general: bool = False
    blend: float = Field(1.0, gt=0, le=1)
    glance: float | None = Field(None, gt=0, lt=1)
    max_enlargement: PositiveFloat | None = None
    teacher: str | None = None
    relu: bool = False
    int8: bool = False
    closer_looks: NonNegativeInt | None = None

    def completed(self) -> "Settings":
        strides = level_strides(self.backbone)
        depth = len(strides)
        if len(set(strides)) == 1:
            defaults = {
                "frozen": True,
                "levels": tuple(sorted({-(-depth * quarter // 4) - 1 for quarter in (1, 2, 3, 4)})),
                "tile": _TILE_PATCHES * strides[0],
                "width": 256,
                "min_megapixels": 1.3,
                "max_megapixels": 1.3,
            }
        else:
            defaults = {
                "frozen": False,
                "levels": tuple(index for index, each in enumerate(strides) if each in (8, 16)),
                "width": 128,
                "min_megapixels": 0.786432,
                "max_megapixels": 1.6,
            }
        frozen = defaults["frozen"] if self.frozen is None else self.frozen
        defaults["members"], defaults["hidden"] = (5, 32) if frozen else (1, 64)
        defaults["closer_looks"] = LOOKS if frozen and self.max_megapixels is None else 0
        settings = Settings.model_validate({**defaults, **self.model_dump(exclude_none=True)})
        if not settings.levels or not all(0 <= level < depth for level in settings.levels):
            raise TrainingError(f"Choose levels from 0 to {depth - 1} for {self.backbone}.")
        if settings.overview and not settings.tile:
            raise TrainingError("overview needs a vision transformer, or a tile.")
        if settings.glance and not (settings.overview and settings.general):
            raise TrainingError("glance needs both overview and general.")
        return settings


PRESETS = {
    "bundled": {
        "backbone": "vit_small_patch14_dinov2.lvd142m",
        "frozen": True,
        "overview": True,
        "tile": 280,
        "width": 512,
        "members": 2,
        "hidden": 64,
        "min_megapixels": 1.05,
        "max_megapixels": 1.05,
        "max_enlargement": 3.0,
        "glance": 0.45,
        "crops": (560, 560, 560, 840),
        "batch_megapixels": 2.5,
        "general": True,
        "int8": True,
    },
    "fast": {
        "backbone": "convnext_atto.d2_in1k",
        "frozen": False,
        "min_megapixels": 0.786432,
        "max_megapixels": 1.05,
        "crops": (256, 256, 384),
        "batch_megapixels": 0.56,
        "relu": True,
        "general": True,
        "int8": True,
    },
}
