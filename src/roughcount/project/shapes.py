"""A drawing as the page edits it: a list, since a browser would put a zone called "101" first."""

from typing import Any, Literal

from pydantic import BaseModel

from roughcount.errors import InputError
from roughcount.inputs.typed_counts import parse_number
from roughcount.inputs.zones import Zones

Places = tuple[tuple[float, float], ...]


class Shape(BaseModel):
    id: str
    """Stays the same when the shape is renamed or moved."""
    name: str
    kind: Literal["zone", "exclusion", "line"]
    points: Places
    area: float | str | None = None
    """In square metres, perhaps as it was typed."""


class Sketch(BaseModel):
    size: tuple[float, float]
    shapes: list[Shape]

    def content(self) -> dict[str, Any]:
        """That of a zones file."""
        content: dict[str, Any] = {"size": self.size, "zones": {}, "lines": {}}
        for shape in self.shapes:
            drawn: dict[str, Any] = {"points": shape.points}
            if shape.kind != "line":
                area = measure(shape.area, "An area") if shape.area else None
                drawn |= {"exclude": shape.kind == "exclusion", "area_m2": area}
            if content[_group(shape.kind)].setdefault(shape.name, drawn) is not drawn:
                raise InputError(f"There is already a zone or line called “{shape.name}”.")
        return content

    def ids(self) -> dict[str, str]:
        return {f"{_group(each.kind)} {each.name}": each.id for each in self.shapes}


def shapes_of(zones: Zones, ids: dict[str, str]) -> list[Shape]:
    def shape(name: str, kind: Any, points: Places, area: float | None = None) -> Shape:
        key = f"{_group(kind)} {name}"
        return Shape(id=ids.get(key, key), name=name, kind=kind, points=points, area=area)

    return [
        shape(name, "exclusion" if zone.exclude else "zone", zone.points, zone.area_m2)
        for name, zone in zones.zones.items()
    ] + [shape(name, "line", line.points) for name, line in zones.lines.items()]


def measure(typed: float | str, what: str) -> float:
    """A length or an area, with a decimal point or comma."""
    try:
        value = parse_number(typed) if isinstance(typed, str) else typed
    except InputError as error:
        raise InputError(f"{what} is a number, such as 12.5: {error}.") from error
    if value <= 0:
        raise InputError(f"{what} must be above 0.")
    return value


def _group(kind: str) -> str:
    return "lines" if kind == "line" else "zones"
