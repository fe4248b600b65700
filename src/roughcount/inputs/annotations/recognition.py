"""Finding the annotation files in a folder, and telling their format from their content."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from roughcount.errors import InputError
from roughcount.inputs.annotations import csv_format, json_formats, xml_formats, yolo
from roughcount.inputs.annotations.finder import files_below
from roughcount.inputs.annotations.label_studio import label_studio
from roughcount.inputs.annotations.marks import Marked
from roughcount.inputs.annotations.via import via
from roughcount.inputs.datasets.samples import reading, report_problems
from roughcount.progress import Progress

Reader = Callable[[Path, Any], list[Marked] | None]

_JSON: dict[str, Reader] = {
    "COCO": json_formats.coco,
    "labelme": json_formats.labelme,
    "DotDotGoose": json_formats.dotdotgoose,
    "Label Studio": label_studio,
    "VIA": via,
}
_XML: dict[str, Reader] = {
    "Pascal VOC": xml_formats.pascal_voc,
    "CVAT": xml_formats.cvat,
    "Cell Counter": xml_formats.cell_counter,
}
FORMATS = (*_JSON, *_XML, "YOLO", "CSV")


def read_annotations(source: Path, progress: Progress) -> tuple[str, list[Marked]] | None:
    """The format of a file, or of the files below a folder, and all that they mark."""
    if source.suffix in (".yaml", ".yml"):
        source = source.parent
    files = _without_extras(files_below(source)) if source.is_dir() else [source]
    classes, splits = cache(yolo.classes_near), cache(xml_formats.voc_splits)
    found: dict[str, list[Marked]] = {}
    problems = []
    for file in progress.track("Reading annotations", files):
        try:
            with reading(file):
                name, marked = _read(file, classes)
        except InputError as error:
            problems.append(str(error))
            continue
        if name == "Pascal VOC" and source.is_dir():
            marked[0].split = splits(file.parent).get(file.stem)
        if marked:
            found.setdefault(name, []).extend(marked)
    report_problems(problems)
    # Any empty text file passes for YOLO, and a table is often a tool's export of its own file.
    if not any(each.marks for each in found.get("YOLO", ())):
        found.pop("YOLO", None)
    if "DotDotGoose" in found or "VIA" in found:
        found.pop("CSV", None)
    if len(found) > 1:
        kinds = " and ".join(f"{name} ({each[0].file})" for name, each in found.items())
        raise InputError(f"{source} holds {kinds}; give the file or folder of one")
    return next(iter(found.items()), None)


def _read(file: Path, classes: Callable[[Path], yolo.Classes]) -> tuple[str, list[Marked]]:
    match file.suffix.lower():
        case ".json" | ".pnt":
            return _first(_JSON, file, json.loads(_text(file)))
        case ".xml":
            return _first(_XML, file, ElementTree.fromstring(_text(file).lstrip()))
        case ".txt":
            return "YOLO", yolo.yolo(file, _text(file), classes(file.parent)) or []
        case ".csv" | ".tsv" | ".xlsx" if file.stat().st_size:
            return "CSV", csv_format.table(file) or []
    return "", []


def _first(readers: dict[str, Reader], file: Path, data: Any) -> tuple[str, list[Marked]]:
    for name, reader in readers.items():
        if marked := reader(file, data):
            return name, marked
    return "", []


def _text(file: Path) -> str:
    from ftfy import guess_bytes

    # Tools on Windows write its code page, whatever the file declares.
    return guess_bytes(file.read_bytes())[0].lstrip("\ufeff")


def _without_extras(files: Iterable[Path]) -> list[Path]:
    """COCO's own download marks each photo in several files, of which `instances` has most."""
    listed = list(files)
    if any(file.name.startswith("instances_") for file in listed):
        extras = ("person_keypoints_", "captions_", "panoptic_", "stuff_")
        return [file for file in listed if not file.name.startswith(extras)]
    return listed
