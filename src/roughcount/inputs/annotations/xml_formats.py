"""Pascal VOC, CVAT and ImageJ's Cell Counter."""

from pathlib import Path
from xml.etree.ElementTree import Element

from roughcount.inputs.annotations.marks import Mark, Marked, merged, split_in, stated_size

_CVAT_CORNERS = {
    "box": ("xtl", "ytl", "xbr", "ybr"),
    "cuboid": ("xtl1", "ytl1", "xbr1", "ybr1"),
}


def pascal_voc(file: Path, root: Element) -> list[Marked] | None:
    if root.tag != "annotation":
        return None
    # An object's own box, not those of its parts.
    marks = [
        Mark.around(
            each.findtext("name"),
            _numbers(each, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax"),
        )
        for each in root.iterfind("object")
    ]
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    # Files are often renamed in pairs, which leaves the name inside them stale.
    return [Marked(file, [file.stem, root.findtext("filename", "").strip()], marks, size=size)]


def voc_splits(annotations: Path) -> dict[str, str]:
    """The split of each annotation file's stem, from `ImageSets/Main` beside their folder."""
    lists = annotations.parent / "ImageSets" / "Main"
    return {
        stem.strip(): split
        for split in ("train", "val", "test")
        if (listing := lists / f"{split}.txt").is_file()
        for stem in listing.read_text("utf-8-sig", "replace").splitlines()
    }


def cvat(file: Path, root: Element) -> list[Marked] | None:
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise ValueError('it holds tracks; export it as "CVAT for images"')
    return [
        Marked(
            file,
            [image.attrib["name"]],
            merged([each for shape in image for each in _cvat_marks(shape)]),
            # Every photo of a task is listed. A tag shows that someone saw this one.
            examined=image.find("tag") is not None,
            size=stated_size(image.get("width"), image.get("height")),
            split=split_in(image.get("subset", "")),
        )
        for image in root.iterfind("image")
    ]


def _cvat_marks(shape: Element) -> list[tuple[object, Mark]]:
    if shape.tag == "tag" or shape.get("outside") == "1":
        return []
    kind = shape.get("label")
    crowd = any(
        "crowd" in each.get("name", "").lower() and (each.text or "").lower() in ("true", "1")
        for each in shape.iterfind("attribute")
    )
    points = [
        [float(value) for value in point.split(",")]
        for each in shape.iter()
        if each.get("outside") != "1"
        for point in filter(None, each.get("points", "").split(";"))
    ]
    if shape.tag == "points":
        # One shape holds all the dots that were placed in a row.
        return [(None, Mark.around(kind, point)) for point in points]
    if shape.tag == "mask":
        x, y, w, h = (float(shape.attrib[name]) for name in ("left", "top", "width", "height"))
        points = [[x, y], [x + w, y + h]]
    elif shape.tag == "ellipse":
        x, y, rx, ry = (float(shape.attrib[name]) for name in ("cx", "cy", "rx", "ry"))
        points = [[x - rx, y - ry], [x + rx, y + ry]]
    elif shape.tag in _CVAT_CORNERS:
        points = [[float(shape.attrib[name]) for name in _CVAT_CORNERS[shape.tag]]]
    # Only outlines come in parts. Boxes are grouped for other reasons.
    group = shape.get("group_id") if shape.tag in ("polygon", "mask") else None
    return [(group, Mark.around(kind, points, crowd))]


def cell_counter(file: Path, root: Element) -> list[Marked] | None:
    if root.tag != "CellCounter_Marker_File":
        return None
    marks = [
        Mark.around(
            kind.findtext("Name") or f"Type {kind.findtext('Type', '').strip()}",
            _numbers(marker, "MarkerX", "MarkerY"),
        )
        for kind in root.iterfind("Marker_Data/Marker_Type")
        for marker in kind.iterfind("Marker")
    ]
    names = [root.findtext("Image_Properties/Image_Filename", "").strip()]
    return [Marked(file, [*names, file.stem.removeprefix("CellCounter_")], marks, pixels="stored")]


def _numbers(element: Element, *paths: str) -> list[float]:
    return [float(element.findtext(path, f"no {path}")) for path in paths]
