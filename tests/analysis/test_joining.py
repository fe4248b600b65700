import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter
from support.crowds import ground

from roughcount.analysis.totals import best_view
from roughcount.analysis.totals import homography as geometry
from roughcount.analysis.totals.overlaps import Layout, _layout, find_groups
from roughcount.analysis.totals.pans import Pan
from roughcount.analysis.totals.registration import find_features, register
from roughcount.progress import Progress

SCENE = ground((900, 300))
SIZE = (300, 200)


def window(x, y=50, scale=1.0):
    return SCENE.resize(SIZE, box=(x, y, x + 300 * scale, y + 200 * scale))


def registered(first, second):
    return register(find_features(first), find_features(second))


def placed(boxes):
    """A layout of pictures that show these (x, y, width, height) of one plane."""
    to_plane = [np.array([(w, 0, x), (0, h, y), (0, 0, 1.0)]) for x, y, w, h in boxes]
    between = [[np.linalg.inv(target) @ source for target in to_plane] for source in to_plane]
    return Layout(list(range(len(boxes))), np.array(between))


def counted_areas(layout, details):
    return [best_view.shares(layout, details, i, (60, 60)).mean() for i in range(len(details))]


def test_a_turned_zoomed_and_darker_picture_is_placed_to_the_pixel():
    matrix = np.vstack([cv2.getRotationMatrix2D((250, 100), 25, 1.6), (0, 0, 1)])
    matrix[0, 2] -= 120
    second = cv2.warpPerspective(np.array(SCENE), matrix, SIZE) // 3
    found = registered(window(0, 0), Image.fromarray(second))
    point = (240, 90, 1)
    assert (geometry.in_pixels(found, SIZE, SIZE) @ point) == pytest.approx(matrix @ point, abs=1)


def test_a_mirror_image_and_a_plain_picture_join_nothing():
    assert registered(window(0), window(0).transpose(Image.Transpose.FLIP_LEFT_RIGHT)) is None
    assert registered(window(0), Image.new("RGB", SIZE, "grey")) is None


@pytest.mark.parametrize(
    ("size", "first", "second"),
    [((300, 70), (0, 130), (0, 130)), ((80, 80), (60, 40), (100, 70))],
    ids=["caption", "flag"],
)
def test_one_shared_thing_does_not_join_two_crowds(size, first, second):
    pictures = window(0), window(500)
    for picture, corner in zip(pictures, (first, second), strict=True):
        picture.paste(ground(size, seed=9), corner)
    assert registered(*pictures) is None


def test_a_caption_does_not_hide_a_true_overlap():
    pictures = window(0), window(200)
    for picture in pictures:
        picture.paste(ground((300, 70), seed=9), (0, 130))
    assert registered(*pictures)[0, 2] == pytest.approx(-2 / 3, abs=0.01)


def test_bursts_are_joined_although_their_own_frames_are_likelier():
    pictures = [window(x + 3 * step).reduce(2) for x in (0, 170) for step in range(10)]
    assert len(find_groups([find_features(each) for each in pictures], {}, Progress())) == 1


@settings(max_examples=25)
@given(
    st.lists(st.tuples(*[st.integers(0, 6)] * 2, *[st.integers(3, 6)] * 2), min_size=1, max_size=5)
)
def test_every_place_is_counted_once(boxes):
    covered = np.zeros((12, 12), bool)
    for x, y, width, height in boxes:
        covered[y : y + height, x : x + width] = True
    areas = counted_areas(placed(boxes), [1 + index / 3 for index in range(len(boxes))])
    assert np.dot(areas, [w * h for *_, w, h in boxes]) == pytest.approx(covered.sum(), rel=0.01)


def test_a_full_turn_closes_without_a_match_between_its_ends():
    camera = np.array([(1, 0, 0.5), (0, 1, 0.5), (0, 0, 1)])  # It sees 53 degrees.
    step = camera @ cv2.Rodrigues(np.radians([0.0, -30, 0]))[0] @ np.linalg.inv(camera)
    layout = _layout(list(range(14)), {(index, index + 1): step for index in range(13)})
    areas = counted_areas(layout, [1] * 14)
    assert sum(areas) == pytest.approx(12 * areas[6], rel=0.01)


def test_the_closer_or_sharper_picture_gets_the_place():
    assert counted_areas(placed([(0, 0, 9, 9), (3, 3, 3, 3)]), [1, 1])[1] > 0.8
    sharp = window(0).convert("L")
    pair = sharp, sharp.filter(ImageFilter.BoxBlur((3, 0)))
    details = [best_view.detail(np.array(each), SIZE) for each in pair]
    assert counted_areas(placed([(0, 0, 1, 1)] * 2), details)[0] > 0.75


def test_only_frames_that_add_nothing_are_spared():
    layout = placed([(0, 0, 4, 4), (2, 0, 4, 4), (3, 0, 4, 4), (1, 1, 1, 1)])
    assert best_view.without_spares(layout, [1] * 4, [True] * 4) == [0, 2, 3]
    assert best_view.without_spares(layout, [1] * 4, [False] * 4) == [0, 1, 2, 3]


def keyframes(pictures):
    pan = Pan()
    for index, picture in enumerate(pictures):
        pan.add(index / 10, picture)
    return pan.keyframes()


def test_a_pan_keeps_the_frame_where_it_turns():
    xs = [*range(100, 200, 10), *range(200, 49, -10)]
    assert [xs[key.number] for key in keyframes(map(window, xs))] == [100, 200, 50]


def test_a_cut_under_a_caption_is_not_followed():
    pictures = [window(0 if index < 5 else 500) for index in range(10)]
    for picture in pictures:
        picture.paste(ground((300, 70), seed=9), (0, 130))
        ImageDraw.Draw(picture).text((10, 140), "LIVE FROM THE SQUARE", font_size=24)
    assert [key.number for key in keyframes(pictures) if key.from_previous is None] == [0, 5]


def test_people_who_shuffled_do_not_part_two_pictures():
    random, second = np.random.default_rng(0), window(100)
    for x, y in np.ndindex(10, 7):
        left, top = np.add((100 + 30 * x, 50 + 30 * y), random.integers(-5, 6, 2)).tolist()
        second.paste(SCENE.crop((left, top, left + 30, top + 30)), (30 * x, 30 * y))
    centre = geometry.project(registered(window(0), second), np.array([(2 / 3, 0.5)]))[0]
    assert centre[0] == pytest.approx((1 / 3, 0.5), abs=0.02)
