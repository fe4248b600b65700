"""`train` from a table to a model folder."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.commands import run, start, wait_for
from support.discs import disc_table
from support.learners import (
    TINY_CNN,
    TINY_VIT,
    assert_bfloat16_agrees,
    assert_resumes_exactly,
    start_learner,
)

import roughcount
from roughcount.counting.model import Model
from roughcount.learning import export, loop
from roughcount.learning.budget import Budget
from roughcount.learning.workspace import Workspace

TINY_OPTIONS = [f"--set={name}={json.dumps(value)}" for name, value in TINY_VIT.items()]


@pytest.fixture(scope="module")
def guesses(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("discs") / "train", 40, noise=0.2)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("discs") / "test", 30, seed=1)


def constant_error(evaluation):
    labels = np.array([each.label for each in evaluation.predictions])
    return np.abs(labels - np.median(labels)).mean()


@pytest.mark.download
def test_training_goes_on_from_bundled_and_stores_no_public_encoder(guesses, unseen, tmp_path):
    settings = {"min_megapixels": 0.02, "views": [], "int8": False}
    result = roughcount.train(guesses, tmp_path / "m", from_model="bundled", settings=settings)
    evaluation = roughcount.evaluate(unseen, result)
    assert evaluation.scores.mae < 0.6 * constant_error(evaluation)
    assert (result.folder / "weights.safetensors").stat().st_size < 3_000_000

    model, parent = Model.open(result), Model.open("bundled")
    assert model.card.preprocessing.zooms and model.card.orientation == parent.card.orientation
    view, _ = model.card.preprocessing.read(guesses.with_name("1.png"))
    assert model.graph(view).sizes == pytest.approx(parent.graph(view).sizes, rel=0.25)


def test_rough_guesses_teach_the_fast_model_a_new_thing(guesses, unseen, tmp_path):
    """A fifth of the photos are empty, and the guesses are off by up to a fifth."""
    settings = {"batch_megapixels": 0.06, "min_megapixels": 0.02, "learning_rate": 4e-4}
    result = roughcount.train(
        guesses, output=tmp_path / "discs", from_model="fast", epochs=12, settings=settings
    )
    evaluation = roughcount.evaluate(unseen, result)
    assert evaluation.scores.mae < 0.35 * constant_error(evaluation)
    assert evaluation.trained_on == 0

    *ancestors, own = result.card.history
    assert ancestors == list(roughcount.load("fast").card.history)
    assert own.photos + own.validation.photos == 40
    assert own.validation.mae < own.validation.parent_mae
    assert roughcount.evaluate(guesses, result).trained_on == own.photos
    assert [each.name for each in tmp_path.iterdir()] == ["discs"]
    files = sorted(each.name for each in result.folder.iterdir())
    assert files == ["card.json", "model.onnx", "weights.safetensors"]
    assert load_file(result.folder / files[2])["projection.weight"].dtype == torch.float16
    assert result.card.preprocessing.zooms and "sizes" in Model.open(result).graph.outputs
    assert b"QuantizeLinear" in (result.folder / files[1]).read_bytes()
    assert str(tmp_path.parent) not in (result.folder / "card.json").read_text()


def test_a_killed_run_resumes_and_lists_the_slipped_digit(guesses, unseen, tmp_path):
    table = shutil.copytree(guesses.parent, tmp_path / "photos") / guesses.name
    rows = table.read_text().splitlines()
    name, guess, exact = rows[3].split(",")
    table.write_text("\n".join([*rows[:3], f"{name},{guess}0,{exact}", *rows[4:]]))
    command = ["train", table, "--output", tmp_path / "m", "--epochs", 30, *TINY_OPTIONS]

    process = start(*command)
    wait_for(lambda: (tmp_path / "m.training/elapsed.json").exists() or process.poll())
    wait_for(lambda: (tmp_path / "m.training/checkpoint.pt").exists() or process.poll())
    process.kill()
    process.wait()
    assert not (tmp_path / "m").exists()
    result = run(*command)

    assert result.returncode == 0, result.stderr
    assert "Resuming" in result.stderr
    assert "a constant guess" in result.stdout
    assert f"{name}: the label is {guess}0" in result.stdout
    evaluation = roughcount.evaluate(unseen, tmp_path / "m")
    assert evaluation.scores.mae < 0.5 * constant_error(evaluation)
    assert evaluation.scores.coverage >= 0.8


@pytest.mark.parametrize("settings", [TINY_VIT, TINY_CNN | {"batch_megapixels": 0.05}])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(guesses, tmp_path, settings):
    assert_resumes_exactly("density", guesses, tmp_path, settings)


@pytest.mark.parametrize("step_seconds", [0.1, 2.0])
def test_the_schedule_ends_with_the_clock_on_any_machine(step_seconds):
    position, seconds_left = loop._Position(), 600.0
    while position.done < 1:
        seconds_left -= step_seconds
        loop._advance(position, 20, float("inf"), step_seconds, seconds_left)
        assert position.done == pytest.approx(min(1, 1 - seconds_left / 600))
    assert seconds_left == pytest.approx(0, abs=step_seconds * 1.01)


@pytest.mark.parametrize("settings", [TINY_CNN, TINY_VIT | {"frozen": False}])
def test_fine_tuning_in_mixed_precision(guesses, tmp_path, monkeypatch, settings):
    settings = settings | {"batch_megapixels": 0.03}
    assert_bfloat16_agrees(start_learner("density", guesses, tmp_path, settings), monkeypatch)


def test_a_short_budget_lowers_the_working_size_and_then_leaves_photos_out(guesses, tmp_path):
    spent = Budget(minutes=1, earlier_seconds=60)
    plan = start_learner("density", guesses, tmp_path, TINY_VIT, spent).plan
    assert plan.preprocessing.input_size((96, 96)) == (96, 96)
    assert len(plan.trained_on) == 20


def test_an_export_that_disagrees_is_refused(guesses, ink_model, tmp_path):
    learner = start_learner("density", guesses, tmp_path, TINY_CNN)
    preprocessing = learner.plan.preprocessing
    view, _ = preprocessing.read(guesses.with_name("1.png"))
    with pytest.raises(roughcount.TrainingError, match="disagrees"):
        export.check_graph(learner.network, preprocessing, ink_model / "model.onnx", view)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 1, "epochs": 1}, "not both"),
        ({"minutes": 0}, "above 0"),
        ({"from_model": "bundled", "backbone": "resnet18"}, "not both"),
        ({"from_model": "bundled", "method": "sr2"}, "cannot continue"),
        ({"from_model": "fast", "settings": {"hidden": 7}}, "do not fit"),
        ({"settings": {"relu": True}}, "relu can only be turned on"),
        ({"method": "magic"}, "density, progrocc, sr2"),
        ({"backbone": "no_such_net"}, "not a timm encoder"),
        ({"preset": "paper"}, "no preset.*bundled, fast"),
        ({"settings": {"froze": True}}, "no setting 'froze'.*frozen"),
        ({"settings": {"hidden": -1}}, "hidden"),
    ],
)
def test_bad_options_are_named_and_leave_nothing_behind(guesses, tmp_path, options, message):
    with pytest.raises(roughcount.TrainingError, match=message):
        roughcount.train(guesses, tmp_path / "m", **options)
    assert not list(tmp_path.iterdir())


def test_validating_on_training_photos_is_refused(guesses, tmp_path):
    with pytest.raises(roughcount.TrainingError, match="also training photos"):
        roughcount.train(guesses, tmp_path / "m", val=guesses)


def test_nothing_is_replaced_unasked(guesses, ink_model, tmp_path):
    with pytest.raises(roughcount.TrainingError, match="already holds a model"):
        roughcount.train(guesses, ink_model)
    with pytest.raises(roughcount.TrainingError, match="not a model folder"):
        roughcount.train(guesses, guesses.parent, overwrite=True)

    workspace = Workspace(tmp_path / "m")
    with pytest.raises(KeyboardInterrupt), workspace.claimed("first", overwrite=False):
        workspace.save("elapsed", 3600)
        with pytest.raises(roughcount.TrainingError, match="already training"):
            roughcount.train(guesses, tmp_path / "m", overwrite=True)
        raise KeyboardInterrupt
    with pytest.raises(roughcount.TrainingError, match="interrupted run with other"):
        roughcount.train(guesses, tmp_path / "m")
    assert workspace.load("elapsed") == 3600


@pytest.mark.download
def test_the_default_encoder_learns_from_a_few_guesses(guesses, unseen, tmp_path):
    evaluation = roughcount.evaluate(
        unseen, roughcount.train(guesses, output=tmp_path / "m", method="density")
    )
    assert evaluation.scores.mae < 0.35 * constant_error(evaluation)
