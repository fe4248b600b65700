"""Learning from another model: its features, its weights, and fewer of its blocks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.discs import disc_table
from support.learners import TINY_CNN, context_for

import roughcount
from roughcount.counting.folder import ModelFolder
from roughcount.counting.preprocessing import Preprocessing
from roughcount.inputs.drawn_scene import draw_scene
from roughcount.learning import gathering
from roughcount.learning.data.crops import Crops
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.windows import WindowSampler, zoom_up_to
from roughcount.learning.encoders import Encoder
from roughcount.learning.folding import fold_scales
from roughcount.learning.methods import find_method
from roughcount.learning.methods.density.following import seen_through
from roughcount.progress import Progress


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("discs") / "points", 12, points=True)


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    """Red tells a pixel's row, and green its column."""
    pixels = np.dstack([*np.indices((200, 250)), np.zeros((200, 250))]).astype(np.uint8)
    Image.fromarray(pixels).save(path := tmp_path_factory.mktemp("ramps") / "a.png")
    return path, pixels


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from([64, 128, 400]))
def test_a_teachers_features_lie_on_the_cells_that_show_their_place(ramps, seed, side):
    path, grid = ramps
    targets = Targets.of_points(np.ones((1, 4)), (0, 0, 250, 200), (250, 200))
    whole = Preprocessing(min_pixels=1, max_pixels=10**6, multiple=16)
    sampler = WindowSampler([path], [targets], whole, zoom_up_to(1.4), turned=0.7)
    pixels, _, window = Crops(16)[sampler.draw(np.random.default_rng(seed), side)]
    cells = np.array(Image.fromarray(pixels.numpy()).reduce(16), float)
    np.testing.assert_allclose(seen_through(window, grid, cells.shape[:2]), cells, atol=2)


def test_only_unlabelled_photos_pull_a_student_towards_its_teachers_features(discs, tmp_path):
    (tmp_path / "photos").mkdir()
    draw_scene(40).image.resize((256, 192)).save(tmp_path / "photos/a.png")
    [photo] = gathering.without_labels([tmp_path / "photos"], Progress())
    context = context_for(discs, tmp_path)
    context = replace(context, teacher=ModelFolder.open("fast"), unlabelled=[photo])
    method = find_method("density")
    learner = method.start(context, method.resolve({}, None, TINY_CNN))
    windows = [learner.sampler.draw(np.random.default_rng(seed), 96) for seed in range(100)]
    own, other = (
        learner.data.dataset[next(x for x in windows if (x.path == photo.photo.path) == wanted)]
        for wanted in (True, False)
    )

    def loss(crop):
        return learner.following(learner.embed(crop.pixels[None])[0], crop.window)

    assert loss(other) == 0
    first, optimisers = loss(own).item(), learner.optimisers()
    for _ in range(30):
        learner.zero_grad()
        learner([own]).backward()
        for optimiser in optimisers:
            optimiser.step()
    assert loss(own) < 0.7 * first


def test_a_skipped_block_stays_out_of_a_model_and_its_children(discs, tmp_path):
    def train(name, **options):
        return roughcount.train(discs, tmp_path / name, epochs=1, **options).folder

    whole = train("whole", settings=TINY_CNN, method="density")
    thin = train("thin", from_model=whole, settings={"skip": ["stages_2.blocks.1"]})
    child = train("child", from_model=thin, method="density")
    for folder, has_it in [(whole, True), (thin, False), (child, False)]:
        assert (b"stages_2.blocks.1" in (folder / "weights.safetensors").read_bytes()) == has_it
    with pytest.raises(roughcount.TrainingError, match="which the starting model lacks"):
        train("restored", from_model=thin, settings={"skip": []})
    with pytest.raises(roughcount.TrainingError, match="fine-tuned, not frozen"):
        train("frozen", from_model="bundled", settings={"skip": ["model.blocks.7"]})
    with pytest.raises(roughcount.TrainingError, match=r"Choose from: stages_0\.blocks\.0"):
        train("wrong", from_model=whole, settings={"skip": ["stages_0"]})


def test_a_blend_ends_part_of_the_way_from_its_parent(discs, tmp_path):
    method, parent = find_method("density"), ModelFolder.open("fast")
    settings = method.resolve(parent.card.settings, "fast", {"blend": 0.25})
    learner = method.start(replace(context_for(discs, tmp_path), parent=parent), settings)
    before = learner.network.heads.bias.item()
    learner.network.heads.bias.data += 4
    learner.finish()
    assert learner.network.heads.bias.item() == pytest.approx(before + 1)
    with pytest.raises(roughcount.TrainingError, match="blend needs --from"):
        roughcount.train(discs, tmp_path / "m", preset="fast", settings={"blend": 0.5})


@torch.no_grad()
@pytest.mark.parametrize("backbone", ["test_convnext", "convnext_atto"])
def test_folding_the_scales_changes_no_output(backbone):
    torch.manual_seed(0)
    encoder = Encoder(backbone, [1], False)
    for name, parameter in encoder.named_parameters():
        if name.endswith(("gamma", "fc2.bias")):
            parameter.normal_()
    pixels = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    before = encoder(pixels)
    fold_scales(encoder)
    assert not [name for name, _ in encoder.named_parameters() if name.endswith("gamma")]
    torch.testing.assert_close(encoder(pixels), before, atol=1e-4, rtol=1e-4)


def test_an_empty_window_is_worn_like_any_other(ramps):
    targets = Targets.blank((0, 0, 250, 200), (250, 200))
    whole = Preprocessing(min_pixels=1, max_pixels=10**6, multiple=16)
    window = WindowSampler([ramps[0]], [targets], whole).draw(np.random.default_rng(0), 64)
    crops = Crops(16, lambda image: torch.full((3, *image.size[::-1]), 7), disguised=True)
    assert crops[window].targets.empty and (crops[window].pixels == 7).all()
