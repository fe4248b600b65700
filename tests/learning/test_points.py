"""Learning from points, from tables with shares, and from a teacher's maps."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support.discs import disc_table
from support.ink import save_squares
from support.learners import TINY_CNN, TINY_VIT, context_for, start_learner

import roughcount
from roughcount.core.labels import Label, LabelledPhoto, Point, Region
from roughcount.counting.folder import ModelFolder
from roughcount.counting.graph import TiledGraph
from roughcount.counting.model import Model
from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning import gathering, loop
from roughcount.learning.budget import Budget
from roughcount.learning.data.crops import Crops
from roughcount.learning.data.shares import Shares
from roughcount.learning.data.targets import Targets
from roughcount.learning.data.teacher import map_targets, tile_targets
from roughcount.learning.data.windows import WindowSampler, zoom_up_to
from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.density.points import point_loss, wanted_maps
from roughcount.learning.orientation import fit_orientation
from roughcount.learning.smoothing import smooth
from roughcount.learning.validation import validate
from roughcount.progress import Progress

WHOLE = Preprocessing(min_pixels=1, max_pixels=10**6, multiple=16)


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return disc_table(tmp_path_factory.mktemp("discs") / "points", 30, points=True)


@pytest.fixture(scope="module")
def dotted(tmp_path_factory):
    """A black photo with a white square on each point."""
    places = np.random.default_rng(0).integers(10, (390, 290), (40, 2))
    pixels = np.zeros((300, 400), np.uint8)
    for x, y in places:
        pixels[y - 5 : y + 5, x - 5 : x + 5] = 255
    Image.fromarray(pixels).save(path := tmp_path_factory.mktemp("dotted") / "a.png")
    return LabelledPhoto(path, (400, 300), (Label.of_points(Point(*x, 10) for x in places),))


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from([96, 256, 700]))
def test_the_points_of_a_turned_crop_lie_on_their_things(dotted, seed, side):
    sampler = WindowSampler(
        [dotted.path], [Targets.marked(dotted)], WHOLE, zoom_up_to(1.4), turned=0.7
    )
    pixels, targets, _ = Crops(16)[sampler.draw(np.random.default_rng(seed), side)]
    x, y = (targets.points[:, :2] * pixels.shape[1::-1] / targets.size - 1e-6).astype(int).T
    assert (pixels[y, x] > 127).all()
    _, counts, *_ = wanted_maps(targets, (len(pixels) // 16, pixels.shape[1] // 16), 16)
    assert counts.sum() == pytest.approx(len(x)) == targets.low.item()


def test_sizes_are_learned_in_the_pixels_of_the_view(dotted):
    _, _, log_sizes, known = wanted_maps(Targets.marked(dotted), (30, 40), stride=20)
    assert np.exp(log_sizes[known > 0.01]) == pytest.approx(20, rel=1e-3)


def test_the_loss_wants_the_right_place_and_ignores_what_is_not_labelled(dotted):
    label = Label.of_points([Point(50, 50)], Region(0, 0, 200, 300))
    targets = Targets.marked(replace(dotted, labels=(label,)))
    maps = torch.zeros(3, 3, 4)
    maps[0, 0, 0] = maps[1, 0, 0] = maps[1, 2, 3] = maps[2, 2, 0] = 1
    right, with_more_outside, misplaced = point_loss(maps, None, targets, 100)
    assert right == with_more_outside < misplaced / 10


@pytest.mark.parametrize(
    ("chosen", "epochs"),
    [(TINY_VIT, 12), (TINY_CNN | {"batch_megapixels": 0.03, "learning_rate": 3e-3}, 12)],
)
def test_points_teach_the_count_and_the_size(discs, tmp_path, chosen, epochs):
    learner = start_learner("density", discs, tmp_path, chosen, Budget(epochs=epochs))
    loop.fit(learner)
    scores = validate(learner, None).scores
    assert scores.mae < 0.5 * scores.constant_mae
    view, _ = learner.plan.preprocessing.read(discs.with_name("1.png"))
    counts, _, _, sizes = learner.network(torch.from_numpy(view[None, :96, :96]))
    assert ((counts * sizes).sum() / counts.sum()).item() == pytest.approx(
        6 * len(view) / 96, rel=0.25
    )


def test_the_papers_methods_read_points_as_tiles(discs, tmp_path):
    context = context_for(discs, tmp_path)
    for example, tiles in zip(
        context.examples, tile_targets(context, context.examples), strict=True
    ):
        assert tiles.low.sum() == example.total.count
        assert len(tiles) == (9 if example.total.count else 1)


def test_a_table_is_drawn_by_its_share_whatever_it_holds(discs, tmp_path):
    tables = [
        discs,
        disc_table(tmp_path / "few", 4, seed=1, points=True).rename(tmp_path / "few/few.csv"),
    ]
    shares = gathering.shares_by_source(tables, {discs: 1, "few.csv": 3})
    examples = [
        replace(x, share=shares[x.table]) for x in gathering.from_tables(tables, None, Progress())
    ]
    paths, targets = [x.photo.path for x in examples], [Targets.marked(x.photo) for x in examples]
    sampler = WindowSampler(paths, targets, WHOLE, crowd_leaning=1, shares=Shares.of(examples))
    random = np.random.default_rng(0)
    folders = [sampler.draw(random, 64).path.parent.name for _ in range(300)]
    assert folders.count("few") / 300 == pytest.approx(0.75, abs=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": {"other.csv": 1}}, "other.csv, which is not among"),
        ({"shares": {"labels.csv": 0}}, "above 0"),
        ({"shares": {"labels.csv": 1}, "unlabelled": "photos"}, "photos has no --share"),
        ({"shares": {"labels.csv": 1}, "settings": {"base": "fast"}}, "--share does not apply"),
        ({"settings": {"teacher": "fast"}}, "together"),
    ],
)
def test_bad_shares_and_teachers_are_named(discs, tmp_path, options, message):
    with pytest.raises(roughcount.TrainingError, match=message):
        roughcount.train(discs, tmp_path / "m", **options)
    assert not list(tmp_path.iterdir())


def test_a_teachers_map_labels_a_photo(discs, ink_model, tmp_path):
    save_squares(tmp_path / "photos/a.png", 12)
    unlabelled = gathering.without_labels([tmp_path / "photos"], Progress())
    context = replace(context_for(discs, tmp_path), teacher=ModelFolder.open(ink_model))
    [targets] = map_targets(context, unlabelled)
    counts = wanted_maps(targets, (12, 20), 16)[1]
    assert counts.sum() == pytest.approx(12)
    assert counts[:, 0] == pytest.approx(1, abs=0.02)


def test_orientation_is_learned_only_if_the_features_show_it():
    random = np.random.default_rng(0)
    turns, noise = random.integers(4, size=150), random.normal(5, 1, (150, 8))
    features = noise + 5 * np.eye(8)[turns]
    weights = fit_orientation(features, turns)
    scores = np.column_stack([features, np.ones(150)]) @ np.array(weights).T
    assert np.mean(scores.argmax(axis=1) == turns) > 0.95
    assert fit_orientation(noise, turns, earlier=weights) == ()


@torch.no_grad()
def test_smoothing_evens_out_the_channels_and_changes_no_output():
    torch.manual_seed(0)
    encoder = Encoder("test_vit", [5], False, 96)
    norm = encoder.model.model.blocks[0].norm1
    norm.weight[3] = 100
    pixels = torch.randint(256, (2, 96, 96, 3), dtype=torch.uint8)
    before = encoder(pixels)
    smooth(encoder, lambda: encoder(pixels))
    torch.testing.assert_close(encoder(pixels), before, atol=1e-3, rtol=1e-3)
    assert norm.weight[3] < 15 * norm.weight.median()


def test_the_bundled_preset_makes_a_model_that_is_cut_at_its_seams(discs, ink_model, tmp_path):
    for number in (3, 9):
        save_squares(tmp_path / f"photos/{number}.png", number, (96, 96))
    tiny = TINY_VIT | {"width": 160, "windows": 8, "crops": [96], "batch_megapixels": 0.03}
    tiny |= {"max_megapixels": 0.037, "teacher": str(ink_model)}
    result = roughcount.train(
        discs,
        tmp_path / "m",
        val=[disc_table(tmp_path / f"scene{seed}", 5, seed) for seed in (1, 2)],
        preset="bundled",
        epochs=2,
        settings=tiny,
        unlabelled=tmp_path / "photos",
    )
    card, model = result.card, Model.open(result)
    assert isinstance(model.graph, TiledGraph) and "sizes" in model.graph.outputs
    assert (card.preprocessing.zooms, card.preprocessing.glance, card.scale) == (True, 0.45, None)
    assert card.saw_points and [run.teacher for run in card.history] == [True, False]
    assert (card.history[-1].photos, card.range.method, card.range.photos) == (32, "quantiles", 10)
    assert model.count(discs.with_name("1.png")).counted

    # Run whole, as another program would, it gives what its parts give.
    pixels = np.random.default_rng(0).integers(256, size=(1, 96, 288, 3), dtype=np.uint8)
    whole = onnxruntime.InferenceSession(result.folder / "model.onnx").run(
        ["map"], {"pixels": pixels}
    )
    assert whole[0].sum() == pytest.approx(model.graph(pixels[0]).map.sum(), rel=0.03)


@pytest.mark.download
def test_training_bundled_further_moves_its_head_and_keeps_its_encoder(discs, bundled, tmp_path):
    small = {"windows": 3, "crops": [280], "batch_megapixels": 0.1, "max_megapixels": 0.08}
    result = roughcount.train(
        discs,
        tmp_path / "m",
        val=disc_table(tmp_path / "scene", 5, 1),
        from_model="bundled",
        preset="bundled",
        epochs=4,
        settings=small,
    )
    pixels = np.array(Image.open(discs.with_name("1.png")).convert("RGB").resize((280, 280)))
    old, new = (x.graph.with_cell_features()(pixels) for x in (bundled.model, Model.open(result)))
    np.testing.assert_array_equal(old.cell_features[..., 256:], new.cell_features[..., 256:])
    assert not np.allclose(old.cell_features[..., :256], new.cell_features[..., :256], atol=1e-3)
    assert result.card.orientation == bundled.card.orientation
