"""Splitting photos, and the density loss."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support.discs import disc_table
from support.learners import TINY_CNN, TINY_VIT, batch_of, start_learner

from roughcount.core.count_map import CountMap
from roughcount.inputs.label_table import read_labels
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.teacher import apportion
from roughcount.learning.methods.density.loss import count_loss, disagreement
from roughcount.learning.split import deal_folds, hold_out, survey
from roughcount.progress import Progress


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("discs") / "photos", 40)


def test_groups_and_near_duplicates_stay_in_one_fold(table, tmp_path):
    photos = read_labels([table])
    Image.open(photos[1].path).resize((80, 80)).save(tmp_path / "small.jpg", quality=70)
    shutil.copy(photos[2].path, tmp_path / "copy.png")
    photos += [replace(photos[1], path=tmp_path / "small.jpg", size=(80, 80))]
    photos += [replace(photos[2], path=tmp_path / "copy.png")]
    photos[10:16] = [replace(each, group="clip") for each in photos[10:16]]
    examples = survey(photos, Progress())
    for seed in range(5):
        folds = deal_folds(examples, 5, seed)
        assert (folds[40], folds[41]) == (folds[1], folds[2])
        assert len(set(folds[10:16])) == 1
        assert np.bincount(folds).min() >= 6


def test_validation_avoids_what_a_parent_has_seen(table):
    examples = survey(read_labels([table]), Progress())
    seen = frozenset(each.fingerprint for each in examples[:28])
    training, held_out = hold_out(examples, 0, seen)
    assert (training, held_out) == (examples[:28], examples[28:])


def test_a_head_never_learns_from_the_photos_that_it_is_judged_on(table, tmp_path):
    learner = start_learner("density", table, tmp_path, TINY_VIT)
    learner(batch := batch_of(learner)[:1]).backward()
    judges = learner._denied[learner.plan.trained_on[batch[0].photo]]
    assert judges.sum() == 1
    assert torch.equal(learner.network.heads.bias.grad == 0, judges)


def test_every_view_shows_a_thing_in_the_same_place(tmp_path):
    table = disc_table(tmp_path / "photos", 6)
    for index, photo in enumerate(read_labels([table])):
        pixels = np.full((96, 96, 3), 30 * index, np.uint8)
        pixels[:48, :24] = np.random.default_rng(index).integers(256, size=(48, 24, 3))
        Image.fromarray(pixels).save(photo.path)
    settings = TINY_CNN | {"frozen": True, "min_megapixels": 0.037}
    learner = start_learner("density", table, tmp_path, settings)
    example, widths = learner.plan.trained_on[0], []
    for view in (0, *learner._views.further_views(example)):
        cells = learner._views.read(example, view)
        unusual = (cells - cells.flatten(0, 1).median(dim=0).values).norm(dim=-1)
        top_left, top_right = unusual.chunk(2)[0].chunk(2, dim=1)
        assert top_left.sum() > 1.2 * top_right.sum()
        widths.append(cells.shape[1])
    assert widths == [12, 8, 6]


def test_views_disagree_only_where_their_counts_lie_elsewhere():
    left, right = torch.zeros(2, 12, 24)
    left[:, :12], right[:, 12:] = 97 / 144, 97 / 144
    smaller = torch.tensor([[97.0, 0.0]])
    assert disagreement(left, smaller, 97) == pytest.approx(0, abs=1e-3)
    assert disagreement(right, smaller, 97) == pytest.approx(2 * 97, rel=1e-4)


def whole(low, high):
    return Targets(np.array([[0.0, 0, 80, 40]]), np.array([low]), np.array([high]), (80, 40))


def test_apportioning_keeps_the_label_and_the_maps_proportions():
    tiles = apportion(CountMap(np.array([[1, 3]], np.float32), (80, 40)), whole(200.0, 240.0))
    left = tiles.regions[:, 0] < 40
    assert (tiles.low.sum(), tiles.high.sum()) == pytest.approx((200, 240))
    assert (tiles.low[left].sum(), tiles.high[left].sum()) == pytest.approx((50, 60))


def test_each_large_tile_keeps_its_own_label_when_it_is_apportioned():
    regions = np.array([(x, y, 30 if x == 50 else 50, 20.0) for x in (0, 50) for y in (0, 20)])
    labels = np.array([10.0, 0, 70, 30])
    count_map = CountMap(np.random.default_rng(0).random((5, 10), np.float32), (80, 40))
    tiles = apportion(count_map, Targets(regions, labels, 2 * labels, (80, 40), tiles=True))
    assert len(tiles) == 1600 and tiles.fills_bounds
    for (x, y, width, height), label in zip(regions, labels, strict=True):
        centres = tiles.regions[:, :2] + tiles.regions[:, 2:] / 2 - (x, y)
        own = ((centres > 0) & (centres < (width, height))).all(axis=1)
        shares = count_map.region_counts(tiles.regions[own])
        assert tiles.high[own] == pytest.approx(2 * label * shares / shares.sum(), rel=1e-4)


def slope(count, targets):
    sums = torch.tensor([count] * len(targets), requires_grad=True)
    count_loss(sums, targets, typical=100).backward()
    return sums.grad.sum().item()


def test_a_range_pulls_hard_from_outside_and_gently_from_inside():
    assert slope(250.0, whole(300.0, 400.0)) < 3 * slope(310.0, whole(300.0, 400.0)) < 0
    assert slope(450.0, whole(300.0, 400.0)) > 0


def test_a_slipped_digit_pulls_no_harder_than_a_rough_guess():
    assert slope(300.0, whole(3000.0, 3000.0)) == pytest.approx(slope(300.0, whole(360.0, 360.0)))


def test_mostly_empty_tiles_pull_towards_their_mean_not_zero():
    counts = np.array([0.0] * 9 + [2.0])
    tiles = Targets(np.zeros((10, 4)), counts, counts, (1, 1), tiles=True)
    assert slope(0.15, tiles) < 0 < slope(0.25, tiles)
