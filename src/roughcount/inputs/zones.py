"""Zones files: named polygons and lines on a picture of a stated size."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

import shapely
from ftfy import guess_bytes
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from roughcount.errors import InputError

_MOST_BYTES = 5_000_000
MOST_ZONES = 1_000
_MOST_POINTS = 10_000
_MOST_LINES = 100

Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]


class Zone(BaseModel):
    # Other keys are refused, since a misspelt "exclude" would quietly count a poster.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    points: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=3, max_length=_MOST_POINTS)
    area_m2: PositiveFloat | None = None
    exclude: bool = False

    @property
    def has_area(self) -> bool:
        return self.area_m2 is not None

    @field_validator("points")
    @classmethod
    def _encloses_an_area(cls, points: Any) -> Any:
        if not shapely.Polygon(points).is_valid:
            raise ValueError(
                "the outline crosses itself or encloses nothing; list corners in order"
            )
        return points


class Line(BaseModel):
    """People go in by crossing from left to right, as seen from the first point."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    points: tuple[tuple[Coordinate, Coordinate], tuple[Coordinate, Coordinate]]


class Zones(BaseModel):
    """Points are in pixels of the upright picture at `size` (width, height)."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    size: tuple[PositiveFloat, PositiveFloat]
    zones: dict[str, Zone] = Field(default_factory=dict, max_length=MOST_ZONES)
    lines: dict[str, Line] = Field(default_factory=dict, max_length=_MOST_LINES)

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.model_fields_set & {"zones", "lines"}:
            raise ValueError('it needs "zones", "lines" or both')
        return self


def read_zones(path: Path) -> Zones:
    return zones_in(read_json(path), str(path))


def read_json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from error
    return parse_json(data, str(path))


def parse_json(data: bytes, name: str) -> Any:
    """The content of a zones file. Messages call it `name`."""
    if len(data) > _MOST_BYTES:
        raise InputError(f"{name}: a zones file may have {_MOST_BYTES // 10**6} MB at most")
    try:
        return json.loads(guess_bytes(data)[0].lstrip("\ufeff"), object_pairs_hook=_no_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from error


def zones_in(content: Any, name: str) -> Zones:
    try:
        zones = Zones.model_validate(content)
    except ValidationError as error:
        problems = [
            f"  {' > '.join(map(str, each['loc'])) or 'the file'}: {each['msg']}"
            for each in error.errors()[:20]
        ]
        raise InputError("\n".join([f"{name} is not a valid zones file:", *problems])) from error
    picture = shapely.box(0, 0, *zones.size)
    for zone_name, zone in zones.zones.items():
        # Corners written as fractions of the picture enclose less than a pixel.
        if shapely.Polygon(zone.points).intersection(picture).area <= min(1, picture.area / 1e4):
            raise InputError(
                f"{name}: zone {zone_name!r} covers nothing of a {zones.size[0]:g} x "
                f"{zones.size[1]:g} picture. Give its points in pixels."
            )
    for line_name, line in zones.lines.items():
        if shapely.LineString(line.points).intersection(picture).length <= max(zones.size) / 200:
            raise InputError(
                f"{name}: line {line_name!r} has next to no length on a {zones.size[0]:g} x "
                f"{zones.size[1]:g} picture. Give its two ends in pixels."
            )
    return zones


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key!r} appears twice")
        found[key] = value
    return found
