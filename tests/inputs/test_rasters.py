"""Each awkward TIFF must give the picture of its plain twin."""

import os
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.rasters import write_tiff

from roughcount.inputs.drawn_scene import draw_scene
from roughcount.inputs.photos import open_photo, photo_size
from roughcount.inputs.photos.levels import Levels

SCENE = draw_scene(30, size=(320, 240)).image
RGB = np.array(SCENE)
GREY = np.array(SCENE.convert("L"))
GREY = ((GREY - GREY.min()) / np.ptp(GREY) * 255).round().astype(np.uint8)
LEFT = np.indices(GREY.shape)[1] < 80


def error(path, twin, where=True):
    misses = np.abs(np.array(open_photo(path).image, float) - np.atleast_3d(twin))
    return misses.mean(where=np.atleast_3d(where))


def changed(samples, where, value):
    samples = samples.copy()
    samples[where] = value
    return samples


TEN_BITS = (GREY / 255 * 1023).round().astype(np.uint16)
NARROW = GREY.astype(np.uint16) * 6 + 29_000


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (changed(TEN_BITS, (5, 5), 65535), {}),
        (changed(TEN_BITS, (5, 5), 1500), {}),
        (changed(TEN_BITS, np.s_[:, 5], 4000 + np.arange(240)), {}),
        (changed(GREY.astype(np.float32), (5, 5), -9999), {"nodata": -9999}),
        (changed(GREY.astype(np.float32), LEFT, -3.4e38), {"nodata": -3.4e38}),
        (changed(GREY / 900, LEFT, np.nan), {"nodata": np.nan}),
        (changed(GREY.astype(np.int16) * 16, LEFT, -32768), {}),
        (NARROW, {}),
        (changed(NARROW, LEFT, 0), {}),
        (changed(NARROW, LEFT, 65535), {"nodata": 65535}),
        (changed(NARROW, LEFT, np.arange(LEFT.sum())), {"mask": ~LEFT}),
        (255 - GREY, {"photometric": "MINISWHITE"}),
        (1023 - TEN_BITS, {"photometric": "MINISWHITE"}),
        (TEN_BITS, {"nbits": 10}),
        (GREY // 16, {"nbits": 4}),
        (GREY, {"bigtiff": "YES", "tiled": True, "compress": "zstd"}),
    ],
)
def test_grey_is_scaled_from_its_valid_pixels(tmp_path, samples, options):
    assert error(write_tiff(tmp_path / "a.tif", samples, **options), GREY, ~LEFT) < 7


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (np.dstack([RGB, GREY // 2]), {"alpha": "YES", "photometric": "RGB"}),
        (np.dstack([RGB, GREY, GREY]).astype(np.uint16) * 257, {"interleave": "band"}),
        (np.dstack([GREY, RGB[..., ::-1]]), {"descriptions": ["NIR", "Blue", "Green", "Red"]}),
        (RGB.astype(np.float32) / 255, {}),
        (RGB, {"compress": "webp", "webp_level": 95}),
        (RGB, {"compress": "jpeg", "photometric": "YCBCR", "jpeg_quality": 95}),
    ],
)
def test_the_visible_bands_are_found(tmp_path, samples, options):
    assert error(write_tiff(tmp_path / "a.tif", samples, **options), RGB) < 3


def test_an_alpha_band_that_is_a_mask_hides_what_is_under_it(tmp_path):
    samples = np.dstack([RGB, np.where(LEFT, 0, 255).astype(np.uint8)])
    path = write_tiff(tmp_path / "a.tif", samples, alpha="YES", photometric="RGB")
    assert error(path, changed(RGB, LEFT, 255)) == 0


def test_a_few_bright_things_on_a_noisy_ground_are_not_taken_for_hot_pixels(tmp_path):
    samples = np.random.default_rng(0).normal(3000, 5, GREY.shape).astype(np.uint16)
    samples[50:56, 50:56], samples[90:96, 90:96], samples[7, 7] = 3500, 4000, 60000
    grey = np.array(open_photo(write_tiff(tmp_path / "a.tif", samples)).image, int)[..., 0]
    assert np.median(grey) < 10
    assert (grey[52, 52], grey[92, 92]) == pytest.approx((128, 255), abs=5)


def test_a_thumbnail_that_comes_first_is_passed_over(tmp_path):
    whole = SCENE.copy()
    whole.encoderinfo = {"tiffinfo": {254: 0}}
    SCENE.reduce(8).save(
        tmp_path / "a.tif", save_all=True, append_images=[whole], tiffinfo={254: 1}
    )
    assert photo_size(tmp_path / "a.tif") == SCENE.size
    assert error(tmp_path / "a.tif", RGB) == error((tmp_path / "a.tif").read_bytes(), RGB) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
@pytest.mark.parametrize("name", ["zip:a!b.tif", "a?b=c#d.tif", os.fsdecode(b"caf\xe9.tif")])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_tiff(tmp_path / "a.tif", RGB).rename(name)
    assert error(name, RGB) == 0


@given(
    arrays.arrays(
        st.sampled_from([np.uint16, np.int16, np.int32, np.float32]),
        arrays.array_shapes(min_dims=3, max_dims=3, max_side=5),
    )
)
@pytest.mark.filterwarnings("error")
def test_any_samples_get_levels_that_keep_their_order(samples):
    levels = Levels.of(samples)
    assert levels.black < levels.white
    assert (np.diff(levels.apply(np.sort(samples[np.isfinite(samples)])).astype(int)) >= 0).all()
