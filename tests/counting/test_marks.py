import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from roughcount.core.count_map import CountMap
from roughcount.core.marks import distinct, find_marks

CELL = 10


def count_map(cells):
    return CountMap(np.float32(cells), (CELL * cells.shape[1], CELL * cells.shape[0]))


def blobs(*people):
    """Each is x, y and blur, in cells."""
    rows, columns = np.indices((40, 60)) + 0.5
    shapes = [np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 2 / s**2) for x, y, s in people]
    return sum(each / each.sum() for each in shapes)


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.floats(0, 4, width=32),
    )
)
def test_there_is_a_mark_inside_the_picture_for_each_person(cells):
    seen = count_map(cells)
    points = find_marks(seen)
    assert points.shape == (round(seen.sum()), 2)
    assert ((points >= 0) & (points <= seen.size)).all()
    assert distinct(seen, points).shape == (len(points),)


def test_near_and_far_heads_get_one_mark_each_even_side_by_side():
    people = [(5.2, 5.7, 0.4), (7.4, 5.5, 0.4), (20, 20, 1.2), (45, 22, 3)]
    seen = count_map(blobs(*people))
    points = find_marks(seen)
    assert points[np.argsort(points[:, 0])] == pytest.approx(CELL * np.array(people)[:, :2], abs=6)
    assert distinct(seen, points).all()


def test_a_faint_haze_does_not_draw_marks_away_from_faint_heads():
    points = find_marks(count_map(0.6 * blobs((10, 10, 0.5), (50, 30, 0.5)) + 0.8 / 2400))
    assert sorted(points.tolist()) == pytest.approx(np.array([(100, 100), (500, 300)]), abs=5)


def test_marks_in_a_crush_are_not_distinct():
    cells = blobs((50, 30, 0.5))
    cells[:10, :10] += 1.2
    seen = count_map(cells)
    points = find_marks(seen)
    assert points[distinct(seen, points)] == pytest.approx(np.array([(500, 300)]), abs=5)


def test_no_mark_stands_in_the_gap_between_two_faint_heads():
    cells = 0.45 * blobs((20.5, 20.5, 0.4), (24.5, 20.5, 0.4))
    [(x, _)] = find_marks(count_map(cells))
    assert min(abs(x - 205), abs(x - 245)) < 5
