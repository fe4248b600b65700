from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from support.ink import save_squares

from roughcount.inputs.clock import clock_in_name, clock_span, photo_camera, photo_clock
from roughcount.pipeline.sources import find_items
from roughcount.progress import Progress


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
        ("Gate - 2026-05-01 - 18.00.05-0500.jpg", "2026-05-01T18:00:05-05:00"),
        ("20260501_180005-0330.jpg", "2026-05-01T18:00:05-03:30"),
        ("2026-05-01 18:00:05 -01:00.jpg", "2026-05-01T18:00:05-01:00"),
        ("2026-05-01_18-00-05+05-30.jpg", "2026-05-01T18:00:05+05:30"),
        ("2026-05-01_18-00-05+02.jpg", "2026-05-01T18:00:05+02:00"),
        ("2026-05-01_18-00-05_UTC.jpg", "2026-05-01T18:00:05+00:00"),
        ("2026-05-01 18.00.05 GMT-5.jpg", "2026-05-01T18:00:05-05:00"),
        ("20260501T180005-01.jpg", "2026-05-01T18:00:05"),
        ("1777660205.jpg", "2026-05-01T18:30:05+00:00"),
        ("gate-1777660205.123456-abc.jpg", "2026-05-01T18:30:05+00:00"),
        ("snap1777660205123.jpg", "2026-05-01T18:30:05+00:00"),
        ("2026-05-01/18-30-05.jpg", "2026-05-01T18:30:05"),
        ("20260501/gate/cam2_183005.jpg", "2026-05-01T18:30:05"),
        ("2026/05/01/18.30.05+0200.jpg", "2026-05-01T18:30:05+02:00"),
        ("2026/05/01/18-30.jpg", "2026-05-01T18:30:00"),
        ("2026-05-01/001/jpg/18/30/05[R][0@0][0].jpg", "2026-05-01T18:30:05"),
        ("2025-01-01/2026-05-01/18/30.05.jpg", "2026-05-01T18:30:05"),
        ("2025-01-01/20260501_183005.jpg", "2026-05-01T18:30:05"),
        ("2026-05-01/IMG_1830.jpg", None),
        ("2026-05-01/01/02.jpg", None),
        ("2026-05-01_18-30/a.jpg", None),
        ("18-30-05.jpg", None),
        ("9f3ac1777660205.jpg", None),
        ("51777660205_8a1c.jpg", None),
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


@pytest.mark.parametrize(
    ("names", "clock"),
    [
        (["20260501_183005-0500.jpg", "20260501_183004-0499.jpg"], "2026-05-01T18:30:05"),
        (["20260501_183005-0500.jpg", "20261101_183004-0600.jpg"], "2026-05-01T18:30:05-05:00"),
        (["000030.jpg", "000001.jpg"], None),
        (["000130.jpg", "000099.jpg"], None),
        (["000030.jpg", "001530.jpg"], "2026-05-01T00:00:30"),
    ],
)
def test_a_serial_number_is_told_from_a_clock_by_its_neighbours(tmp_path, names, clock):
    (folder := tmp_path / "2026-05-01").mkdir()
    for name in names:
        (folder / name).touch()
    found = clock_in_name(folder / names[0])
    assert (found and found.isoformat()) == clock


@pytest.mark.parametrize(
    ("folder", "camera"),
    [
        ("site/gate/2026-05-01", "site/gate"),
        ("site/2026-05-01/gate", "site/gate"),
        ("gate/2026/05/01/18/30", "gate"),
        ("gate/2026/2026-05/20260501/1830", "gate"),
        ("gate/2026-05-01_18-30", "gate"),
        ("gate_20260501", "gate"),
        ("nvr/2026-05-01/001/jpg/18/30", "nvr/001/jpg"),
        ("/site/01", "/site/01"),
        ("2026-05-01 fair/01", "fair/01"),
        ("rooms/2026", "rooms/2026"),
    ],
)
def test_folders_by_day_or_minute_are_one_camera(folder, camera):
    assert Path(photo_camera(f"{folder}/a.jpg")) == Path(camera)


def test_a_cameras_photos_are_counted_together_and_in_order(tmp_path):
    names = ["2026-05-01/gate/23-59-00", "2026-05-02/gate/00-01-00", "2026-05-01/hall/12-00-00"]
    for name in names:
        save_squares(tmp_path / f"{name}.png", 1)
    items = find_items([tmp_path], Progress(), by_clock=True)
    assert [Path(each.path) for each in items] == [tmp_path / f"{name}.png" for name in names]


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        (["18:30:05+02:00", "16:30:04Z"], 1),
        (["18:30:05+02:00", "16:30:04Z", "18:30:09"], 5),
        (["18:30:05", "16:30:04Z", "18:31:05"], 60),
        ([], 0),
    ],
)
def test_clocks_span_the_time_between_them_whatever_their_zones(times, seconds):
    clocks = [datetime.fromisoformat(f"2026-05-01T{each}") for each in times]
    assert clock_span(clocks).total_seconds() == seconds
