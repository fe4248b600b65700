"""What training makes of its held-out photos: bias, the working size, and going back."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from support.discs import disc_table
from support.learners import TINY_CNN, TINY_VIT, context_for, start_learner

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.label_writer import write_labels
from roughcount.learning.bias_correction import correction, set_aside
from roughcount.learning.budget import Budget
from roughcount.learning.methods import find_method
from roughcount.learning.run import best_attempt


def attempt_on(table, folder, settings):
    method, context = find_method("density"), context_for(table, folder, Budget(epochs=25))
    examples, anchors = set_aside(context.examples)
    context = replace(context, examples=examples, anchors=anchors)
    return best_attempt(context, method, method.resolve({}, None, settings))


def test_five_exact_counts_correct_guesses_that_are_all_low(tmp_path):
    table = disc_table(tmp_path / "discs", 46)
    photos = read_labels([table])
    truth = {each.path: each.total().count for each in photos}
    low = [
        replace(each, labels=(Label(0.7 * truth[each.path], 0.7 * truth[each.path]),))
        for each in photos[7:]
    ]
    write_labels(photos[:7] + low, table)

    attempt = attempt_on(table, tmp_path, TINY_VIT)
    counts = attempt.verdict.counts
    assert len(attempt.learner.context.anchors) == 5
    assert attempt.verdict.gain == pytest.approx(1 / 0.7, rel=0.1)
    assert sum(counts.values()) == pytest.approx(sum(truth[path] for path in counts), rel=0.1)
    assert "% low" in attempt.verdict.remarks[-1]


def test_a_gap_that_chance_explains_is_not_corrected():
    exact = np.full(4, 100.0)
    assert correction(0.95 * exact, exact, spread=0.2).gain == 1
    assert correction(0.5 * exact, exact, spread=0.2).gain == pytest.approx(2, rel=0.03)


def test_a_table_of_mostly_exact_counts_trains_on_all_of_them(tmp_path):
    examples = context_for(disc_table(tmp_path / "discs", 6), tmp_path).examples
    assert set_aside(examples) == (examples, [])


def striped_table(folder):
    """Squares of fine stripes. Halving the photo turns them into the grey of their ground."""
    folder.mkdir()
    random, photos = np.random.default_rng(0), []
    for index in range(30):
        image, count = Image.new("L", (192, 192), 128), int(random.integers(1, 60))
        pen = ImageDraw.Draw(image)
        for order, cell in enumerate(random.permutation(144)[: count + random.integers(80)]):
            x, y = 16 * (cell % 12), 16 * (cell // 12)
            for row in range(16):
                # The others are decoys, which the halved photo cannot tell from the counted ones.
                level = (160 + 90 * (-1) ** row) if order < count else 160
                pen.line((x, y + row, x + 15, y + row), level)
        image.save(path := folder / f"{index}.png")
        photos.append(LabelledPhoto(path, image.size, (Label(count, count),)))
    write_labels(photos, folder / "labels.csv")
    return folder / "labels.csv"


@pytest.mark.parametrize(("visible", "side"), [(False, 192), (True, 96)])
def test_training_looks_closer_only_if_the_objects_are_too_small(tmp_path, visible, side):
    table = striped_table(tmp_path / "stripes")
    if visible:
        table = disc_table(tmp_path / "discs", 30)
        for path in table.parent.glob("*.png"):
            Image.open(path).resize((192, 192)).save(path)
    size = dict.fromkeys(("min_megapixels", "max_megapixels"), 96**2 / 1e6)
    attempt = attempt_on(table, tmp_path, TINY_VIT | size | {"closer_looks": 2})
    assert attempt.learner.plan.preprocessing.input_size((192, 192)) == (side, side)
    assert attempt.learner.card_settings.max_megapixels == side**2 / 1e6
    assert attempt.verdict.scores.mae < 0.5 * attempt.verdict.scores.constant_mae


def test_remembered_encodings_serve_the_same_encoder_and_no_other(tmp_path, monkeypatch):
    table = disc_table(tmp_path / "discs", 12)
    monkeypatch.setenv("ROUGHCOUNT_CACHE", str(cache := tmp_path / "cache"))
    settings = TINY_VIT | {"min_megapixels": 0.009, "views": []}
    first = start_learner("density", table, tmp_path / "first", settings)
    written = {each: each.stat().st_mtime_ns for each in cache.iterdir()}
    second = start_learner("density", table, tmp_path / "second", settings)

    assert len(written) == 12
    assert written == {each: each.stat().st_mtime_ns for each in cache.iterdir()}
    for learner in (first, second):
        example = learner.plan.trained_on[1]
        remembered = learner.read_held_out(example).features
        np.testing.assert_allclose(remembered, learner.read_photo(example).features, atol=0.01)
    start_learner("density", table, tmp_path / "other", settings | {"levels": [1]})
    assert len(list(cache.iterdir())) == 24


def test_gelu_turns_into_relu_gradually(tmp_path):
    table = disc_table(tmp_path / "discs", 12)
    learner = start_learner("density", table, tmp_path, TINY_CNN | {"relu": True})
    network = learner.network
    activation = next(each for each in network.modules() if hasattr(each, "fc1"))
    answers = []
    for done in (0, 0.06, 0.5):
        learner.reach(done)
        answers.append(activation.act(torch.tensor(-1.0)).item())
    assert answers == pytest.approx([-0.1587, -0.0793, 0], abs=1e-3)
