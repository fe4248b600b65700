import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.ink import squares

from roughcount.errors import InputError
from roughcount.inputs.map_zones import map_zones
from roughcount.inputs.zones import read_zones


def box(left, top, right, bottom, **more):
    return {"points": [[left, top], [right, top], [right, bottom], [left, bottom]], **more}


def content(zones, size=(320, 192)):
    return json.dumps({"size": size, "zones": zones}, ensure_ascii=False)


def apply(counter, picture, zones, size=(320, 192)):
    estimate = counter.count(picture, zones={"size": size, "zones": zones})
    return estimate, estimate.zones


def test_partial_cells_count_by_area_at_any_resolution(ink):
    zones = {
        "half a column": box(0, 0, 16, 384, area_m2=4),
        "triangle": {"points": [[0, 0], [64, 0], [0, 384]]},
        "past the edge": box(-50, -50, 32, 32),
    }
    _, counts = apply(ink, squares(24), zones, size=(640, 384))
    assert [each.count for each in counts.values()] == pytest.approx([6, 12, 1])
    assert [each.per_m2 for each in counts.values()] == [pytest.approx(1.5), None, None]
    assert all(each.low < each.count < each.high for each in counts.values())


@given(st.integers(5, 315), st.integers(5, 187))
def test_zones_that_tile_the_picture_sum_to_its_count(ink, x, y):
    corners = [[0, 0], [320, 0], [320, 192], [0, 192]]
    fan = {str(i): {"points": [corners[i - 1], corners[i], [x, y]]} for i in range(4)}
    picture = (
        np.random.default_rng(x).integers(0, 255, (6, 10), np.uint8).repeat(32, 0).repeat(32, 1)
    )
    estimate, counts = apply(ink, picture, fan)
    assert sum(each.count for each in counts.values()) == pytest.approx(estimate.count)


def test_an_exclusion_leaves_the_total_and_every_zone_once(ink):
    zones = {
        "hall": box(0, 0, 16, 192),
        "poster": box(0, 0, 32, 32, exclude=True),
        "screen": box(0, 16, 32, 48, exclude=True),
    }
    estimate, counts = apply(ink, squares(24), zones)
    assert estimate.count == estimate.map.sum() == pytest.approx(18)
    assert {name: each.count for name, each in counts.items()} == {"hall": pytest.approx(9)}


def test_another_shape_is_refused(ink):
    with pytest.raises(InputError, match=r"320 x 192.*192 x 320"):
        apply(ink, squares(3), {"all": box(0, 0, 9, 9)}, size=(192, 320))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_any_editor_reads_the_same(encoding, tmp_path):
    (file := tmp_path / "zones.json").write_text(content({"Süd": box(0, 0, 9, 9)}), encoding)
    assert list(read_zones(file).zones) == ["Süd"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[]", "the file"),
        ('{"zones": {}}', "size: it is missing; give the picture's width"),
        (content({"a": []}), 'a: give {"points"'),
        (content({"a": {"points": [[0], [1], [2]]}}), "points: give from 3"),
        (content([]), "zones: give up to"),
        ('{"size": [9, 9], "zones": {"a": {}, "a": {}}}', "'a' appears twice"),
        (content({"a": {"points": [[0, 0], [1, 1]]}}), "a > points"),
        (content({"a": {"points": [[0, 0], [9, 9], [9, 0], [0, 9]]}}), "crosses itself"),
        (content({"a": box(0, 0, 9, 9, area_m2=0)}), "area_m2"),
        (content({"a": box(0, 0, 9, 9, exclud=True)}), "exclud"),
        (content({"a": box(0, 0, float("nan"), 9)}), "a > points"),
        (content({"a": box(400, 0, 500, 9)}), "covers nothing"),
        (content({"a": box(0, 0, 0.5, 1)}), "in pixels"),
    ],
)
def test_a_bad_file_says_what_is_wrong(text, message, tmp_path):
    (file := tmp_path / "zones.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_zones(file)


@pytest.mark.parametrize(
    "lost", [{"geometry": None}, {}, {"geometry": {"type": "MultiPolygon", "coordinates": []}}]
)
def test_a_geojson_feature_without_a_geometry_is_skipped_with_a_note(lost):
    outline = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    deleted = {"type": "Feature", "properties": {"Name": "deleted"}, **lost}
    zones = map_zones({"features": [deleted, {"type": "Feature", "geometry": outline}]}, "z")
    assert list(zones.zones) == ["zone 2"]
    assert zones.notes == ("z: feature 1 (deleted) has no geometry, and is skipped.",)
    with pytest.raises(InputError, match="no feature has a geometry"):
        map_zones({"features": [deleted]}, "z")
