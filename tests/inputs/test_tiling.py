import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from roughcount.core.labels import Point
from roughcount.inputs.datasets.upright import upright_points
from roughcount.inputs.photos import open_photo
from roughcount.inputs.tiling import Tiling, label_points, sum_density

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=50)
sizes = st.tuples(st.integers(1, 100), st.integers(1, 100))
tiles = st.integers(8, 120)
coordinates = st.floats(-20, 120) | st.integers(0, 100)


@pytest.mark.parametrize(
    ("stride", "spans"), [(40, [(0, 40), (40, 40), (80, 10)]), (30, [(0, 40), (30, 40), (50, 40)])]
)
def test_the_last_tile_is_cut_or_moved_in(stride, spans):
    assert Tiling(40, stride).regions((90, 25)) == [(x, 0, width, 25) for x, width in spans]


@seeded
@given(sizes, tiles, st.sampled_from([1, 0.9, 0.5]))
def test_tiles_cover_the_photo_and_stay_inside_it(size, tile, step):
    tiling = Tiling(tile, int(tile * step))
    regions = tiling.regions(size)
    cover = np.zeros(size, int)
    for x, y, width, height in regions:
        assert cover[x : x + width, y : y + height].shape == (width, height)
        cover[x : x + width, y : y + height] += 1
    assert cover.min() >= 1
    assert step < 1 or cover.max() == 1
    assert len(set(regions)) == len(regions) == tiling.total(size)


@seeded
@given(sizes, tiles, st.lists(st.tuples(coordinates, coordinates)))
def test_a_partition_counts_each_point_once(size, tile, points):
    labels = label_points([Point(*xy) for xy in points], size, Tiling(tile, tile).regions(size))
    assert sum(label.low for label in labels) == len(points)
    assert all(label.region.holds(x, y) for label in labels for x, y, _ in label.points)


def test_points_outside_go_to_the_nearest_tile():
    points = [Point(-3, 5), Point(10, -1), Point(25, 5), Point(19.9, 99)]
    labels = label_points(points, (20, 20), Tiling(10, 10).regions((20, 20)))
    assert [label.low for label in labels] == [1, 2, 0, 1]


@seeded
@given(sizes, tiles, sizes)
def test_a_partition_keeps_the_mass_of_a_map_at_any_resolution(size, tile, shape):
    density = np.random.default_rng(0).random(shape)
    sums = sum_density(density, size, Tiling(tile, tile).regions(size))
    assert sum(sums) == pytest.approx(density.sum())


def test_a_cell_is_shared_between_the_tiles_that_it_spans():
    sums = sum_density(np.array([[6.0, 0.0]]), (30, 10), Tiling(10, 10).regions((30, 10)))
    assert sums == pytest.approx([4, 2, 0])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_points_turn_with_the_photo(orientation):
    stored = Image.new("L", (30, 20))
    stored.putpixel((4, 7), 255)
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    photo = open_photo(stored)
    [(x, y)] = upright_points(np.array([[4.5, 7.5]]), photo.size, orientation)
    assert photo.image.getpixel((int(x), int(y))) == (255, 255, 255)


def test_points_that_only_fit_the_upright_photo_stay():
    assert upright_points(np.array([[5.0, 28.0]]), (20, 30), 6).tolist() == [[5, 28]]
