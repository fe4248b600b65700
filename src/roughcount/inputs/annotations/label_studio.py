"""Label Studio's JSON and JSON-MIN exports."""

import math
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from roughcount.inputs.annotations.marks import Mark, Marked
from roughcount.inputs.suffixes import PHOTO_SUFFIXES

# An upload is stored under eight random digits and its own name.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
# Earlier versions gave a name that was taken seven random letters and digits, of either case.
_UPLOAD_ENDING = re.compile(r"_(?=\w{0,6}[a-z])(?=\w{1,6}[A-Z])[A-Za-z0-9]{7}(?=\.\w+$)")
_GEOMETRY = ("x", "y", "width", "height", "points")


def label_studio(file: Path, data: Any) -> list[Marked] | None:
    if not (isinstance(data, list) and data and all(isinstance(task, dict) for task in data)):
        return None
    if all({"data", "annotations"} <= task.keys() for task in data):
        return [_task(file, task) for task in data]
    if any("annotation_id" in task for task in data):
        # There is a row for each person who did a task, and the last one stands.
        return list({row["id"]: _flat_task(file, row) for row in data}.values())
    return None


def _task(file: Path, task: Any) -> Marked:
    done = [each for each in task["annotations"] if not each.get("was_cancelled")]
    chosen: Any = max(
        reversed(done),
        key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or ""),
        default={"result": []},
    )
    # A shape and its label may be two results with one id.
    regions: dict[object, dict[str, Any]] = {}
    for index, result in enumerate(chosen["result"]):
        regions.setdefault(result.get("id") or index, {}).update(result | result.get("value", {}))
    marks = [mark for region in regions.values() if (mark := _mark(region))]
    return Marked(file, _names(task["data"]), marks, examined=bool(done), fractions=True)


def _flat_task(file: Path, row: Any) -> Marked:
    # A shape is listed once for each control that says something about it, without its id.
    regions: dict[str, dict[str, Any]] = {}
    for each in (each for value in row.values() if isinstance(value, list) for each in value):
        if isinstance(each, dict):
            regions.setdefault(repr([each.get(key) for key in _GEOMETRY]), {}).update(each)
    marks = [mark for region in regions.values() if (mark := _mark(region))]
    # A skipped task looks like an empty one here.
    return Marked(file, _names(row), marks, examined=False, fractions=True)


def _mark(region: dict[str, Any]) -> Mark | None:
    """Positions are in percent."""
    kind = next((names[0] for key, names in region.items() if key.endswith("labels") and names), "")
    if "rle" in region:
        raise ValueError("it holds brush masks, which do not tell one thing from the next")
    if "points" in region:
        return Mark.around(kind, [[x / 100, y / 100] for x, y in region["points"]])
    if "x" not in region:
        return None
    x, y = region["x"] / 100, region["y"] / 100
    # Only a rectangle has a height. It turns about its top left corner.
    width, height = (
        (region["width"] / 100, region["height"] / 100) if "height" in region else (0, 0)
    )
    aspect = region.get("original_width", 1) / region.get("original_height", 1)
    angle = math.radians(region.get("rotation") or 0)
    across = width * math.cos(angle) - height * math.sin(angle) / aspect
    down = width * math.sin(angle) * aspect + height * math.cos(angle)
    return Mark.around(kind, [x, y, x + across, y + down])


def _names(data: dict[str, Any]) -> list[str]:
    for value in data.values():
        address = urlsplit(value if isinstance(value, str) else "")
        # Local storage is served as /data/local-files/?d=PATH.
        path = parse_qs(address.query).get("d", [unquote(address.path)])[0]
        if Path(path).suffix.lower() in PHOTO_SUFFIXES:
            if "upload" not in Path(path).parts:
                return [path, _UPLOAD_PREFIX.sub("", Path(path).name)]
            own = _UPLOAD_PREFIX.sub("", Path(path).name)
            return [Path(path).name, own, _UPLOAD_ENDING.sub("", own)]
    raise ValueError("a task names no photo")
