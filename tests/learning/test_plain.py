"""A ConvNeXt that is rebuilt from plain convolutions, to run wholly in eight bits."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from support.discs import disc_table
from support.learners import TINY_CNN, TINY_VIT, assert_resumes_exactly, batch_of, start_learner

import roughcount
from roughcount.errors import TrainingError
from roughcount.learning import export
from roughcount.learning.plain import Block, regress
from roughcount.learning.quantise import quantise

SMALL = TINY_CNN | {"crops": [96], "batch_megapixels": 0.02}
PLAIN = SMALL | {"plain": True}


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("plain") / "discs", 12)


def operations(graph, scratch):
    """Those that ONNX Runtime runs, once it has fused what it can."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(scratch / "fused.onnx")
    onnxruntime.InferenceSession(graph, options)
    return [node.op_type for node in onnx.load(scratch / "fused.onnx").graph.node]


def test_regression_finds_the_convolution_that_made_its_targets():
    torch.manual_seed(0)
    true, fitted = torch.nn.Conv2d(3, 5, 2, 2), torch.nn.Conv2d(3, 5, 2, 2)
    given = torch.randn(4, 3, 16, 20) + 2
    regress(fitted, given, true(given))
    torch.testing.assert_close(fitted.state_dict(), true.state_dict(), atol=2e-3, rtol=0)


@torch.no_grad()
def test_the_plain_network_starts_near_the_one_that_it_replaces(discs, tmp_path):
    learner = start_learner("density", discs, tmp_path, PLAIN)
    pixels = batch_of(learner, seed=5)[0].pixels[None]
    before, weights = learner.embed(pixels), sum(x.numel() for x in learner.parameters())
    learner.begin()
    assert (learner.embed(pixels) - before).square().mean() < 0.5 * before.var()
    assert sum(x.numel() for x in learner.parameters()) < weights


def test_all_its_convolutions_and_sums_run_in_eight_bits(discs, tmp_path):
    learner = start_learner("density", discs, tmp_path, PLAIN)
    learner.begin()
    export.write_graph(learner.network, learner.plan.preprocessing, tmp_path / "float.onnx")
    pictures = [each.pixels.numpy() for each in batch_of(learner)]
    assert quantise(tmp_path / "float.onnx", tmp_path / "int8.onnx", pictures)
    run = operations(tmp_path / "int8.onnx", tmp_path)
    layers = [type(each) for each in learner.network.modules()]
    assert run.count("QLinearConv") == layers.count(torch.nn.Conv2d) > 10
    assert run.count("QLinearAdd") == layers.count(Block) > 2
    assert not {"Conv", "FusedConv", "LayerNormalization"} & set(run)


def test_an_interrupted_run_resumes_exactly(discs, tmp_path):
    assert_resumes_exactly("density", discs, tmp_path, PLAIN)


def test_a_plain_model_is_made_from_a_parent_and_can_be_trained_on(discs, tmp_path):
    first = roughcount.train(discs, tmp_path / "first", epochs=1, settings=SMALL)
    plain = {"from_model": first.folder, "settings": {"plain": True}}
    second = roughcount.train(discs, tmp_path / "second", epochs=1, **plain)
    still = {"from_model": second.folder, "settings": {"learning_rate": 1e-12}}
    third = roughcount.train(discs, tmp_path / "third", epochs=1, **still)
    counts = [roughcount.load(x.folder).count(discs.with_name("1.png")) for x in (second, third)]
    np.testing.assert_allclose(*(each.map.cells for each in counts), rtol=1e-3, atol=1e-5)
    with pytest.raises(TrainingError, match="plain can only be turned on"):
        roughcount.train(discs, tmp_path / "m", from_model=third.folder, settings={"plain": False})


@pytest.mark.parametrize("settings", [TINY_VIT, TINY_CNN | {"backbone": "resnet18"}])
def test_another_kind_of_encoder_is_refused(discs, tmp_path, settings):
    with pytest.raises(TrainingError, match="plain needs an original ConvNeXt"):
        start_learner("density", discs, tmp_path, settings | {"plain": True, "frozen": False})
