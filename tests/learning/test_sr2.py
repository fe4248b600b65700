import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.discs import disc_table
from support.learners import assert_bfloat16_agrees, parts_without_gradient, start_learner

import roughcount
from roughcount.learning import loop
from roughcount.learning.budget import Budget
from roughcount.learning.methods.sr2 import convmlp, ranking
from roughcount.learning.methods.sr2 import learner as sr2_learner
from roughcount.learning.methods.sr2.network import clamp_keeping_sum
from roughcount.learning.methods.sr2.reasoning import ConvGRU, ScaleGraph
from roughcount.learning.methods.sr2.settings import PAPER, Settings

TINY = {"backbone": "convmlp_tiny", "tile": 96, "megapixels": 0.009, "dilations": (1, 2)}


@pytest.fixture(autouse=True)
def tiny_convmlp(monkeypatch):
    monkeypatch.setitem(
        convmlp.SIZES, "convmlp_tiny", convmlp.Size(16, 1, (1, 1, 1), (16, 32, 32), 2)
    )


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("discs") / "photos", 40, tile=12)


@pytest.mark.parametrize(("name", "millions"), [("s", 8.5), ("m", 16.9), ("l", 41.9)])
def test_convmlp_has_its_published_size_less_the_classifier(name, millions):
    with torch.device("meta"):
        encoder = convmlp.ConvMLP(convmlp.SIZES[f"convmlp_{name}"])
        levels = encoder(torch.zeros(2, 384, 384, 3, dtype=torch.uint8))
    assert sum(each.numel() for each in encoder.parameters()) / 1e6 == pytest.approx(
        millions, abs=0.1
    )
    assert [each.shape[2] for each in levels] == [48, 24, 12]


def pass_through(convolution, *weights):
    """Make a 3x3 convolution over 1x1 maps into a plain matrix without a bias."""
    with torch.no_grad():
        convolution.bias.zero_()
        convolution.weight[:, :, 1, 1] = torch.tensor(weights)


def cell(value):
    return torch.full((1, 1, 1, 1), value)


def test_equations_4_and_5_on_three_nodes():
    graph, step = ScaleGraph(1, 1, (1, 2, 3), rounds=1), math.log(3)
    pass_through(graph.edge, [1.0])
    messages = graph.messages([cell(0.0), cell(step), cell(2 * step)])
    # A difference of one step gates by 3/4, of two by 9/10, and of minus one by 1/4.
    expected = [3 / 4 + 2 * 9 / 10, 2 * 3 / 4, 1 / 4]
    assert [each.item() / step for each in messages] == pytest.approx(expected)


def test_equation_6_on_one_cell():
    unit = ConvGRU(1)
    pass_through(unit.gates, [math.log(3), 0.0], [0.0, 0.0])  # Update 3/4, reset 1/2.
    pass_through(unit.candidate, [1.0, 1.0])
    assert unit(cell(4.0), cell(1.0)).item() == pytest.approx(4 / 4 + 3 / 4 * math.tanh(1 + 2))


@given(st.integers(0, 10**6))
def test_equation_9_nests_five_regions(seed):
    regions = ranking.nested_regions(5, 0.75, np.random.default_rng(seed))
    starts, ends = regions[:, :2], regions[:, :2] + regions[:, 2:]
    assert starts[0].min() >= 0 and ends[0].max() <= 1
    assert (np.diff(starts, axis=0) > 0).all() and (np.diff(ends, axis=0) < 0).all()
    assert regions[4, 2:] == pytest.approx(regions[0, 2:] * 81 / 256)


@pytest.mark.parametrize(
    ("counts", "loss"),
    [([9.0, 5, 1], 0), ([5.0, 7, 1], 2.03), ([1.0, 2, 4], 1.03 + 3.03 + 2.03), ([3.0], 0)],
)
def test_equation_11_punishes_a_smaller_region_that_counts_more(counts, loss):
    assert ranking.ranking_loss(torch.tensor(counts), 0.03).item() == pytest.approx(loss)


def test_equation_10_is_l1_plus_the_weighted_ranking(tiles, tmp_path, monkeypatch):
    learner = start_learner("sr2", tiles, tmp_path, TINY)
    labels = np.array([each.low for each in learner._draw(np.random.default_rng(0))])
    monkeypatch.setattr(
        learner.network, "signed", lambda pixels: (torch.ones(len(pixels), 3, 3), 0)
    )
    monkeypatch.setattr(sr2_learner, "rank_maps", lambda *_: torch.tensor(10.0))
    assert learner(np.random.default_rng(0)).item() == pytest.approx(np.abs(labels - 9).mean() + 7)


def test_mixed_precision(tiles, tmp_path, monkeypatch):
    assert_bfloat16_agrees(start_learner("sr2", tiles, tmp_path, TINY), monkeypatch)


def test_clamping_keeps_the_sum():
    maps = torch.tensor([[[6.0, -2], [2, -2]], [[1, -3], [0, 0]], [[0, 0], [0, 0]]])
    assert clamp_keeping_sum(maps).tolist() == [[[3, 0], [1, 0]], *[[[0, 0], [0, 0]]] * 2]


@pytest.mark.parametrize(
    "ablation",
    [
        {},
        {"reasoning": False},
        {"convolution_stage": False},
        {"mlp_stages": 2},
        {"mlp_stages": 5},
        {"backbone": "test_convnext", "pretrained": False},
        {"backbone": "test_vit", "pretrained": False},
        PAPER | TINY | {"fixed_sides": (192, 96)},
    ],
)
def test_every_part_gets_a_gradient(tiles, tmp_path, ablation):
    learner = start_learner("sr2", tiles, tmp_path, TINY | ablation)
    # Under L1, a batch with as many counts too high as too low leaves the last bias alone.
    idle = []
    for seed in range(4):
        learner.zero_grad()
        learner(np.random.default_rng(seed)).backward()
        idle.append(set(parts_without_gradient(learner)))
    assert not set.intersection(*idle)


@pytest.mark.parametrize("module", ["reasoning", "encoder.convolution_stage"])
def test_each_module_changes_the_map(module):
    network, _ = sr2_learner.build_network(Settings(**TINY), download=False)
    pixels = torch.randint(0, 255, (2, 96, 96, 3), dtype=torch.uint8)
    with_it, _ = network.signed(pixels)
    if module == "reasoning":
        network.reasoning = None
    else:
        network.encoder.convolution_stage = torch.nn.Identity()
    assert not torch.allclose(with_it, network.signed(pixels)[0])


def test_ranking_has_a_gradient_in_real_training(tiles, tmp_path, monkeypatch):
    pulls = []

    def watched(maps, *rest):
        loss = ranking.rank_maps(maps, *rest)
        pulls.append(bool(torch.autograd.grad(loss, maps, retain_graph=True)[0].any()))
        return loss

    monkeypatch.setattr(sr2_learner, "rank_maps", watched)
    settings = TINY | {"learning_rate": 1e-2, "tile": 160, "megapixels": 0.025}
    learner = start_learner("sr2", tiles, tmp_path, settings, Budget(epochs=8))
    loop.fit(learner)
    assert np.mean(pulls) > 0.1
    assert learner.ranked_steps.tolist() == [sum(pulls), len(pulls)]


def test_photo_guesses_become_a_model_that_beats_a_constant(tmp_path):
    table = disc_table(tmp_path / "photos", 60, noise=0.1)
    settings = TINY | {"learning_rate": 5e-3, "rounds": 1}
    result = roughcount.train(table, tmp_path / "m", method="sr2", epochs=12, settings=settings)
    scores = result.card.history[-1].validation
    assert scores.mae < 0.5 * scores.constant_mae
    photo, trained_count = next(iter(result.held_out.items()))
    assert roughcount.load(result).count(photo).count == pytest.approx(trained_count, abs=0.05)
