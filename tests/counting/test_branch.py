"""Which network counts which tile, shown with two that count brightness at rates of their own."""

import numpy as np
import pytest

from roughcount.counting.branch import STRIDE, TileZoomer, count_tiles
from roughcount.counting.glance import look_again
from roughcount.counting.prediction import Prediction

SIDE, CELLS = 28, 2


def brightness(pixels, stride, rate):
    """At a `rate` of 1, a tile counts its grey level."""
    rows, columns = (length // stride for length in pixels.shape[:2])
    cells = pixels.reshape(rows, stride, columns, stride * 3).mean(axis=(1, 3))
    sizes = np.full(cells.shape, stride / 2, np.float32)
    return Prediction.of(pixels, np.float32(rate / CELLS**2 * cells), None, sizes)


def branch(rate):
    return lambda pixels: brightness(pixels, STRIDE, rate)


class Encoder:
    side, cells_a_side = SIDE, CELLS

    def __init__(self, rate=1.0):
        self.rate, self.read = rate, []

    def only(self, pixels, chosen, earlier=None):
        self.read.append(chosen.tolist())
        return brightness(pixels, SIDE // CELLS, self.rate)


def picture(levels):
    return np.kron(np.uint8(levels), np.ones((SIDE, SIDE), np.uint8))[..., None].repeat(3, 2)


def by_tile(prediction):
    return prediction.map.resampled(*np.floor_divide(prediction.map.shape, CELLS)).cells


def test_a_branch_counts_the_chosen_tiles_on_the_encoders_grid():
    random = np.random.default_rng(0)
    for _ in range(20):
        levels = random.integers(50, 70, random.integers(1, 7, 2))
        chosen = random.random(levels.shape) < 0.2
        chosen.flat[random.integers(chosen.size)] = True
        found = count_tiles(branch(1), CELLS, picture(levels), chosen)
        assert found.map.shape == found.sizes.shape == (CELLS * len(levels), CELLS * len(levels.T))
        assert by_tile(found)[chosen] == pytest.approx(levels[chosen], abs=1.5)
        assert found.seen_sizes == pytest.approx(SIDE / CELLS / 2)


@pytest.mark.parametrize(
    ("second", "third", "count", "looks"),
    [(1.08, 9.0, 104, 0), (2.0, 1.8, 180, 1), (2.0, 2.5, 200, 1), (0.2, 1.4, 100, 1)],
)
def test_the_encoder_looks_again_only_to_settle_a_dispute(second, third, count, looks):
    pixels, encoder = picture([[100, 100]]), Encoder(third)
    found = look_again(encoder, branch(second), pixels, brightness(pixels, 14, 1))
    assert by_tile(found) == pytest.approx(np.full((1, 2), count), abs=0.1)
    assert len(encoder.read) == looks


def test_a_branch_that_is_a_little_low_in_every_tile_agrees_in_none():
    pixels, encoder = picture(np.full((3, 3), 25)), Encoder(1.1)
    found = look_again(encoder, branch(0.75), pixels, brightness(pixels, 14, 1))
    assert by_tile(found) == pytest.approx(np.full((3, 3), 25))


def test_a_branch_cannot_put_people_where_the_glance_saw_hardly_any():
    pixels, encoder = picture([[2, 2]]), Encoder()
    glance = brightness(pixels, 14, 1)
    assert look_again(encoder, branch(50), pixels, glance) is glance
    assert look_again(Encoder(2), None, pixels, glance).map.sum() == pytest.approx(6)


def zoom(zoomer, levels, known):
    chosen = np.ones(np.shape(levels), bool)
    return by_tile(
        zoomer(picture(levels), chosen, np.broadcast_to(np.float32(known), chosen.shape))
    )


@pytest.mark.parametrize(("rate", "count", "looks"), [(0.95, 95, 1), (0.8, 100, 2), (1.2, 100, 2)])
def test_in_a_zoom_the_branch_takes_over_only_if_it_has_agreed(rate, count, looks):
    zoomer = TileZoomer(encoder := Encoder(), branch(rate))
    crowd = np.full((2, 3), 100)
    assert zoom(zoomer, crowd, 80) == pytest.approx(crowd)
    assert zoom(zoomer, crowd, 80) == pytest.approx(np.full((2, 3), count), abs=0.1)
    assert len(encoder.read) == looks


def test_a_trusted_branch_leaves_odd_tiles_and_sparse_blocks_to_the_encoder():
    zoomer = TileZoomer(encoder := Encoder(), branch(1))
    zoom(zoomer, np.full((2, 3), 100), 80)
    zoom(zoomer, [[100, 100, 100]], [[10, 80, 150]])
    zoom(zoomer, [[2, 2]], 2)
    assert encoder.read[1:] == [[[True, False, True]], [[True, True]]]
