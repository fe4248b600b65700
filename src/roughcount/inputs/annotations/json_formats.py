"""COCO, labelme and DotDotGoose."""

import math
from pathlib import Path
from typing import Any

from roughcount.inputs.annotations.marks import Mark, Marked, merged, stated_size


def coco(file: Path, data: Any) -> list[Marked] | None:
    # A file of captions has no categories.
    if not (isinstance(data, dict) and {"images", "annotations", "categories"} <= data.keys()):
        return None
    kinds = {each["id"]: each["name"] for each in data["categories"] if each.get("isthing", 1)}
    scenery = {each["id"] for each in data["categories"]} - kinds.keys()
    # CVAT, which adds attributes, lists every photo of a task.
    from_cvat = any("attributes" in each for each in data["annotations"])
    # It also sets `iscrowd` on every mask, as do others who take it to name the mask's encoding.
    masks_are_things = from_cvat or all(each.get("iscrowd") for each in data["annotations"])
    photos = {
        image["id"]: Marked(
            file,
            [image.get("file_name") or image["coco_url"]],
            examined=not from_cvat,
            size=stated_size(image.get("width"), image.get("height")),
        )
        for image in data["images"]
    }
    for annotation in data["annotations"]:
        # A panoptic file has one annotation for each photo.
        for each in annotation.get("segments_info", [annotation]):
            if each["category_id"] not in scenery:
                crowd = _is_crowd(each, masks_are_things)
                mark = Mark.around(kinds[each["category_id"]], _coco_points(each), crowd)
                photos[annotation["image_id"]].marks.append(mark)
    return list(photos.values())


def _is_crowd(annotation: Any, masks_are_things: bool) -> bool:
    attributes = annotation.get("attributes")
    if isinstance(attributes, dict) and any(
        "crowd" in name.lower() and str(on).lower() in ("true", "1")
        for name, on in attributes.items()
    ):
        return True
    is_thing = masks_are_things and isinstance(annotation.get("segmentation"), dict)
    return bool(int((not is_thing and annotation.get("iscrowd")) or annotation.get("ignore") or 0))


def _coco_points(annotation: Any) -> list[float]:
    box = [float(each) for each in annotation.get("bbox") or ()]
    if any(box):
        return [box[0], box[1], box[0] + box[2], box[1] + box[3]]
    joints = annotation.get("keypoints") or ()
    placed = [joints[at : at + 2] for at in range(0, len(joints), 3) if joints[at + 2]]
    return [value for part in placed or annotation.get("segmentation") or [box] for value in part]


def labelme(file: Path, data: Any) -> list[Marked] | None:
    if not (isinstance(data, dict) and {"shapes", "imagePath"} <= data.keys()):
        return None
    marks = []
    for shape in data["shapes"]:
        kind, points = shape.get("shape_type"), shape["points"]
        crowd = any(on and "crowd" in flag for flag, on in (shape.get("flags") or {}).items())
        if kind == "circle":
            # The first is its centre, and the second is on the rim.
            (x, y), radius = points[0], math.dist(points[0], points[-1])
            points = [x - radius, y - radius, x + radius, y + radius]
        # Only outlines come in parts. Other shapes are grouped for other reasons.
        group = shape.get("group_id") if kind in (None, "polygon", "mask") else None
        for each in points if kind == "points" else [points]:
            marks.append((group, Mark.around(shape["label"], each, crowd)))
    size = stated_size(data.get("imageWidth"), data.get("imageHeight"))
    return [Marked(file, [file.stem, data["imagePath"]], merged(marks), size=size)]


def dotdotgoose(file: Path, data: Any) -> list[Marked] | None:
    if not (isinstance(data, dict) and {"classes", "points", "colors"} <= data.keys()):
        return None
    return [
        Marked(
            file,
            [name],
            [Mark.around(kind, [dot["x"], dot["y"]]) for kind in dots for dot in dots[kind]],
            # It lists every photo of the folder that it was given.
            examined=False,
            pixels="stored",
        )
        for name, dots in data["points"].items()
    ]
