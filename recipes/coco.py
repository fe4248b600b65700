"""The outlines in two small extracts of COCO."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from recipes.places import FIELD


@dataclass(frozen=True, eq=False)
class Thing:
    kind: str
    box: tuple[int, int, int, int]
    mask: Image.Image
    """Of the box alone."""

    def head(self) -> tuple[float, float, float]:
        """Within the box. The top of a person stands for the head, even one out of sight."""
        rows, columns = np.nonzero(np.array(self.mask))
        size = 0.36 * len(rows) ** 0.5
        return float(np.median(columns[rows < size])), float(rows[rows < size].mean()), size


@dataclass(frozen=True, eq=False)
class Outlined:
    path: Path
    things: list[Thing]
    has_crowd: bool
    """Some of its people share one outline, so its count is unknown."""

    @classmethod
    def of(cls, path: Path, masks: list[tuple[str, Image.Image]], crowds: list[str]) -> "Outlined":
        things = [Thing(kind, box, m.crop(box)) for kind, m in masks if (box := m.getbbox())]
        return cls(path, things, "person" in crowds)

    @property
    def people(self) -> list[Thing]:
        return [each for each in self.things if each.kind == "person"]


def read_coco(split: str) -> list[Outlined]:
    """`split` is train2017 or val2017."""
    photos = {each.path.name: each for each in (*_from_pictures(split), *_from_polygons(split))}
    return [photos[name] for name in sorted(photos)]


def _from_polygons(split: str) -> Iterator[Outlined]:
    table = json.loads((FIELD / f"COCO-MINI/annotations/instances_{split}.json").read_text())
    kinds = {each["id"]: each["name"] for each in table["categories"]}
    for image in table["images"]:
        masks, crowds = [], []
        for row in (each for each in table["annotations"] if each["image_id"] == image["id"]):
            if row["iscrowd"]:
                crowds.append(kinds[row["category_id"]])
                continue
            mask = Image.new("L", (image["width"], image["height"]))
            for polygon in row["segmentation"]:
                ImageDraw.Draw(mask).polygon(polygon, 255)
            masks.append((kinds[row["category_id"]], mask))
        yield Outlined.of(FIELD / "COCO-MINI" / split / image["file_name"], masks, crowds)


def _from_pictures(split: str) -> Iterator[Outlined]:
    folder = FIELD / "coco128_yolo/panoptic_segmentation/annotations"
    table = json.loads((folder / f"panoptic_{split}.json").read_text())
    kinds = {each["id"]: each["name"] for each in table["categories"] if each["isthing"]}
    for image in table["annotations"]:
        colours = Image.open(folder / f"panoptic_{split}" / image["file_name"]).convert("RGB")
        numbers = np.array(colours) @ (1, 256, 256**2)
        rows = [each for each in image["segments_info"] if each["category_id"] in kinds]
        masks = [
            (kinds[row["category_id"]], Image.fromarray(numbers == row["id"]).convert("L"))
            for row in rows
            if not row["iscrowd"]
        ]
        crowds = [kinds[row["category_id"]] for row in rows if row["iscrowd"]]
        path = FIELD / "coco128_yolo/images" / split / image["file_name"]
        yield Outlined.of(path.with_suffix(".jpg"), masks, crowds)
