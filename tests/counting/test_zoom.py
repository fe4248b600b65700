import numpy as np
import pytest
from PIL import Image

from roughcount.counting.prediction import Prediction
from roughcount.counting.zoom import zoom_in

SIDE = 4


def brightness(pixels):
    """A network without a sense of scale: its cells are the mean brightness, from 0 to 1."""
    rows, columns = (length // SIDE for length in pixels.shape[:2])
    cells = pixels.reshape(rows, SIDE, columns, SIDE * 3).mean(axis=(1, 3)) / 255
    return Prediction.of(pixels, cells.astype(np.float32), None)


def zoomed(photo, reduction, network=brightness, multiple=SIDE):
    first = network(np.array(photo.reduce(reduction)))
    return first.map.cells, zoom_in(
        network, first.over(photo.size), photo, SIDE, multiple
    ).map.cells


def speckle(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(60, 255, (height, width, 3), np.uint8))


def test_blocks_join_into_the_map_of_one_pass_over_the_whole_photo():
    photo = speckle(400, 272)
    np.testing.assert_array_equal(zoomed(photo, 4)[1], brightness(np.array(photo)).map.cells)


def test_the_last_pass_is_at_the_photos_own_size():
    photo = speckle(432, 288)
    first = brightness(np.array(photo.resize((240, 160))))
    cells = zoom_in(brightness, first.over(photo.size), photo, SIDE, SIDE).map.cells
    assert cells.sum() == pytest.approx(brightness(np.array(photo)).map.cells.sum(), rel=0.03)


def test_a_block_that_is_not_crowded_keeps_its_first_count():
    photo = speckle(640, 160)
    photo.paste(speckle(360, 160).point(lambda level: level // 8), (280, 0))
    first, cells = zoomed(photo, 2)
    assert cells[:, 80:].sum() == pytest.approx(first[:, 40:].sum())
    assert cells[:, :80].sum() == pytest.approx(4 * first[:, :40].sum(), rel=0.02)


@pytest.mark.parametrize(
    ("photo", "reduction"),
    [(speckle(50, 34).resize((400, 272)), 2), (speckle(400, 272), 1)],
    ids=["enlarged", "not reduced"],
)
def test_a_photo_without_finer_detail_gets_one_pass(photo, reduction):
    first, cells = zoomed(photo, reduction)
    assert np.array_equal(cells, first)


def with_heads_of(size):
    def network(pixels):
        cells = brightness(pixels).map.cells
        return Prediction.of(pixels, cells, None, np.full_like(cells, size))

    return network


@pytest.mark.parametrize(("size", "times"), [(5, 4), (30, 1)])
def test_where_a_network_tells_sizes_small_heads_are_looked_at_again_however_few(size, times):
    photo = speckle(400, 272).point(lambda level: level // 16)
    first, cells = zoomed(photo, 2, with_heads_of(size))
    assert cells.sum() == pytest.approx(times * first.sum(), rel=0.05)


def test_people_too_small_for_the_first_pass_are_found():
    def specks(pixels):
        cells = brightness((pixels == 255) * 255.0).map.cells * SIDE**2
        return Prediction.of(pixels, cells, None, np.full_like(cells, 30))

    photo = speckle(400, 272)
    for x in range(20, 400, 50):
        photo.putpixel((x, x // 2), (255, 255, 255))
    first, cells = zoomed(photo, 2, specks)
    assert (first.sum(), cells.sum()) == pytest.approx((0, 8))


def test_a_network_with_large_steps_is_given_only_sides_that_it_takes():
    def network(pixels):
        assert not any(length % 80 for length in pixels.shape[:2])
        return brightness(pixels)

    first, cells = zoomed(speckle(640, 480), 2, network, multiple=80)
    assert 3 * first.sum() < cells.sum() < 5 * first.sum()
