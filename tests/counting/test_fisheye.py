import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

import roughcount
from roughcount.counting.fisheye import Circle, image_circle, with_panorama
from roughcount.counting.prediction import Prediction
from roughcount.inputs.drawn_scene import draw_scene


def disc(size, x, y, radius, picture=None):
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse((x - radius, y - radius, x + radius, y + radius), 255)
    picture = picture.resize(size) if picture else Image.new("RGB", size, (120, 110, 90))
    return Image.composite(picture, Image.new("RGB", size, (6, 6, 9)), mask)


def circle_of(image):
    return image_circle(np.array(image.resize((300, 300))), image.size)


def test_an_image_circle_is_found_though_the_frame_cuts_it_and_a_clock_is_beside_it():
    random = np.random.default_rng(0)
    for _ in range(20):
        size = int(random.integers(600, 1100)), 600
        x, y = np.divide(size, 2) + random.uniform(-15, 15, 2)
        radius = random.uniform(270, 310 if size[0] < 800 else 370)
        image = disc(size, x, y, radius)
        ImageDraw.Draw(image).text((4, 4), "2026-05-01 18:30", "white")
        assert np.multiply(circle_of(image), size[0]) == pytest.approx((x, y, radius), abs=9)


def test_a_framed_or_dark_photo_has_no_circle():
    framed, night = (Image.new("RGB", (800, 600)) for _ in range(2))
    framed.paste((120, 110, 90), (100, 60, 700, 540))
    assert [circle_of(x) for x in (framed, night, disc((800, 600), 400, 300, 90))] == [None] * 3


def test_each_place_is_counted_once_and_where_it_lies():
    def white_spots(image):
        count, _, _, centres = cv2.connectedComponentsWithStats(
            np.uint8(np.array(image)[..., 0] > 200)
        )
        cells = np.zeros(image.size[::-1], np.float32)
        cells[tuple(centres[1:count, ::-1].round().astype(int).T)] = 1
        return Prediction.of(np.array(image), cells, None)

    image, spots = disc((400, 300), 200, 150, 140), [(205, 35), (305, 155), (155, 225), (205, 155)]
    for x, y in spots:
        ImageDraw.Draw(image).ellipse((x - 2, y - 2, x + 2, y + 2), "white")
    cells = np.zeros((30, 40), np.float32)
    cells[15, 20] = 1
    plain = Prediction.of(np.array(image), cells, None)
    found = with_panorama(white_spots, plain, image, Circle(0.5, 0.375, 0.35)).map
    assert found.sum() == pytest.approx(4)
    assert found.region_counts([(x - 5, y - 5, 10, 10) for x, y in spots]) == pytest.approx([1] * 4)


@pytest.mark.parametrize("name", roughcount.available_models())
def test_people_under_a_ceiling_fisheye_are_counted_in_photos_and_frames(name):
    strip = np.hstack([draw_scene(50, seed).image for seed in (1, 2)])
    y, x = np.indices((1100, 1100), np.float32) - 549.5
    across = np.arctan2(x, -y) / np.float32(2 * np.pi) % 1 * strip.shape[1]
    image = cv2.remap(strip, across, (1 - np.hypot(x, y) / 550) / 0.8 * len(strip), cv2.INTER_CUBIC)
    counter = roughcount.load(name)
    assert counter.count(image).count == pytest.approx(100, rel=0.15)
    assert next(counter.stream([image])).count == pytest.approx(100, rel=0.15)


def test_a_fisheye_on_a_wall_is_counted_as_it_is():
    model, image = (
        roughcount.load("fast").model,
        disc((900, 900), 450, 450, 450, draw_scene(60).image),
    )
    assert model.count(image).count == model.with_preprocessing(dewarps=False).count(image).count
