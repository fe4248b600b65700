import numpy as np
import pytest
from PIL import Image

from roughcount.counting.zoom import zoom_in

SIDE = 4


def brightness(pixels):
    """A network without a sense of scale: its cells are the mean brightness, from 0 to 1."""
    rows, columns = (length // SIDE for length in pixels.shape[:2])
    cells = pixels.reshape(rows, SIDE, columns, SIDE * 3).mean(axis=(1, 3)) / 255
    return cells.astype(np.float32), None


def zoomed(photo, reduction):
    first, _ = brightness(np.array(photo.reduce(reduction)))
    return first, zoom_in(brightness, first, SIDE, photo, photo.size)


def speckle(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(60, 255, (height, width, 3), np.uint8))


def test_blocks_join_into_the_map_of_one_pass_over_the_whole_photo():
    photo = speckle(400, 272)
    np.testing.assert_array_equal(zoomed(photo, 4)[1], brightness(np.array(photo))[0])


def test_the_last_pass_is_at_the_photos_own_size():
    photo = speckle(432, 288)
    first, _ = brightness(np.array(photo.resize((240, 160))))
    cells = zoom_in(brightness, first, SIDE, photo, photo.size)
    assert cells.sum() == pytest.approx(brightness(np.array(photo))[0].sum(), rel=0.03)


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
    assert cells is first
