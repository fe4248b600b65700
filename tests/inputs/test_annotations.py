"""One survey, as each tool would save it, must give one table."""

import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from roughcount.errors import InputError
from roughcount.inputs.annotations.marks import Mark
from roughcount.inputs.annotations.placing import Placed
from roughcount.inputs.annotations.tabulating import Classes, tabulate
from roughcount.inputs.conversion import convert
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.tiling import Tiling

WIDTH, HEIGHT = 400, 200
# In a.jpg, with boxes 20 pixels wide. empty.jpg was examined, and unseen.jpg never was.
THINGS = [("pup", 50, 50), ("pup", 195, 60), ("pup", 205, 150), ("kühe", 350, 100)]
COUNTS = {"pup": [2, 1], "kühe": [0, 1]}


@pytest.fixture(autouse=True)
def _survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "empty", "unseen"):
        photo(f"set/images/{name}.jpg")


def photo(name, size=(WIDTH, HEIGHT), orientation=1):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", size).save(write(name, ""), exif=tags)


def write(name, content, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    Path(name).write_text(text, encoding)
    return name


def each(template):
    return [template(kind, x, y) for kind, x, y in THINGS]


def counts(kind, split="train"):
    photos = read_labels([Path(f"out/{split}.csv")], {"class": kind})
    return {one.path.name: [label.low for label in one.labels] for one in photos}


def coco(extra=(), name="set/annotations/instances.json"):
    ids = {"pup": 7, "kühe": 9}
    boxes = each(lambda k, x, y: {"category_id": ids[k], "bbox": [x - 10, y - 10, 20, 20]})
    names = enumerate(["a.jpg", "empty.jpg"])
    data = {
        "images": [{"id": n, "file_name": f, "width": WIDTH, "height": HEIGHT} for n, f in names],
        "annotations": [{"image_id": 0, **box} for box in [*boxes, *extra]],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }
    return write(name, data, "utf-8-sig")


def yolo(shape="{0} {1} 0.05 0.1", settings=""):
    write("set/data.yaml", f"names: [pup, kühe]\n{settings}")
    write("set/labels/empty.txt", "")
    lines = each(lambda k, x, y: f"{int(k != 'pup')} {shape.format(x / WIDTH, y / HEIGHT)}\n")
    write("set/labels/a.txt", "".join(lines))
    return "set/data.yaml"


def voc():
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format
    part = f"<part><name>head</name>{box(0, 0, 2, 2)}</part>"
    objects = each(
        lambda k, x, y: f"<object>{part}<name>{k}</name>{box(x - 9, y - 9, x + 9, y + 9)}</object>"
    )
    head = "<annotation><filename>unseen.jpg</filename><size><width>0</width></size>"
    write("set/Annotations/a.xml", f"{head}{''.join(objects)}</annotation>", "cp1252")
    write("set/Annotations/empty.xml", f"{head}</annotation>")
    return "set/Annotations"


def cvat():
    return write(
        "set/annotations.xml",
        """<?xml version="1.0" encoding="utf-8"?><annotations><version>1.1</version>
        <image id="0" name="a.jpg" width="400" height="200">
          <points label="pup" points="50.00,50.00;195.00,60.00"/>
          <polygon label="pup" group_id="1" points="190,140;195,140;195,160"/>
          <mask label="pup" group_id="1" rle="0, 200" left="210" top="140" width="10" height="20"/>
          <box label="kühe" xtl="340" ytl="90" xbr="360" ybr="110"/></image>
        <image id="1" name="empty.jpg" width="400" height="200"><tag label="done"/></image>
        <image id="2" name="unseen.jpg" width="400" height="200"></image></annotations>""",
    )


def studio_regions():
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    dots = each(lambda k, x, y: {"x": x / 4, "y": y / 2, "width": 1, "keypointlabels": [k], **size})
    # A quarter turn about its corner takes this box's centre from the right tile to the left.
    turned = {"x": 52, "y": 20, "width": 10, "height": 20, "rotation": 90}
    dots[1] = {**turned, "rectanglelabels": ["pup"], **size}
    return dots


def label_studio():
    result = [{"id": f"r{n}", "value": value} for n, value in enumerate(studio_regions())]
    tasks = {
        "/data/upload/3/8f3a1b2c-a.jpg": [{"result": result[:1]}, {"result": result}],
        "/data/local-files/?d=survey%201/empty.jpg": [{"result": []}],
        "s3://bucket/unseen.jpg": [{"result": [], "was_cancelled": True}],
    }
    data = [{"data": {"image": name}, "annotations": done} for name, done in tasks.items()]
    return write("set/project-3.json", data)


def label_studio_min():
    row = {"id": 1, "annotation_id": 1, "img": "/data/upload/3/a.jpg", "kp": studio_regions()}
    # A second control lists the same shapes again.
    row["shapes"] = [{k: v for k, v in x.items() if "labels" not in k} for x in studio_regions()]
    return write("set/project-3.json", [row])


def labelme():
    shapes = each(
        lambda k, x, y: {"label": k, "shape_type": "circle", "points": [[x, y], [x + 40, y]]}
    )
    shapes = [shape | {"group_id": 1} for shape in shapes]
    write("set/images/a.json", {"imagePath": "..\\old\\a.jpg", "shapes": shapes})
    write("set/images/empty.json", {"imagePath": "empty.jpg", "shapes": []})
    return "set/images"


def dotdotgoose():
    dots = {kind: [{"x": x, "y": y} for k, x, y in THINGS if k == kind] for kind in COUNTS}
    points = {"a.jpg": dots, "empty.jpg": {}, "unseen.jpg": {}}
    write("set/images/counts.csv", "survey id,image,pup,kühe,x,y\ns,a.jpg,3,1,-122.3,37.1\n")
    return write("set/images/survey.pnt", {"classes": [*COUNTS], "points": points, "colors": {}})


def cell_counter():
    marker = "<Marker><MarkerX>{}</MarkerX><MarkerY>{}</MarkerY><MarkerZ>1</MarkerZ></Marker>"
    kinds = [
        f"<Marker_Type><Type>{number}</Type><Name>{kind}</Name>"
        f"{''.join(marker.format(x, y) for k, x, y in THINGS if k == kind)}</Marker_Type>"
        for number, kind in enumerate([*COUNTS, "Type 3"], start=1)
    ]
    return write(
        "set/CellCounter_a.xml",
        "<CellCounter_Marker_File><Image_Properties><Image_Filename>a.tif</Image_Filename>"
        f"</Image_Properties><Marker_Data>{''.join(kinds)}</Marker_Data></CellCounter_Marker_File>",
    )


def via_regions():
    shapes = [
        lambda x, y: {"name": "point", "cx": x, "cy": y},
        lambda x, y: {"name": "rect", "x": x - 9, "y": y - 9, "width": 18, "height": 18},
        lambda x, y: {"name": "polygon", "all_points_x": [x - 9, x + 9], "all_points_y": [y, y]},
        lambda x, y: {"name": "ellipse", "cx": x, "cy": y, "rx": 9, "ry": 5},
    ]
    return [
        {"shape_attributes": shape(x, y), "region_attributes": {"seen": "Ann", "Species": kind}}
        for shape, (kind, x, y) in zip(shapes, THINGS, strict=True)
    ]


def via():
    photos = {"a.jpg": via_regions(), "empty.jpg": {}}
    data = {f"{name}123": {"filename": name, "regions": found} for name, found in photos.items()}
    return write("set/via.json", {"_via_settings": {}, "_via_img_metadata": data})


def via_table():
    rows = [["a.jpg", *map(json.dumps, region.values())] for region in via_regions()]
    with Path(write("set/via.csv", "")).open("w", newline="") as file:
        header = ["#filename", "region_shape_attributes", "region_attributes"]
        csv.writer(file).writerows([header, *rows, ["empty.jpg", "{}", "{}"]])
    return "set/via.csv"


def table(header, row, empty):
    return write("set/marks.csv", "\n".join([header, *each(row.format), empty]))


WITH_EMPTY = {
    "COCO": coco,
    "YOLO": yolo,
    "YOLO outlines": lambda: yolo("{0} 0 {0} {1} {0} 1"),
    "YOLO poses": lambda: yolo("{0} {1} 0.05 0.1 0 0 0 0", "kpt_shape: [2, 2]"),
    "YOLO poses unannounced": lambda: yolo("{0} {1} 0.05 0.1 {0} {1} 2 0 0 0"),
    "YOLO outlines with confidence": lambda: yolo("{0} 0 {0} {1} {0} 1 0.9"),
    "YOLO tracks": lambda: yolo("{0} {1} 0.05 0.1 0.9 3"),
    "Pascal VOC": voc,
    "CVAT": cvat,
    "Label Studio": label_studio,
    "labelme": labelme,
    "CSV boxes": lambda: table(
        "image_path,xmin,xmax,ymin,ymax,label", "a.jpg,{1},{1},{2},{2},{0}", "empty.jpg,0,0,0,0,pup"
    ),
    "CSV without a header": lambda: table("", "a.jpg,{1},{2},{1},{2},{0}", "empty.jpg,,,,,"),
    "CSV points": lambda: table("Image;X;Y;Species", "C:\\a.jpg;{1},125;{2};{0}", "empty.jpg"),
    "CSV outlines": lambda: table(
        "image_path,label,geometry", "a.jpg,{0},POINT ({1} {2})", "empty.jpg,,"
    ),
}
WITHOUT = {
    "Label Studio MIN": label_studio_min,
    "VIA": via,
    "CSV of VIA": via_table,
    "CSV of makesense": lambda: table(
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name", "{0},{1},{2},0,0,a.jpg", ""
    ),
    "CSV of makesense's points": lambda: table("", "{0},{1},{2},a.jpg,400,200", ""),
    "CSV of makesense's old boxes": lambda: table("", "{0},{1},{2},0,0,a.jpg,400,200", ""),
    "DotDotGoose": dotdotgoose,
    "Cell Counter": cell_counter,
}


@pytest.mark.parametrize("name", WITH_EMPTY | WITHOUT)
@pytest.mark.parametrize("by_folder", [False, True])
def test_each_format_gives_the_same_table(name, by_folder):
    source = (WITH_EMPTY | WITHOUT)[name]()
    result = convert("set" if by_folder else source, "out", tile=200)
    assert name.startswith(result.benchmark)
    assert "unseen.jpg" in result.notes[0]
    empty = {"empty.jpg": [0, 0]} if name in WITH_EMPTY else {}
    for kind, expected in COUNTS.items():
        assert counts(kind) == {"a.jpg": expected, **empty}
    marked = read_labels([Path("out/train.csv")])[0].of_class("kühe").marked()
    assert [point[:2] for point in marked.points] == [pytest.approx((350, 100), abs=0.2)]


def test_sizes_are_kept_and_guesses_have_no_points():
    convert(coco(), "out", tile=100, stride=50)
    first, empty = read_labels([Path("out/train.csv")])
    assert sorted(first.marked().points) == [(x, y, 20) for _, x, y in THINGS]
    assert (empty.classes, empty.marked().points) == (("pup", "kühe"), ())
    convert(coco(), "out", noise=0.1, overwrite=True)
    first, _ = read_labels([Path("out/train.csv")])
    assert (first.classes, first.marked().points) == (("pup", "kühe"), ())


def test_a_crowd_takes_its_tiles_from_its_own_class_alone():
    convert(coco([{"category_id": 7, "bbox": [0, 0, 200, 90], "iscrowd": 1}]), "out", tile=200)
    assert (counts("pup")["a.jpg"], counts("kühe")["a.jpg"]) == ([1], [0, 1])


def test_an_ignored_region_takes_its_tiles_from_all():
    rows = "a.jpg,{1},{2},{1},{2},{0}"
    convert(table("", rows, "a.jpg,300,0,320,20,DontCare"), "out", tile=200)
    assert (counts("pup")["a.jpg"], counts("kühe")["a.jpg"]) == ([2], [0])


def test_what_is_printed_is_what_the_table_holds():
    source = table("", "a.jpg,{1},{2},{1},{2},{0}\n" * 2, "a.jpg,300,0,320,20,DontCare")
    notes = " ".join(convert(source, "out", tile=200).notes)
    assert "pup 2, kühe 0" in notes and "left out: 4." in notes and "them 2 of the marks" in notes
    assert "pup 3, kühe 1" in " ".join(convert(source, "out", overwrite=True).notes)
    (labelled,) = read_labels([Path("out/train.csv")])
    assert labelled.total().count == 4
    assert sum(each.area for each in labelled.total().regions) == WIDTH * HEIGHT - 21 * 21


@pytest.mark.parametrize(("attributes", "expected"), [({}, [3, 1]), ({"is_crowd": True}, [1])])
def test_a_mask_from_cvat_is_one_thing(attributes, expected):
    mask = {"segmentation": {"counts": []}, "iscrowd": 1, "attributes": attributes}
    convert(coco([{"category_id": 7, "bbox": [1, 1, 9, 9], **mask}]), "out", tile=200)
    assert counts("pup")["a.jpg"] == expected


def test_keypoints_that_could_be_outlines_are_asked_about():
    write("set/labels/a.txt", "0 0.8 0.2 0.04 0.06 0.8 0.18 0.81 0.22\n")
    with pytest.raises(InputError, match=r"a\.txt: its lines could be outlines.*kpt_shape"):
        convert("set", "out")


def dots_on(*names):
    dot = {"value": {"x": 1, "y": 1, "keypointlabels": ["pup"]}}
    tasks = [{"data": {"image": name}, "annotations": [{"result": [dot]}]} for name in names]
    return write("survey/export.json", tasks)


@pytest.mark.parametrize("other", ["north/2.jpg", "south/2.jpg"])
@pytest.mark.parametrize("one_file", [True, False])
def test_marks_never_move_to_a_namesake(other, one_file):
    for name in ("south/1.jpg", other):
        photo(f"survey/photos/{name}")
    if one_file:
        dots_on(*(f"/data/local-files/?d={name}" for name in ("north/1.jpg", other)))
    else:
        write("survey/classes.txt", "pup")
        for name in ("north/1.jpg", other):
            write(f"survey/labels/{name[:-4]}.txt", "0 0.1 0.1 0.1 0.1")
    assert "not found" in convert("survey", "out", tile=400).notes[0]
    assert counts("pup") == {"2.jpg": [1]}


def test_uploads_are_found_under_their_own_names_and_lost_marks_never_become_zeros():
    for name in ("north gate (2).jpg", "hall.jpg", "yard.jpg"):
        photo(f"survey/{name}")
    uploads = ["/data/upload/1/0a1b2c3d-north_gate_2.jpg", "/data/upload/hall_x7Kq2Zb.jpg"]
    found = {"north gate (2).jpg": [1], "hall.jpg": [1]}
    convert(dots_on(*uploads), "out", tile=400, unmarked_empty=True)
    assert counts("pup") == found | {"yard.jpg": [0]}
    source = dots_on(*uploads, "/data/upload/yard_evening.jpg")
    result = convert(source, "out", tile=400, unmarked_empty=True, overwrite=True)
    assert counts("pup") == found and "may be theirs: yard.jpg" in result.notes[1]


def test_coco_from_cvat_lists_photos_that_nobody_saw():
    convert(coco([{"category_id": 7, "bbox": [1, 1, 2, 2], "attributes": {}}]), "out")
    assert list(counts("pup")) == ["a.jpg"]


@pytest.mark.parametrize(("tool", "expected"), [(dotdotgoose, [1, 2]), (labelme, [2, 1])])
def test_marks_turn_with_the_photo_if_the_tool_ignores_exif(tool, expected):
    photo("set/images/a.jpg", orientation=3)
    convert(tool(), "out", tile=200)
    assert counts("pup")["a.jpg"] == expected


@pytest.mark.parametrize(
    ("size", "orientation", "tile"), [((200, 100), 1, 100), ((400, 200), 6, 200)]
)
def test_a_stated_size_reveals_a_reduced_or_turned_photo(size, orientation, tile):
    photo("set/images/a.jpg", size, orientation)
    convert(coco(), "out", tile=tile)
    assert counts("pup")["a.jpg"] == [2, 1]


def test_splits_are_kept_and_photos_of_one_name_told_apart():
    for split, number in {"train": 1, "valid": 2}.items():
        photo(f"yolo/images/{split}/1.jpg")
        write(
            f"yolo/labels/{split}/1.txt", "".join(f"0 0.1 0.{n} 0.1 0.1\n" for n in range(number))
        )
    convert("yolo", "out")
    assert (counts("0"), counts("0", "val")) == ({"1.jpg": [1, 0]}, {"1.jpg": [2]})
    assert "images/valid/1.jpg" in Path("out/val.csv").read_text()


def test_a_class_is_never_a_formula():
    convert(table("image,x,y,class", "a.jpg,{1},{2},+{0}", ""), "out", tile=200)
    with Path("out/train.csv").open(encoding="utf-8-sig") as file:
        assert {row["class"][0] for row in csv.DictReader(file)} == {"'"}
    assert counts("+pup") == {"a.jpg": [2, 1]}


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda: write("set/annotations/more.json", '{"images": ['), {}, r"more\.json: damaged"),
        (lambda: coco([{"category_id": 7, "bbox": [1, 1, 2, 2]}], "set/b.json"), {}, "both mark"),
        (lambda: coco([{"bbox": [1, 1, 2, 2]}]), {}, "lacks 'category_id'"),
        (lambda: coco([{"category_id": 7, "bbox": [5e5, 4e6, 2, 2]}] * 9), {}, "lie outside"),
        (lambda: photo("set/images/a.jpg", (300, 300)), {}, "a picture of 400 x 200"),
        (lambda: Path("set/images").rename("far away"), {}, "with --photos"),
        (lambda: photo("set/copies/a.jpg"), {}, "could be"),
        (voc, {}, "holds .*Pascal VOC.*give the file or folder of one"),
        (lambda: None, {"classes": ["gull"]}, "the classes are kühe, pup"),
    ],
)
def test_what_is_unclear_is_refused_and_nothing_written(spoil, options, message):
    coco()
    spoil()
    with pytest.raises(InputError, match=message):
        convert("set", "out", **options)
    assert not Path("out").exists()


@given(
    st.lists(st.tuples(st.floats(-9, 409), st.floats(-9, 209)), min_size=1), st.integers(16, 500)
)
def test_every_mark_counts_once(points, tile):
    placed = Placed(Path("a.jpg"), (WIDTH, HEIGHT), [Mark.around("x", xy) for xy in points], None)
    labelled = tabulate(placed, Classes([placed], [], False), Tiling(tile, tile), False)
    assert sum(label.low for label in labelled.labels) == len(points)
