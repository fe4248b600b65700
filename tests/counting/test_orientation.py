import numpy as np
import pytest

from roughcount.counting.orientation import find_upright, turning_back
from roughcount.counting.prediction import Prediction


@pytest.mark.parametrize("turns", range(4))
def test_the_network_sees_the_picture_upright_and_its_map_lies_as_the_picture_does(turns):
    upright = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)

    def network(pixels):
        assert np.array_equal(pixels, upright)
        return Prediction.of(pixels, pixels[..., 0], None, pixels[..., 1])

    turned = np.rot90(upright, turns)
    prediction = turning_back(network, turns)(turned)
    cells, sizes = prediction.map.cells, prediction.sizes
    assert prediction.map.size == turned.shape[1::-1]
    assert np.array_equal(cells, turned[..., 0]) and np.array_equal(sizes, turned[..., 1])


WEIGHTS = [(0, 0), (1, 0), (0, -9), (1, -0.1)]


def counted(pixels):
    """Knows upright by a bright top left corner, and cannot tell left from right."""
    return Prediction.of(
        pixels, np.float32(pixels[..., 0]), np.array([-5 if pixels[0, 0, 0] else 5])
    )


@pytest.mark.parametrize(
    ("turns", "people", "passes"), [(0, 9, 0), (1, 9, 1), (3, 9, 2), (1, 1, 0)]
)
def test_a_picture_with_people_is_turned_until_it_looks_upright(turns, people, passes):
    upright, seen = np.zeros((2, 3, 3), np.uint8), []
    upright[0, 0] = people
    view = np.rot90(upright, turns)
    found, prediction = find_upright(
        lambda p: seen.append(p) or counted(p), WEIGHTS, view, counted(view)
    )
    assert len(seen) == passes
    assert np.array_equal(prediction.turned(found).map.cells, view[..., 0])


def test_a_way_that_looks_a_little_upright_gives_way_to_a_better_one():
    def network(pixels):
        looks = -2 if pixels[0, 0, 0] else -0.5 if pixels[-1, -1, 0] else 5
        return Prediction.of(pixels, np.float32(pixels[..., 0]), np.array([looks]))

    upright = np.zeros((2, 3, 3), np.uint8)
    upright[0, 0] = 9
    view = np.rot90(upright, 3)
    assert find_upright(network, WEIGHTS, view, network(view))[1].features == [-2]
