"""Windows, crops and the loader."""

from itertools import islice, product
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.data import loader
from roughcount.learning.data.crops import Crops
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.tiles import matched_to_labels
from roughcount.learning.data.transforms import JITTER
from roughcount.learning.data.windows import WindowSampler, zoom_up_to

WHOLE = Preprocessing(min_pixels=1, max_pixels=10**6, multiple=16)


def tiled(side):
    return WHOLE.model_copy(update={"multiple": side, "tiled": True})


def tiling(size, side, stride=None):
    """Each tile's label is its own number. Those at the far edges may be smaller."""
    corners = np.array(list(product(*(range(0, each, stride or side) for each in size))), float)
    regions = np.hstack([corners, np.minimum(side, size - corners)])
    numbers = np.arange(len(regions), dtype=float)
    return Targets(regions, numbers, numbers, size, tiles=True)


@pytest.fixture(scope="module")
def chequered(tmp_path_factory):
    """A photo of 32-pixel tiles, each labelled 1 if it is white and 0 if it is black."""
    white = np.random.default_rng(0).integers(0, 2, (12, 16))
    path = tmp_path_factory.mktemp("chequered") / "a.png"
    Image.fromarray(np.kron(255 * white, np.ones((32, 32))).astype(np.uint8)).save(path)
    labels = white.T.ravel().astype(float)
    return [path], [Targets(tiling((512, 384), 32).regions, labels, labels, (512, 384), True)]


@pytest.mark.parametrize(
    ("preprocessing", "side", "labels"),
    [
        (tiled(256), 256, tiling((1024, 768), 32)),
        (tiled(224), 224, tiling((700, 500), 32)),
        (WHOLE, 512, tiling((1024, 768), 32)),
        (tiled(384), 384, tiling((1024, 768), 384)),
    ],
)
def test_windows_cover_a_photo_evenly(preprocessing, side, labels):
    sampler = WindowSampler([Path()], [labels], preprocessing, zoom_up_to(1.25))
    random, seen = np.random.default_rng(0), np.zeros(len(labels))
    for _ in range(4000):
        seen[sampler.draw(random, side).targets.low.astype(int)] += 1
    # Four deviations of chance. Sliding windows are off by a factor of two at or near the edges.
    assert np.abs(seen - seen.mean()).max() < 4 * np.sqrt(seen.mean())


def test_crowded_windows_can_be_drawn_more_often(chequered):
    def mean_count(leaning):
        sampler = WindowSampler([Path()], [tiling((512, 384), 32)], WHOLE, crowd_leaning=leaning)
        random = np.random.default_rng(0)
        return np.mean([sampler.draw(random, 128).targets.low.sum() for _ in range(200)])

    assert mean_count(1) > 1.15 * mean_count(0)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([96, 256, 700]))
def test_the_labels_of_a_crop_lie_on_their_own_pixels(chequered, seed, side):
    window = WindowSampler(*chequered, WHOLE, zoom_up_to(1.4)).draw(
        np.random.default_rng(seed), side
    )
    pixels, targets, _ = Crops(16)[window]
    white = (pixels[..., 0] > 127).float()
    shares = targets.sums(white) / targets.sums(torch.ones_like(white))
    assert shares.numpy().round().tolist() == targets.low.tolist()


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_a_tile_joined_from_small_ones_holds_their_sum(chequered, seed):
    window = WindowSampler(*chequered, tiled(128), totals=True).draw(np.random.default_rng(seed))
    pixels, targets, _ = Crops(128)[window]
    white_area = pixels.numpy().mean() / 255 * targets.size[0] * targets.size[1]
    assert targets.low.sum() == pytest.approx(white_area / 32**2, abs=0.1)


def test_overlapping_regions_are_never_added_up():
    sampler = WindowSampler([Path()], [tiling((512, 384), 32, stride=16)], tiled(128), totals=True)
    assert len(sampler.draw(np.random.default_rng(0)).targets) == 1


def test_a_sliver_is_padded_and_not_stretched(chequered):
    sliver = Targets(np.array([[0.0, 0, 32, 128]]), np.ones(1), np.ones(1), (512, 384), True)
    window = WindowSampler(chequered[0], [sliver], tiled(128)).draw(np.random.default_rng(0))
    pixels, targets, _ = Crops(128)[window]
    assert pixels.shape == (128, 128, 3)
    assert pixels[:, :32].any() and not pixels[:, 32:].any()
    assert targets.sums(torch.ones(4, 4)).item() == pytest.approx(4)


def test_large_labelled_tiles_set_the_scale_of_counting(chequered):
    assert matched_to_labels(tiled(64), chequered[1]).input_size((512, 384)) == (1024, 768)


@pytest.mark.skipif("fork" not in torch.multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_step_has_one_batch_whoever_loads_it_and_wherever_the_run_began(chequered, monkeypatch):
    sampler = WindowSampler(*chequered, tiled(128), zoom_up_to(1.4))

    def pixels(first, workers):
        monkeypatch.setattr(loader, "worker_count", lambda _: workers)
        steps = loader.StepSampler(lambda random: [sampler.draw(random)], seed=0, first=first)
        batches = loader.load(Crops(128, JITTER, disguised=True), steps, torch.device("cpu"))
        return [crop.pixels for [crop] in islice(batches, 30 - first)]

    alone = pixels(0, workers=0)
    assert not torch.equal(alone[0], alone[1])
    torch.testing.assert_close(pixels(5, workers=2), alone[5:], rtol=0, atol=0)
