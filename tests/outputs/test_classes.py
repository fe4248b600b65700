import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from PIL import ImageColor
from rasterio.crs import CRS
from support.ink import SIZE
from support.inks import red_and_blue, write_inks_model

import roughcount
from roughcount.core.drawing import CLASS_COLOURS
from roughcount.core.georeference import Georeference
from roughcount.outputs.maps import write_density, write_marks
from roughcount.outputs.rows import Columns, Csv, Table
from roughcount.pipeline.packing import packed, unpacked
from roughcount.pipeline.settings import load_zones

ZONES = {
    "size": SIZE,
    "zones": {
        "red": {"points": [[0, 0], [160, 0], [160, 192], [0, 192]], "area_m2": 2},
        "out": {"points": [[280, 0], [320, 0], [320, 192], [280, 192]], "exclude": True},
    },
}


@pytest.fixture(scope="module")
def inks(tmp_path_factory):
    return roughcount.load(write_inks_model(tmp_path_factory.mktemp("models") / "inks"))


@pytest.fixture(scope="module")
def estimate(inks):
    return replace(inks.count(red_and_blue(9, 10), zones=ZONES), path="a.png")


def test_a_record_has_each_class_in_the_picture_and_in_each_zone(estimate):
    record = estimate.to_dict(points=True)
    red, blue = record["classes"].values()
    assert (record["count"], red["count"], blue["count"]) == (13, 9, 4)
    assert (len(red["points"]), len(blue["points"]), len(record["points"])) == (9, 4, 13)
    assert blue["high"] == pytest.approx(9 * np.exp(0.3) - 5, abs=0.001)
    zone = record["zones"]["red"]["classes"]
    assert (zone["red"]["count"], zone["red"]["per_m2"], zone["=blue"]["count"]) == (9, 4.5, 0)
    assert estimate.classes["red"].zones["red"].count == 9


def test_rows_keep_a_class_apart_from_a_zone_of_its_name(estimate):
    rows = Csv(Columns(zones=[load_zones(ZONES)], classes=estimate.map.classes).columns())
    [row] = csv.DictReader([rows.header(), rows.row(estimate.to_dict())])
    names = ("classes.=blue.count", "red.count", "red.classes.=blue.count")
    assert [row[each] for each in names] == ["4.0", "9.0", "0.0"]
    lines = [each.split() for each in Table(False).row(estimate.to_dict()).splitlines()]
    assert [(each[0], each[-1]) for each in lines[1:3]] == [("9", "red"), ("4", "=blue")]


def test_each_class_is_marked_in_its_colour(estimate):
    layer = estimate.layer(size := (SIZE[0] * 4, SIZE[1] * 4))
    for colour, each in zip(CLASS_COLOURS, estimate.classes.values(), strict=False):
        clear = [x for x in each.points * 4 if 100 < x[1] < size[1] - 100]
        assert {layer.getpixel(tuple(x))[:3] for x in clear} == {ImageColor.getrgb(colour)}


def test_maps_have_a_band_and_a_property_for_each_class(estimate, tmp_path):
    place = Georeference(CRS.from_epsg(32610).to_wkt(), (0.1, 0, 5e5, 0, -0.1, 4e6), (0.1, 0.1))
    write_density(placed := replace(estimate, georeference=place), tmp_path / "map.tif")
    write_marks(placed, tmp_path / "marks.geojson")
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.descriptions[1:] == ("red", "=blue")
        assert file.read().sum(axis=(1, 2)).tolist() == [13, 9, 4]
    features = json.loads((tmp_path / "marks.geojson").read_text())["features"]
    assert [each["properties"]["class"] for each in features] == ["red"] * 9 + ["=blue"] * 4


def test_classes_survive_packing(inks):
    found = inks.count(red_and_blue(3, 5))
    assert unpacked(packed(found)).to_dict(points=True) == found.to_dict(points=True)
