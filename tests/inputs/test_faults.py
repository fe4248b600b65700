import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from support.ink import squares
from support.videos import write_video

from roughcount.inputs.drawn_scene import draw_scene
from roughcount.inputs.faults import FreezeTimer, Freezing, is_blackout, is_blank
from roughcount.inputs.video.decoding import Video, sampled

SIZE = (640, 480)
SCENE = draw_scene(40, size=SIZE).image
Y, X = np.mgrid[-1:1:480j, -1:1:640j]


def noise(level, seed=0, shape=(480, 640)):
    return np.random.default_rng(seed).normal(0, level, shape)


def picture(levels, *captions):
    image = Image.fromarray(np.clip(levels, 0, 255).astype(np.uint8)).convert("RGB")
    for place, text in captions:
        ImageDraw.Draw(image).text(place, text, "white", font_size=20, anchor="mm")
    image.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return Image.open(jpeg)


CLOCK = ((120, 20), "2026-05-01 18:30:00")
GREY = np.array(SCENE.convert("L"), float)
BLACKOUTS = {
    "black": picture(0 * X),
    "grey with a clock": picture(0 * X + 128, CLOCK),
    "dark and grainy with two captions": picture(15 + noise(5), CLOCK, ((560, 455), "Camera 01")),
    "a lit cover": picture(150 - 40 * (X**2 + Y**2) + 20 * X + noise(2), CLOCK),
    "no signal": picture(0 * X + 30, ((320, 240), "NO SIGNAL")),
    "static": picture(128 + noise(60)),
    "coarse static": picture(128 + noise(50, shape=(240, 320)).repeat(2, 0).repeat(2, 1)),
    "coloured static": picture(128 + noise(60, shape=(480, 640, 3))),
    "tiny": Image.new("RGB", (3, 2)),
}
SCENES = {
    "night": picture(GREY / 14, CLOCK),
    "grainy night": picture(20 + GREY / 8 + noise(12)),
    "fog": picture(190 + GREY / 12),
    "out of focus": SCENE.filter(ImageFilter.GaussianBlur(8)),
    "empty": draw_scene(0, size=SIZE).image,
    "packed": draw_scene(900, size=SIZE).image.reduce(2),
    "one warm body": picture(40 + noise(2) + 90 * (np.hypot(3 * X, Y - 0.3) < 0.04), CLOCK),
    "one thing in a corner": squares(1),
    "a row of things at the edge": picture(255.0 * ((Y > -0.92) | (np.sin(30 * X) > 0))),
}


@pytest.mark.parametrize("name", BLACKOUTS)
def test_a_picture_of_nothing_is_a_blackout(name):
    assert is_blackout(BLACKOUTS[name])


@pytest.mark.parametrize("name", SCENES)
def test_a_hard_scene_is_none(name):
    assert not is_blackout(SCENES[name])


def still_seconds(pictures):
    timer = FreezeTimer()
    return [timer.update(time, each) for time, each in enumerate(pictures)]


def test_a_freeze_is_timed_from_its_start_to_the_next_movement():
    moved = SCENE.copy()
    moved.paste("black", (300, 300, 304, 310))
    assert still_seconds([moved, SCENE, SCENE, SCENE, moved, SCENE.reduce(2)]) == [0, 0, 1, 2, 0, 0]


def test_a_still_scene_and_a_blinking_light_are_alive():
    assert not any(still_seconds([picture(GREY + noise(2, seed)) for seed in range(4)]))
    assert not any(still_seconds([squares(1), squares(2)] * 3))


def frozen_at(times, shown, **options):
    freezing, pictures = (
        Freezing(5, options.pop("frozen", False)),
        [squares(n) for n in range(1, 4)],
    )
    return [t for t in times if freezing.update(t, pictures[shown(t) % 3], **options)]


@pytest.mark.parametrize(("every", "refresh"), [(1, 10), (9, 10), (60, 600)])
def test_a_snapshot_is_frozen_only_when_it_misses_its_own_refreshes(every, refresh):
    times, last = range(3, 20 * refresh, every), 12
    frozen = frozen_at(times, lambda time: min(time // refresh, last), snapshot=True)
    assert (last + 2) * refresh < frozen[0] < (last + 8) * refresh and frozen[-1] == times[-1]


def test_a_snapshot_that_never_changes_is_frozen_in_the_end_and_a_stream_soon():
    assert frozen_at(range(0, 2000, 100), lambda _: 0, snapshot=True) == [1900]
    assert frozen_at(range(8), lambda _: 0) == [6, 7]


def test_a_camera_that_was_frozen_before_a_restart_stays_so_until_it_moves():
    assert frozen_at(range(5), lambda time: time // 3, frozen=True) == [0, 1, 2]


def test_a_freeze_shows_through_compression(tmp_path):
    with Video(write_video(tmp_path / "a.mp4", [SCENE.reduce(2)] * 60)) as video:
        assert still_seconds([each.image() for each in sampled(video.frames(), 1)])[-1] > 5


@pytest.mark.parametrize("shape", [(1, 1), (40, 900), (64, 64), (480, 640)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (20, 90, 200), (253, 253, 253)])
def test_whatever_is_blank_is_a_blackout(shape, colour):
    pixels = (colour + np.random.default_rng(0).integers(0, 3, (*shape, 3))).astype(np.uint8)
    assert is_blank(pixels) and is_blackout(Image.fromarray(pixels))
