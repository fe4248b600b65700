import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.discs import disc_table
from support.learners import (
    assert_bfloat16_agrees,
    assert_resumes_exactly,
    batch_of,
    held_out_scores,
    parts_without_gradient,
    start_learner,
)

import roughcount
from roughcount.learning.budget import Budget
from roughcount.learning.data.crops import cut
from roughcount.learning.methods import find_method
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
    messages = graph.messages(torch.stack([cell(0.0), cell(step), cell(2 * step)]))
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
    learner = start_learner("sr2", tiles, tmp_path, TINY | {"region_weight": 0})
    batch = batch_of(learner)
    labels = np.array([each.targets.low.sum() for each in batch])
    monkeypatch.setattr(
        learner.network, "signed", lambda pixels: (torch.ones(len(pixels), 3, 3), 0)
    )
    monkeypatch.setattr(sr2_learner, "rank_maps", lambda *_: torch.tensor(10.0))
    assert learner(batch).item() == pytest.approx(np.abs(labels - 9).mean() + 7)


def test_mostly_empty_regions_pull_towards_their_mean_even_from_below_zero():
    def slope(count):
        sums = torch.full((10,), count, requires_grad=True)
        sr2_learner.region_loss(sums, torch.tensor([0.0] * 9 + [2.0])).backward()
        return sums.grad.sum()

    assert slope(-1.0) < slope(0.15) < 0 < slope(0.25)


@pytest.mark.parametrize("backbone", [Settings().backbone, "convmlp_s"])
def test_by_default_every_tap_of_every_dilated_node_sees_real_cells(backbone):
    network, tile = sr2_learner.build_network(Settings(backbone=backbone), download=False)
    network.signed(torch.randint(255, (1, tile, tile, 3), dtype=torch.uint8))[0].sum().backward()
    for graph in network.reasoning.graphs:
        assert len({node[0].dilation for node in graph.nodes}) == 3
        for node in graph.nodes:
            assert node[0].weight.grad.abs().sum(dim=(0, 1)).all()


def test_a_model_from_before_fitted_dilations_goes_on_with_its_own():
    settings = find_method("sr2").resolve({"backbone": "convmlp_s", "tile": 192}, None, {})
    network, _ = sr2_learner.build_network(settings, download=False)
    assert [node[0].dilation[0] for node in network.reasoning.graphs[0].nodes] == [4, 8, 16]


def test_a_setting_of_convmlp_chooses_it():
    assert Settings(mlp_stages=2).backbone == Settings(checkpoint="a.pth").backbone == "convmlp_s"


@pytest.mark.parametrize("tile", [12, 48])
def test_the_papers_preset_keeps_its_sides_and_adds_nothing(tmp_path, tile):
    table = disc_table(tmp_path / "photos", 6, tile=tile)
    learner = start_learner("sr2", table, tmp_path, PAPER | TINY | {"fixed_sides": (192, 192)})
    assert learner.plan.preprocessing.input_size((96, 96)) == (192, 192)
    assert not learner.clips_gradients
    for window in learner.data.draw(np.random.default_rng(0)):
        view, _ = learner.plan.preprocessing.read(window.path)
        counted = cut(torch.from_numpy(view), 96)
        assert (counted == learner.data.dataset[window].pixels).flatten(1).all(dim=1).any()


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tiles, tmp_path):
    assert_resumes_exactly("sr2", tiles, tmp_path, TINY | {"jitter": True})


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
        learner(batch_of(learner, seed)).backward()
        idle.append(set(parts_without_gradient(learner)))
    assert not set.intersection(*idle)


def test_a_frozen_transformer_still_learns_in_its_last_third(tiles, tmp_path):
    settings = TINY | {"backbone": "test_vit", "pretrained": False}
    learner = start_learner("sr2", tiles, tmp_path, settings)
    learner.network.encoder.freeze_slow_parts()
    learner(batch_of(learner)).backward()
    transformer = learner.network.encoder.model.model
    learns = [block.mlp.fc1.weight.grad is not None for block in transformer.blocks]
    assert learns == [False] * 4 + [True] * 2
    assert transformer.pos_embed.grad is None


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


def test_it_learns_from_tiles_at_its_default_rate_with_ranking(tiles, tmp_path, monkeypatch):
    pulls = []

    def watched(maps, *rest):
        loss = ranking.rank_maps(maps, *rest)
        pulls.append(bool(torch.autograd.grad(loss, maps, retain_graph=True)[0].any()))
        return loss

    monkeypatch.setattr(sr2_learner, "rank_maps", watched)
    learner = start_learner("sr2", tiles, tmp_path, TINY, Budget(epochs=16))
    scores = held_out_scores(learner)
    assert scores.mae < 0.4 * scores.constant_mae
    assert np.mean(pulls) > 0.1
    assert learner.ranked_steps.tolist() == [sum(pulls), len(pulls)]


def test_photo_guesses_become_a_model_that_beats_a_constant(tmp_path, ink_model):
    table = disc_table(tmp_path / "photos", 60, noise=0.1)
    settings = TINY | {"rounds": 1, "teacher": str(ink_model)}
    result = roughcount.train(table, tmp_path / "m", method="sr2", epochs=10, settings=settings)
    scores = result.card.history[-1].validation
    assert scores.mae < 0.5 * scores.constant_mae
    assert "teacher" not in result.card.settings
    photo, trained_count = next(iter(result.held_out.items()))
    assert roughcount.load(result).count(photo).count == pytest.approx(trained_count, abs=0.05)
