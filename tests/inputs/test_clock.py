from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from roughcount.inputs.clock import clock_in_name, photo_clock


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("gate2_20260501_183005.jpg", "2026-05-01T18:30:05"),
        ("192.168.1.64_01_20260501183005123_TIMING.jpg", "2026-05-01T18:30:05"),
        ("2026-05-01 18.30.05-2.jpg", "2026-05-01T18:30:05"),
        ("2026-05-01_18-30-05-0100.jpg", "2026-05-01T18:30:05"),
        ("2026-05-01_18h30m05s.png", "2026-05-01T18:30:05"),
        ("Screenshot 2026-05-01 at 6.30.05\u202fPM.png", "2026-05-01T18:30:05"),
        ("2026-05-01_1830.jpg", "2026-05-01T18:30:00"),
        ("20260501T183005Z.jpg", "2026-05-01T18:30:05+00:00"),
        ("2026-05-01T18-30-05-0400.jpg", "2026-05-01T18:30:05-04:00"),
        ("2026-05-01T18:30:05+02:00.jpg", "2026-05-01T18:30:05+02:00"),
        ("2026-05-01.jpg", None),
        ("01-05-2026 18.30.05.jpg", None),
        ("IMG-20260501-WA0001.jpg", None),
        ("20260230_183005.jpg", None),
        ("19700101_000005.jpg", None),
        ("9920260501183005.jpg", None),
    ],
)
def test_names(name, clock):
    found = clock_in_name(name)
    assert (found and found.isoformat()) == clock


@given(
    st.datetimes(datetime(1972, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["%Y%m%d%H%M%S", "%Y-%m-%d_%H-%M-%S", "%Y_%m_%d_%H_%M_%S", "%Y%m%d-%H%M%S"]),
)
def test_any_time_survives_its_name(time, pattern):
    assert clock_in_name(f"cam7_{time:{pattern}}.jpg") == time.replace(microsecond=0)


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".png", ".webp"])
@pytest.mark.parametrize(
    ("taken", "offset", "clock"),
    [
        ("2025:03:04 05:06:07", "-05:00", "2025-03-04T05:06:07-05:00"),
        ("2025:03:04 05:06:07", "   :  ", "2025-03-04T05:06:07"),
        ("0000:00:00 00:00:00", "", "2026-05-01T18:30:05"),
    ],
)
def test_exif_comes_before_the_name(tmp_path, suffix, taken, offset, clock):
    tags = Image.Exif()
    tags[ExifTags.Base.DateTime] = "2027:01:01 00:00:00"
    tags[ExifTags.IFD.Exif] = {
        ExifTags.Base.DateTimeOriginal: taken,
        ExifTags.Base.OffsetTimeOriginal: offset,
    }
    path = tmp_path / f"20260501_183005{suffix}"
    Image.new("RGB", (8, 8)).save(path, exif=tags.tobytes())
    assert photo_clock(path).isoformat() == clock


def test_a_photo_that_says_nothing_has_no_clock(tmp_path):
    assert photo_clock(tmp_path / "missing.jpg") is photo_clock(Image.new("L", (8, 8))) is None
