"""The VGG Image Annotator, versions 1 and 2: its JSON, its project file and its CSV's cells."""

from pathlib import Path
from typing import Any

from roughcount.inputs.annotations.marks import Mark, Marked
from roughcount.inputs.tables.columns import names_a_kind


def via(file: Path, data: Any) -> list[Marked] | None:
    if not isinstance(data, dict):
        return None
    entries = list(data.get("_via_img_metadata", data).values())
    if not all(isinstance(x, dict) and {"filename", "regions"} <= x.keys() for x in entries):
        return None
    photos = []
    for entry in entries:
        regions = entry["regions"]
        marks = [
            via_mark(each["shape_attributes"], each.get("region_attributes", {}))
            for each in (regions.values() if isinstance(regions, dict) else regions)
        ]
        # It lists every photo of the project.
        photos.append(Marked(file, [entry["filename"]], marks, examined=False))
    return photos


def via_mark(shape: dict[str, Any], attributes: dict[str, Any]) -> Mark:
    if "all_points_x" in shape:
        points = list(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
    elif "cx" in shape:
        x, y = shape["cx"], shape["cy"]
        across, down = (shape.get(radius, shape.get("r", 0)) for radius in ("rx", "ry"))
        points = [(x - across, y - down), (x + across, y + down)]
    else:
        x, y = shape["x"], shape["y"]
        points = [(x, y), (x + shape["width"], y + shape["height"])]
    return Mark.around(_kind(attributes), points)


def _kind(attributes: dict[str, Any]) -> str | None:
    """Users name the attributes. The class is the one that is called so, or the only one."""
    names = [name for name in attributes if names_a_kind(name)]
    names += [name for name in attributes if name.casefold() == "name" or len(attributes) == 1]
    value = attributes[names[0]] if names else None
    # Check boxes are saved as {"pup": true}.
    return " ".join(name for name in value if value[name]) if isinstance(value, dict) else value
