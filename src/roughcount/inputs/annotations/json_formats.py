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
    examined = not any("attributes" in each for each in data["annotations"])
    photos = {
        image["id"]: Marked(
            file,
            [image.get("file_name") or image["coco_url"]],
            examined=examined,
            size=stated_size(image.get("width"), image.get("height")),
        )
        for image in data["images"]
    }
    for annotation in data["annotations"]:
        # A panoptic file has one annotation for each photo.
        for each in annotation.get("segments_info", [annotation]):
            if each["category_id"] not in scenery:
                crowd = bool(int(each.get("iscrowd") or each.get("ignore") or 0))
                mark = Mark.around(kinds[each["category_id"]], _coco_points(each), crowd)
                photos[annotation["image_id"]].marks.append(mark)
    return list(photos.values())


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
        # Dots are things of their own, however they are grouped.
        for each in points if kind == "points" else [points]:
            group = None if kind in ("point", "points") else shape.get("group_id")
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
