"""A drawing as the page edits it: a list, since a browser would put a zone called "101" first."""

from typing import Any, Literal

from pydantic import BaseModel

from roughcount.errors import InputError
from roughcount.inputs.typed_counts import parse_number
from roughcount.inputs.zones import Zones
from roughcount.project.taping import Places, distances_of, metres_of

Measure = float | str
"""A number, perhaps as it was typed."""


class Shape(BaseModel):
    id: str
    """Stays the same when the shape is renamed or moved."""
    name: str
    kind: Literal["zone", "exclusion", "line", "ground"]
    points: Places
    area: Measure | None = None

    # Of the ground, in metres.
    metres: Places | None = None
    distances: list[Measure] = []
    """They give the `metres` if there are none."""
    camera_height: Measure = ""
    head_height: Measure | None = None

    def content(self) -> dict[str, Any]:
        content: dict[str, Any] = {"points": self.points}
        if self.kind == "ground":
            distances = [] if self.metres else [_measure(x, "A distance") for x in self.distances]
            content["metres"] = self.metres or metres_of(self.points, distances)
            content["camera_height_m"] = _measure(self.camera_height, "The camera's height")
            if self.head_height is not None:
                content["head_height_m"] = _number(self.head_height, "The heads' height")
        elif self.kind != "line":
            content["exclude"] = self.kind == "exclusion"
            content["area_m2"] = _measure(self.area, "An area") if self.area else None
        return content


class Sketch(BaseModel):
    size: tuple[float, float]
    shapes: list[Shape]

    def content(self) -> dict[str, Any]:
        """That of a zones file."""
        content: dict[str, Any] = {"size": self.size, "zones": {}, "lines": {}}
        for shape in self.shapes:
            if shape.kind == "ground":
                content["ground"] = shape.content()
            elif shape.name in (group := content[_group(shape.kind)]):
                raise InputError(f"There is already a zone or line called “{shape.name}”.")
            else:
                group[shape.name] = shape.content()
        return content

    def ids(self) -> dict[str, str]:
        named = (each for each in self.shapes if each.kind != "ground")
        return {f"{_group(each.kind)} {each.name}": each.id for each in named}


def shapes_of(zones: Zones, ids: dict[str, str]) -> list[Shape]:
    def shape(name: str, kind: Any, points: Places, area: float | None = None) -> Shape:
        key = f"{_group(kind)} {name}"
        return Shape(id=ids.get(key, key), name=name, kind=kind, points=points, area=area)

    shapes = [
        shape(name, "exclusion" if zone.exclude else "zone", zone.points, zone.area_m2)
        for name, zone in zones.zones.items()
    ]
    shapes += [shape(name, "line", line.points) for name, line in zones.lines.items()]
    if ground := zones.ground:
        shapes.append(
            Shape(
                id="ground",
                name="",
                kind="ground",
                points=ground.points,
                metres=ground.metres,
                distances=list(distances_of(ground.metres)),
                camera_height=ground.camera_height_m,
                head_height=ground.head_height_m,
            )
        )
    return shapes


def _number(typed: Measure, what: str) -> float:
    """With a decimal point or comma."""
    try:
        return parse_number(typed) if isinstance(typed, str) else typed
    except InputError as error:
        raise InputError(f"{what} must be a number such as 12.5, and {error}.") from error


def _measure(typed: Measure, what: str) -> float:
    if (value := _number(typed, what)) <= 0:
        raise InputError(f"{what} must be above 0.")
    return value


def _group(kind: str) -> str:
    return "lines" if kind == "line" else "zones"
