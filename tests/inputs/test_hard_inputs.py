"""Real files that are easily misread, against the photo that most were made from."""

import numpy as np
import pytest

from roughcount.inputs.faults import FreezeTimer, is_blackout
from roughcount.inputs.photos import open_photo
from roughcount.inputs.video.decoding import Video, sampled


@pytest.fixture
def read(real_data):
    def pictures(name, every=1):
        path = real_data / "hard_inputs" / name
        if path.suffix in (".tif", ".jpg"):
            return [open_photo(path).image]
        with Video(path) as video:
            return [frame.image() for frame in sampled(video.frames(), every)]

    return pictures


@pytest.mark.parametrize(
    "name",
    [
        "nodata.tif",
        "narrow_16_bit.tif",
        "infrared_as_alpha.tif",
        "webp_compressed.tif",
        "mirrored.mp4",
        "preview_track_first.mkv",
        "ycgco.mp4",
    ],
)
def test_the_photo_comes_out(real_data, read, name):
    picture = read(name)[0].convert("L")
    photo = open_photo(real_data / "shanghaitech/part_B/test_data/images/IMG_10.jpg").image
    assert picture.width >= 640
    assert np.abs(np.array(picture, float) - photo.convert("L").resize(picture.size)).mean() < 5


@pytest.mark.parametrize(
    ("name", "rows"), [("raw.h264", 1), ("starts_between_key_frames.ts", 10), ("joined.ts", 20)]
)
def test_valid_recordings_are_read_to_their_end(read, name, rows):
    assert len(read(name, every=0.1)) == rows


def test_dead_cameras_are_noticed(read):
    assert [is_blackout(each) for each in read("covered_lens.mp4")] == [False] * 2 + [True] * 4
    photos = ("static.jpg", "snow.jpg", "pelicans.jpg")
    assert [is_blackout(read(name)[0]) for name in photos] == [True, False, False]
    timer, frames = FreezeTimer(), read("frozen_then_black.mp4")
    still = [timer.update(time, each) for time, each in enumerate(frames)]
    assert (max(still[:4]), still[11]) == (0, 7)
    assert [is_blackout(each) for each in frames] == [False] * 12 + [True] * 9
