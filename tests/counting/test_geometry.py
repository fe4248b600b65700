import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roughcount.core.count_map import CountMap
from roughcount.core.labels import Label, LabelledPhoto, Region
from roughcount.counting.prediction import Prediction
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.slicer import Slicer, Stitcher
from roughcount.counting.tiles import predict_view

sides = st.integers(1, 30)


def random_map(rows, columns):
    cells = np.random.default_rng(rows * columns).random((rows, columns), np.float32)
    return CountMap(cells, (1000, 700))


def test_a_region_takes_partial_cells_by_area():
    count_map = CountMap(np.array([[4, 8], [0, 12]], np.float32), (200, 100))
    regions = [(0, 0, 100, 50), (50, 0, 100, 25), (150, 25, 50, 75), (0, 0, 200, 100)]
    assert count_map.region_counts(regions).tolist() == [4, 3, 8, 24]
    assert np.sum(count_map) == np.asarray(count_map).sum() == count_map.sum() == 24


@given(sides, sides, sides, sides)
def test_resampling_keeps_the_sum(rows, columns, new_rows, new_columns):
    count_map = random_map(rows, columns)
    resampled = count_map.resampled(new_rows, new_columns)
    assert resampled.shape == (new_rows, new_columns)
    assert resampled.sum() == pytest.approx(count_map.sum(), rel=1e-5)


@given(sides, sides, st.floats(0, 1000), st.floats(0, 700))
def test_four_quarters_add_up(rows, columns, x, y):
    count_map = random_map(rows, columns)
    right, below = 1000 - x, 700 - y
    quarters = [(0, 0, x, y), (x, 0, right, y), (0, y, x, below), (x, y, right, below)]
    assert count_map.region_counts(quarters).sum() == pytest.approx(count_map.sum())


@given(st.integers(1, 10**6), st.integers(1, 20_000), st.sampled_from([16, 336]))
def test_any_photo_gets_a_bounded_view_in_whole_steps(width, height, multiple):
    preprocessing = Preprocessing(min_pixels=500_000, max_pixels=1_500_000, multiple=multiple)
    view = preprocessing.input_size((width, height))
    assert min(view) > 0
    assert view[0] % multiple == view[1] % multiple == 0
    assert view[0] * view[1] <= 2 * preprocessing.max_pixels
    assert sorted(preprocessing.input_size((height, width))) == sorted(view)


@given(sides, sides, st.integers(1, 12), st.integers(0, 3), sides, sides)
def test_windows_join_into_the_whole_on_any_grid(rows, columns, core, margin, down, across):
    whole = Prediction(random_map(rows, columns), np.zeros(1))
    stitcher = Stitcher.empty(whole, whole.map.size, (down, across))
    for window in Slicer((rows, columns), core + 2 * margin, margin):
        assert max(window.steps) <= core + 2 * margin
        left, top, right, bottom = map(round, window.box((columns, rows)))
        part = CountMap(whole.map.cells[top:bottom, left:right], (50, 50))
        stitcher.add(window, Prediction(part, whole.features))
    expected = whole.map.resampled(down, across).cells
    np.testing.assert_allclose(stitcher.prediction().map.cells, expected, rtol=1e-4, atol=1e-6)


def test_a_map_of_several_classes_is_their_sum_and_keeps_them_apart():
    layers = np.array([[[1, 0]], [[2, 4]]], np.float32)
    count_map = CountMap(layers, (20, 10), ("pup", "cow")).resampled(2, 2).weighted([[1, 0.5]])
    assert count_map.cells.tolist() == [[1.5, 1], [1.5, 1]]
    assert [count_map.of_class(name).sum() for name in count_map.classes] == [1, 4]


def test_a_saturated_tile_is_split_and_never_clipped():
    answers = iter([999, 7, 400, 500, 999, 100, 200, 300, 450, 600])

    def network(tile):
        return Prediction.of(tile, np.array([[next(answers)]], np.float32), np.zeros(1, np.float32))

    preprocessing = Preprocessing(
        min_pixels=1, max_pixels=1, multiple=8, tiled=True, tile_capacity=900
    )
    cells = predict_view(network, preprocessing, np.zeros((8, 16, 3), np.uint8)).map.cells
    assert cells[0] == pytest.approx([400 + 500 + (100 + 200 + 300 + 450) + 600, 7])


@pytest.mark.parametrize(
    ("labels", "total"),
    [
        ([Label(100, 100), Label(110, 110), Label(3000, 3000)], 110),
        ([Label(100, 100), Label(90, 90, exact=True)], 90),
        ([Label(300, 400)], 350),
        ([Label(5, 5, Region(0, 0, 50, 50)), Label(40, 40)], 40),
        ([Label(n, n, Region(x, 0, 50, 50)) for n, x in ((1, 0), (20, 25), (300, 50))], 301),
    ],
)
def test_a_total_counts_nobody_twice(tmp_path, labels, total):
    assert LabelledPhoto(tmp_path, (100, 50), tuple(labels)).total().count == total
