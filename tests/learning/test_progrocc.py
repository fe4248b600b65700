import json
import math

import numpy as np
import open_clip
import pytest
import torch
from support.discs import disc_table
from support.ink import write_ink_model
from support.learners import (
    TINY_CNN,
    Interrupting,
    assert_bfloat16_agrees,
    assert_resumes_exactly,
    batch_of,
    context_for,
    held_out_scores,
    parts_without_gradient,
    start_learner,
)
from torch.nn.functional import normalize

import roughcount
from roughcount.learning import run
from roughcount.learning.budget import Budget
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.windows import WindowSampler
from roughcount.learning.methods import find_method
from roughcount.learning.methods.progrocc import estimation
from roughcount.learning.methods.progrocc.adapter import Adapter
from roughcount.learning.methods.progrocc.clip import ImageTower, encode_prompts, load_clip
from roughcount.learning.methods.progrocc.learner import rough_labels
from roughcount.learning.methods.progrocc.settings import PAPER, Settings
from roughcount.learning.methods.progrocc.tiles import draw_countable

TINY = {"backbone": "tiny-clip", "weights": None, "megapixels": 0.009, "batch": 16}


@pytest.fixture(scope="module", autouse=True)
def tiny_clip(tmp_path_factory):
    config = {
        "embed_dim": 32,
        "init_logit_scale": math.log(100),
        "vision_cfg": {
            "image_size": 48,
            "layers": 3,
            "width": 32,
            "head_width": 8,
            "patch_size": 8,
        },
        "text_cfg": {
            "context_length": 24,
            "vocab_size": 49408,
            "width": 16,
            "heads": 2,
            "layers": 1,
        },
    }
    folder = tmp_path_factory.mktemp("clip")
    (folder / "tiny-clip.json").write_text(json.dumps(config))
    # A step of Adam changes a layer in proportion to its width, and the real one has 768.
    config["embed_dim"] = config["vision_cfg"]["width"] = 192
    config["vision_cfg"] |= {"head_width": 48, "patch_size": 12}
    config["text_cfg"]["width"] = 64
    (folder / "wide-clip.json").write_text(json.dumps(config))
    open_clip.add_model_config(folder)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("discs") / "photos", 24, tile=12)


@pytest.mark.parametrize(
    ("count", "labels"), [(123, [150, 125, 123]), (0, [50, 5, 0]), (999, [950, 995, 999])]
)
def test_stage_labels(count, labels):
    assert [estimation.stage_labels(torch.tensor(count), p) for p in (100, 10, 1)] == labels


def test_algorithm_1_reaches_every_count_from_its_three_prompts():
    similarities = torch.zeros(1000, 1000)
    for count in range(1000):
        hundreds, tens, _ = f"{count:03}"
        similarities[count, int(f"{hundreds}50")] = 1
        similarities[count, int(f"{hundreds}{tens}5")] = 2
        similarities[count, count] = 3
    assert estimation.decode_progressively(similarities).tolist() == list(range(1000))


def test_algorithm_1_never_looks_outside_the_digits_it_has_chosen():
    similarities = torch.zeros(1, 1000)
    similarities[0, [777, 875, 150, 125, 123, 133]] = torch.tensor([9.0, 8, 1, 1, 2, 5])
    assert estimation.decode_progressively(similarities).item() == 123


def test_decoding_allows_for_how_rare_each_prompt_is():
    logits, seen = torch.zeros(1, 1000), torch.zeros(1000)
    seen[[12, 13, 47, 955]] = torch.tensor([300.0, 600, 99, 1])
    # The rare 950 is a little likelier for this tile, and 750 was never a label.
    logits[0, [750, 950, 12]] = torch.tensor([9.0, 2, 1])

    def decoded(power):
        return estimation.decode_progressively(logits, seen, power).item()

    assert decoded(0) // 100 == 7
    assert [decoded(power) for power in (0.2, 0.5, 2)] == [955, 12, 13]


@pytest.mark.parametrize("decoding", ["progressive", "flat"])
def test_equation_5_alone_answers_only_what_was_a_label(tiles, tmp_path, decoding):
    settings = TINY | {"contrastive_weight": 1, "stage_weight": 0, "decoding": decoding}
    learner = start_learner("progrocc", tiles, tmp_path, settings)
    learner(batch_of(learner))
    network = learner.network
    assert network.labels_seen.sum() == TINY["batch"]
    assert network.labels_seen[network.decode(normalize(torch.randn(50, 32)))].all()
    network.load_state_dict({k: v for k, v in network.state_dict().items() if k != "labels_seen"})


def test_window_noise_makes_the_whole_window_rough(tiles, tmp_path):
    learner = start_learner("progrocc", tiles, tmp_path, TINY | {"window_noise": 0.2})
    guesses = np.array([each.guesses for each in batch_of(learner) if each.guesses[1]])
    assert ((guesses[:, 1] / guesses[:, 0] > 1.05) & (guesses[:, 1] / guesses[:, 0] <= 1.5)).all()


def test_equations_1_and_5_on_two_tiles():
    logits, counts = torch.zeros(2, 1000), torch.tensor([123, 7])
    logits[0, 123], logits[0, 7], logits[1, 7] = math.log(6), math.log(2), math.log(3)
    # The pairs are [[6, 2], [1, 3]] after exp. Rows give 6/8 and 3/4; columns 6/7 and 3/5.
    units = -math.log(6 / 8 * 3 / 4 * 6 / 7 * 3 / 5) / 4
    assert estimation.contrastive_loss(logits, counts).item() == pytest.approx(units)
    total = estimation.progressive_contrastive_loss(logits, counts)
    assert total.item() == pytest.approx(units + 2 * math.log(2))


def test_only_the_stage_loss_pushes_down_a_prompt_that_no_tile_carries():
    logits, counts = torch.zeros(2, 1000), torch.tensor([123, 123])
    logits[:, 950] = math.log(11)
    logits.requires_grad_()
    [paper] = torch.autograd.grad(estimation.progressive_contrastive_loss(logits, counts), logits)
    loss = estimation.stage_loss(logits, counts)
    assert loss.item() == pytest.approx(math.log(20) + 2 * math.log(10))
    assert paper[0, 950] == 0 < torch.autograd.grad(loss, logits)[0][0, 950]


def test_a_spread_label_credits_its_neighbours_and_the_digits_that_were_chosen():
    # With a deviation of 20, the edge at 199.5 is 0.025 deviations below the count.
    shares = estimation.bin_shares(torch.tensor([200, 0]), torch.tensor([0, 0]), 100, 0.1)
    assert shares[0].tolist() == pytest.approx([0, 0.49, 0.51, *[0] * 7], abs=1e-3)
    assert shares[1].tolist() == [1, *[0] * 9]

    logits = torch.zeros(1, 1000)
    logits[0, 50] = 1
    loss = estimation.stage_loss(logits.requires_grad_(), torch.tensor([130]), spread=0.1)
    [gradient] = torch.autograd.grad(loss, logits)
    assert gradient[0, 95] < 0 < gradient[0, 15]


def test_the_adapter_follows_equations_6_to_9():
    adapter, (x, y, z) = Adapter(pairs=2, length=3), torch.eye(3)
    assert torch.equal(adapter(x[None]), x[None] / 2)

    adapter.update(x, y, threshold=0.2, mix=0.1)
    assert adapter.values[0].tolist() == pytest.approx([0.1, 0.9, 0])
    assert adapter.query(-x[None]).item() == 0  # Nearer to the empty slot, which may not win.
    assert adapter(x[None])[0].tolist() == pytest.approx([0.55, 0.45, 0])

    adapter.update(z, x, threshold=0.2, mix=0.1)  # Its value is far from the text: a new pair.
    adapter.update(torch.tensor([0.6, 0.8, 0]), y, threshold=0.2, mix=0.1)  # 0.14 away: key only.
    assert adapter.keys[0].tolist() == pytest.approx([2 / 5**0.5, 1 / 5**0.5, 0])
    assert adapter.values[0].tolist() == pytest.approx([0.1, 0.9, 0])

    adapter.update(y, z, threshold=0.2, mix=0.1)  # Slot 1 has now gone unchanged longest.
    assert adapter.keys[1].tolist() == [0, 1, 0]
    assert adapter.values[1].tolist() == pytest.approx([0, 0.1, 0.9])


def test_rough_labels_are_redrawn_between_the_guesses(tmp_path):
    table = disc_table(tmp_path / "photos", 1)
    table.write_text("image,count\n0.png,95\n0.png,104\n0.png,100\n")
    targets = Targets.spanning(context_for(table, tmp_path).examples[0].photo)
    torch.manual_seed(0)
    guesses = np.tile([targets.low[0], targets.high[0]], (500, 1))
    assert set(rough_labels(guesses.tolist()).tolist()) == set(range(95, 105))


def test_a_training_tile_of_more_than_999_is_split(tiles, tmp_path):
    learner = start_learner("progrocc", tiles, tmp_path, TINY | {"cache": False})
    example = learner.plan.trained_on[0]
    regions = Targets.of(example.photo).regions
    full = Targets(regions, np.full(64, 100.0), np.full(64, 100.0), (96, 96), tiles=True)
    sampler = WindowSampler([example.photo.path], [full], learner.plan.preprocessing, augment=False)
    assert sampler.draw(np.random.default_rng(0)).targets.high.sum() == 1600
    assert draw_countable(sampler, np.random.default_rng(0)).targets.high.sum() == 400


def assert_shortcuts_match_open_clip(clip, tuned_blocks):
    tower = ImageTower(clip.visual, tuned_blocks)
    pixels = torch.randint(0, 255, (2, tower.side, tower.side, 3), dtype=torch.uint8)
    tokens = open_clip.tokenize([f"about {n}" for n in range(98, 102)], clip.context_length)
    with torch.no_grad():
        expected = normalize(clip.encode_image(tower.normalise(pixels)))
        torch.testing.assert_close(tower.upper(tower.lower(pixels)), expected, atol=1e-4, rtol=0)
        table = encode_prompts(clip, "about {}", range(98, 102))
        torch.testing.assert_close(table, normalize(clip.encode_text(tokens)), atol=1e-4, rtol=0)


@pytest.mark.parametrize("tuned_blocks", [1, 2, 12])
def test_the_two_halves_and_the_short_prompts_equal_open_clip(tuned_blocks):
    clip = load_clip("tiny-clip", None)
    torch.nn.init.normal_(clip.visual.transformer.resblocks[-1].attn.in_proj_bias)
    assert_shortcuts_match_open_clip(clip, tuned_blocks)


def test_a_model_from_before_the_depth_setting_goes_on_with_all_its_blocks(tiles, tmp_path):
    def blocks(inherited):
        method, context = find_method("progrocc"), context_for(tiles, tmp_path)
        learner = method.start(context, method.resolve(inherited, None, TINY | {"cache": False}))
        return len(learner.network.tower.visual.transformer.resblocks)

    assert (blocks({}), blocks({"tuned_blocks": 1})) == (2, 3)


@pytest.mark.download
def test_the_real_clip():
    defaults = Settings()
    clip = load_clip(defaults.backbone, defaults.weights)
    assert_shortcuts_match_open_clip(clip, defaults.tuned_blocks)
    first, second = encode_prompts(clip, defaults.prompt, range(123, 125))
    assert 0.99 < first @ second < 1
    assert clip.logit_scale.exp().item() == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "first_block_is_tuned"),
    [
        ({}, False),
        (PAPER, True),
        (PAPER | {"decoding": "flat"}, True),
        ({"decoding": "flat"}, False),
    ],
)
def test_every_tuned_part_gets_a_gradient(tiles, tmp_path, settings, first_block_is_tuned):
    learner = start_learner("progrocc", tiles, tmp_path, settings | TINY)
    learner(batch_of(learner)).backward()
    first_block = learner.network.tower.visual.transformer.resblocks[0]
    assert not parts_without_gradient(learner)
    assert (first_block.ln_1.weight.grad is not None) == first_block_is_tuned
    assert not learner.network.prompts.requires_grad


def test_mixed_precision(tiles, tmp_path, monkeypatch):
    settings = TINY | {"cache": False, "tuned_blocks": 2}
    assert_bfloat16_agrees(start_learner("progrocc", tiles, tmp_path, settings), monkeypatch)


def test_it_learns_at_its_default_rate(tmp_path):
    table = disc_table(tmp_path / "photos", 60, tile=12)
    # A random text tower puts no number near its hundreds, which the adapter relies on.
    settings = TINY | {"backbone": "wide-clip", "prompt": "{}", "adapter": False}
    scores = held_out_scores(
        start_learner("progrocc", table, tmp_path, settings, Budget(epochs=30))
    )
    assert scores.mae < 0.5 * scores.constant_mae


@pytest.mark.parametrize("cache", [True, False])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tiles, tmp_path, cache):
    if cache:
        with pytest.raises(KeyboardInterrupt):
            start_learner(
                "progrocc", tiles, tmp_path / "broken", TINY, None, Interrupting("Encoding tiles")
            )
    assert_resumes_exactly("progrocc", tiles, tmp_path, TINY | {"cache": cache})


def test_the_adapter_and_the_decoding_each_change_the_counts(tiles, tmp_path):
    learner = start_learner("progrocc", tiles, tmp_path, TINY)
    network, images = learner.network, normalize(torch.randn(50, 32))
    plain = network.decode(images)
    learner.finish()
    adapted = network.decode(images)
    network.progressive = False
    assert not torch.equal(plain, adapted)
    assert not torch.equal(adapted, network.decode(images))


def test_a_teacher_that_saw_tile_counts_of_these_photos_is_refused(tmp_path):
    context = context_for(table := disc_table(tmp_path / "photos", 4), tmp_path)
    teacher = write_ink_model(
        tmp_path / "teacher", seen=[each.fingerprint for each in context.examples]
    )
    with pytest.raises(roughcount.TrainingError, match="has seen tile counts"):
        roughcount.train(
            table, tmp_path / "m", method="progrocc", settings={"teacher": str(teacher)}
        )


def test_photo_guesses_become_a_model_folder_through_a_teacher(tmp_path, monkeypatch):
    real_run = run.run

    def run_without_downloads(request, progress):
        if request.method == "density":
            request.settings.update(TINY_CNN, tile=96, backbone="test_vit")
        return real_run(request, progress)

    monkeypatch.setattr(run, "run", run_without_downloads)
    table = disc_table(tmp_path / "photos", 24, noise=0.1)
    result = roughcount.train(table, tmp_path / "m", method="progrocc", epochs=2, settings=TINY)
    assert [(run.method, run.teacher) for run in result.card.history] == [
        ("density", True),
        ("progrocc", False),
    ]
    photo, trained_count = next(iter(result.held_out.items()))
    estimate = roughcount.load(result).count(photo)
    assert estimate.map.shape == (2, 2)
    assert estimate.count == pytest.approx(trained_count)
