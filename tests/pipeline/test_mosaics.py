import json

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.warp import transform, transform_geom
from shapely.geometry import mapping
from support.commands import run
from support.ink import SQUARE, save_squares, write_ink_model
from support.rasters import CRS, NORTH, WEST, write_tiff

import roughcount
from roughcount.analysis.zoning import _cell_shares
from roughcount.counting import view
from roughcount.errors import InputError
from roughcount.inputs.photos.georeference import ground_resolution

WIDTH, HEIGHT, METRES = 2560, 1920, 0.02
# Squares on a lattice, 20 across and 15 down. Some lie against the windows' edges.
CORNERS = np.mgrid[64:WIDTH:128, 64:HEIGHT:128].reshape(2, -1).T
PIXELS = np.full((HEIGHT, WIDTH), 255, np.uint8)
for x, y in CORNERS:
    PIXELS[y : y + SQUARE, x : x + SQUARE] = 0


@pytest.fixture(scope="module")
def mosaic(tmp_path_factory):
    return write_tiff(tmp_path_factory.mktemp("maps") / "beach.tif", PIXELS, tiled=True)


def on_map(left, top, right, bottom):
    """A box of the mosaic's pixels, in its own coordinates."""
    return shapely.box(
        WEST + METRES * left, NORTH - METRES * bottom, WEST + METRES * right, NORTH - METRES * top
    )


def features(crs="OGC:CRS84", **shapes):
    return {
        "type": "FeatureCollection",
        "features": [
            {
                "type": "Feature",
                "geometry": transform_geom(CRS, crs, mapping(shape)),
                "properties": {"Name": name, "exclude": name == "hut"},
            }
            for name, shape in shapes.items()
        ],
    }


@pytest.mark.parametrize("most_cells", [10**6, 1000])
def test_a_mosaic_counts_as_its_parts_do_with_a_mark_on_each(ink, mosaic, monkeypatch, most_cells):
    monkeypatch.setattr("roughcount.counting.mosaic._MOST_CELLS", most_cells)
    estimate = ink.count(mosaic)
    assert estimate.count == pytest.approx(300)
    assert estimate.low < 300 < estimate.high < 350
    assert estimate.map.cells.size <= most_cells
    assert estimate.map.region_counts([(0, 0, 1280, 1280)]) == pytest.approx([100])
    assert sorted(estimate.points.round().tolist()) == (CORNERS + SQUARE / 2).tolist()


@pytest.mark.parametrize("rows", [HEIGHT, 384])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_no_data_holds_nobody(ink, tmp_path, rows, dtype):
    pixels = np.maximum(PIXELS[:rows], 1).astype(dtype)
    pixels[:, :1300] = nodata = {np.uint8: 0, np.float32: -9999}[dtype]
    count = ink.count(write_tiff(tmp_path / "a.tif", pixels, nodata=nodata)).count
    assert count == pytest.approx(10 * rows / 128, rel=0.02)


def test_things_that_happen_to_have_the_no_data_value_still_count(ink, tmp_path):
    assert ink.count(write_tiff(tmp_path / "a.tif", PIXELS, nodata=0)).count == pytest.approx(300)


def test_a_tiff_too_large_to_open_is_counted_and_drawn(ink, tmp_path, monkeypatch):
    for module in (view, roughcount.inputs.photos):
        monkeypatch.setattr(module, "MAX_PIXELS", 10**6)
    Image.fromarray(PIXELS).save(tmp_path / "a.tif")
    estimate = ink.count(tmp_path / "a.tif")
    assert (estimate.count, estimate.plot().size) == (pytest.approx(300), (1600, 1200))


def test_the_ground_resolution_sets_the_scale(tmp_path):
    card = write_ink_model(tmp_path / "model") / "card.json"
    content = json.loads(card.read_text())
    content["preprocessing"]["metres_per_pixel"] = METRES
    card.write_text(json.dumps(content))
    counter, part = roughcount.load(card.parent), PIXELS[:512, :512]
    for pixels, metres in [(part[::2, ::2], 0.04), (part.repeat(3, 0).repeat(3, 1), METRES / 3)]:
        path = write_tiff(tmp_path / "a.tif", pixels, metres)
        assert counter.count(path).count == pytest.approx(16, rel=0.05)
    with pytest.raises(InputError, match="500 times as coarse"):
        counter.count(write_tiff(tmp_path / "a.tif", part, 10))


@pytest.mark.parametrize(
    ("crs", "grid", "metres"),
    [
        ("EPSG:3857", Affine(0.1, 0, 0, 0, -0.1, 8_399_738), 0.05),
        ("EPSG:2227", Affine(1, 0, 6e6, 0, -1, 2e6), 0.3048),
        ("EPSG:4326", Affine(2e-6, 0, 10, 0, -1e-6, 60), 0.1115),
    ],
)
def test_resolution_is_in_metres_on_the_ground(tmp_path, crs, grid, metres):
    path = write_tiff(tmp_path / "a.tif", PIXELS[:8, :8], crs=crs, transform=grid)
    assert ground_resolution(path) == pytest.approx(metres, rel=0.005)


@pytest.mark.parametrize("crs", ["OGC:CRS84", "EPSG:3857", CRS])
def test_geojson_zones_take_their_area_from_the_map(ink, mosaic, crs):
    ring = on_map(0, 0, 1280, 1280).difference(on_map(256, 256, 512, 512))
    zones = features(crs, ring=ring, edge=on_map(2432, 0, 9000, 640), hut=on_map(0, 0, 128, 128))
    if crs == "EPSG:3857":
        zones["crs"] = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    estimate = ink.count(mosaic, zones=zones)
    assert (estimate.count, len(estimate.points)) == (pytest.approx(299), 299)
    assert {name: round(each.count) for name, each in estimate.zones.items()} == {
        "ring": 95,
        "edge": 5,
    }
    for zone in estimate.zones.values():
        assert zone.per_m2 == pytest.approx(1 / (128 * METRES) ** 2, rel=0.002)
    assert estimate.plot().size == (1600, 1200)


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        (features(far=on_map(9000, 0, 9900, 900)), "none of the zones lies on it"),
        (features(dot=shapely.Point(WEST, NORTH)), "feature 1 .*a Point"),
        (features(a=on_map(0, 0, 9, 9)) | {"crs": {"properties": {"name": "x"}}}, "not a known"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 1]]]}, "Self-inter"),
        ({"type": "Polygon", "coordinates": [[[37, -122], [37, -121], [36, -121]]]}, "coordinates"),
    ],
)
def test_unusable_geojson_says_why(ink, mosaic, zones, message):
    with pytest.raises(InputError, match=message):
        ink.count(mosaic, zones=zones)


@given(st.lists(st.tuples(st.floats(-2, 9), st.floats(-2, 7)), min_size=3, max_size=6))
def test_a_zones_shares_add_up_to_its_area(points):
    outline = shapely.MultiPoint(np.round(points, 3)).convex_hull
    inside = outline.intersection(shapely.box(0, 0, 7, 5)).area
    assert _cell_shares(outline, (5, 7))[1].sum() == pytest.approx(inside, abs=1e-6)


def test_a_sparse_zones_density_is_not_rounded_away(ink, tmp_path):
    zones = features(all=on_map(0, 0, 64_000, 64_000))
    record = ink.count(
        write_tiff(tmp_path / "a.tif", PIXELS[:128, :128], 10), zones=zones
    ).to_dict()
    assert record["zones"]["all"]["per_m2"] == pytest.approx(1 / 1280**2, rel=0.01)


def test_the_command_writes_what_a_gis_opens(ink_model, mosaic, tmp_path):
    (zones := tmp_path / "z.geojson").write_text(json.dumps(features(a=on_map(0, 0, 640, 640))))
    photo = save_squares(tmp_path / "photo.png", 3)
    options = ["--model", ink_model, "--maps", tmp_path / "maps", "--format=jsonl"]
    result = run("count", mosaic, photo, "--zones", zones, *options)
    record, failed = map(json.loads, result.stdout.splitlines())
    assert record["zones"]["a"]["count"] == pytest.approx(25)
    assert "need a georeferenced TIFF" in failed["error"]
    with rasterio.open(record["density"]) as density, rasterio.open(mosaic) as source:
        assert density.read().sum() == pytest.approx(record["count"])
        assert (density.crs, density.bounds) == (source.crs, pytest.approx(source.bounds))
    marks = json.loads((tmp_path / record["marks"]).read_text())["features"]
    places = np.array([each["geometry"]["coordinates"] for each in marks])
    east, north = transform("OGC:CRS84", CRS, *places.T)
    pixels = np.column_stack([np.subtract(east, WEST), np.subtract(NORTH, north)]) / METRES
    assert sorted(pixels.round().tolist()) == (CORNERS + SQUARE / 2).tolist()
    assert "no input is one" in run("count", photo, *options).stderr
