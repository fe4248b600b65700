"""Zones files: named polygons, lines and the ground, on a picture of a stated size."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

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

from roughcount.core.ground import Ground
from roughcount.errors import InputError
from roughcount.inputs.ground_points import MOST_PLACES, Coordinate, GroundPoints

_MOST_BYTES = 5_000_000
MOST_ZONES = 1_000
_MOST_POINTS = 10_000
_MOST_LINES = 100
# Points that were tapped roughly may make a camera seem this many times lower than it is.
_HEIGHT_SLACK = 2

_WANTED = {
    ("size",): "the picture's width and height, such as [1920, 1080]",
    ("zones",): f'up to {MOST_ZONES:,} zones by name, such as {{"gate": {{"points": [...]}}}}',
    ("zones", "points"): f"from 3 to {_MOST_POINTS:,} corners, each as [x, y] in pixels",
    ("zones", "area_m2"): "a number of square metres above 0",
    ("zones", "exclude"): "true or false",
    ("lines",): f'up to {_MOST_LINES} lines by name, such as {{"door": {{"points": [...]}}}}',
    ("lines", "points"): "its two ends, each as [x, y] in pixels",
    ("ground",): '"points", "metres" and "camera_height_m"',
    ("ground", "points"): f"from 4 to {MOST_PLACES} places on the ground, each as [x, y] in pixels",
    ("ground", "metres"): 'the same places as "points", each as [x, y] in metres',
    ("ground", "camera_height_m"): "the camera's height above the ground, in metres",
    ("ground", "head_height_m"): "the heads' height above the ground, in metres",
    ("picture",): "the name of the picture that the zones were drawn on",
    (): '"size", and "zones", "lines" or "ground"',
}


class Zone(BaseModel):
    # Other keys are refused, since a misspelt "exclude" would quietly count a poster.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    points: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=3, max_length=_MOST_POINTS)
    area_m2: PositiveFloat | None = None
    exclude: bool = False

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
    ground: GroundPoints | None = None
    picture: str | None = None
    """For a total: the file that the zones were drawn on, if that is not its first."""

    @property
    def fitted_ground(self) -> Ground | None:
        return self.ground.fitted(self.size) if self.ground else None

    @property
    def has_peak(self) -> bool:
        return self.ground is not None

    def has_area(self, name: str) -> bool:
        return self.has_peak or self.zones[name].area_m2 is not None

    @property
    def notes(self) -> tuple[str, ...]:
        """Doubts that the user should hear of."""
        if self.ground and (fitted := self.fitted_ground):
            typed, highest = self.ground.camera_height_m, fitted.highest_camera
            if typed > _HEIGHT_SLACK * highest:
                return (
                    f"The ground's points fit a camera at most {highest:.1f} m up, not {typed:g}. "
                    'Check "camera_height_m" and "metres", or the densities will be wrong.',
                )
        return ()

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.model_fields_set & {"zones", "lines", "ground"}:
            raise ValueError('it needs "zones", "lines" or "ground"')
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
        problems = [*dict.fromkeys(map(_problem, error.errors()))][:20]
        raise InputError("\n".join([f"{name} is not a valid zones file:", *problems])) from error
    try:
        _ = zones.fitted_ground
    except ValueError as error:
        raise InputError(f"{name}: the ground cannot be used: {error}") from error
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


def _problem(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, in a user's words."""
    place = [each for each in error["loc"] if isinstance(each, str)]
    named = place[:1] in (["zones"], ["lines"]) and len(place) > 1
    keys = (place[0], *place[2:]) if named else tuple(place)
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] == "extra_forbidden":
        known = [f'"{each[1]}"' for each in _WANTED if each[:1] == keys[:1] and len(each) > 1]
        cause = f"there is no such key; it may have {', '.join(known)}"
    else:
        wanted = '{"points": [...]}' if named and len(keys) == 1 else _WANTED[keys]
        absent = error["type"] == "missing" and isinstance(error["loc"][-1], str)
        cause = f"it is missing; give {wanted}" if absent else f"give {wanted}"
    return f"  {' > '.join(place) or 'the file'}: {cause}"


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key!r} appears twice")
        found[key] = value
    return found
