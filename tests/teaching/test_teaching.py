"""Plain `train`, on bases whose answers can be worked out by hand."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support.bases import (
    BLACK,
    BLUE,
    BROWN,
    RED,
    SIDE,
    guessed,
    labelled,
    scene,
    scenes,
    table_of,
    write_base,
)

import roughcount
from roughcount.core.labels import Label, Region
from roughcount.counting.card import fingerprint
from roughcount.counting.folder import ModelFolder
from roughcount.counting.intervals import Quantiles
from roughcount.counting.model import Model
from roughcount.learning import training
from roughcount.learning.bias_correction import correction
from roughcount.learning.budget import Budget
from roughcount.learning.heads.fit import first_within_noise
from roughcount.learning.heads.fitter import HeadFitter
from roughcount.learning.split import survey
from roughcount.progress import Progress

WHITE = (255, 255, 255)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("bases") / "sharp")


@pytest.fixture(scope="module")
def reds(tmp_path_factory):
    return scenes(tmp_path_factory.mktemp("scenes") / "reds", RED, BLUE)


@pytest.fixture
def teach(base, tmp_path):
    def run(photos, name="model", settings=None, **options):
        table = table_of(photos, tmp_path / "labels.csv")
        settings = {"base": base} if settings is None else settings
        return roughcount.train(table, tmp_path / name, settings=settings, **options)

    return run


@pytest.fixture
def passes(monkeypatch):
    """The shape of each picture that is encoded."""
    shapes, encode = [], Model.encode

    def noting(model, photo):
        shapes.append(model.card.preprocessing.read(photo)[0].shape)
        return encode(model, photo)

    monkeypatch.setattr(Model, "encode", noting)
    return shapes


def count(result, *squares):
    return roughcount.load(result).count(scene(np.random.default_rng(9), *squares))


def examples(photos):
    return survey(photos, Progress())


def test_guesses_teach_a_thing_that_the_base_cannot_see(teach, reds, tmp_path):
    result = teach(guessed(reds), subject=" seals ", ground_resolution=0.02)
    estimate = count(result, (40, RED), (50, BLUE))
    assert estimate.count == pytest.approx(40, rel=0.08)
    assert count(result, (40, BLUE)).count < 1
    assert (estimate.subject, estimate.cautions) == ("seals", ())

    card, run = result.card, result.card.history[-1]
    assert (card.settings["fit"], card.preprocessing.zooms) == ("new", False)
    assert card.preprocessing.metres_per_pixel == 0.02
    assert (run.photos, run.photo_guesses, len(card.history)) == (30, 30, 2)
    assert run.validation.mae < run.validation.constant_mae / 3 < run.validation.parent_mae
    assert sorted(each.name for each in tmp_path.iterdir()) == ["labels.csv", "model"]
    assert str(tmp_path.parent) not in (result.folder / "card.json").read_text()


def test_the_taught_model_keeps_its_scale(teach, reds):
    counter, paths = roughcount.load(teach(guessed(reds))), list(reds)[1:5]
    parts = [counter.count(path).count for path in paths]
    tiles = [np.array(Image.open(path)) for path in paths]
    joined = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
    assert counter.count(joined).count == pytest.approx(sum(parts), rel=0.02)
    copy = Image.open(paths[0]).resize((3 * SIDE, 3 * SIDE))
    assert counter.count(copy).count == pytest.approx(parts[0], rel=0.1)


def test_a_base_that_counts_decoys_too_is_corrected_and_keeps_its_map(teach, tmp_path):
    result = teach(guessed(scenes(tmp_path / "photos", BLACK, BROWN)))
    assert (result.card.settings["fit"], result.card.preprocessing.zooms) == ("multiplier", True)
    assert count(result, (20, BLACK), (50, BROWN)).count == pytest.approx(20, rel=0.15)


def test_without_a_gain_the_counts_are_the_bases(teach, base, tmp_path):
    result = teach(guessed(scenes(tmp_path / "photos", BLACK, BLUE)))
    assert "no gain" in result.remarks[0]
    assert (result.folder / "model.onnx").read_bytes() == (base / "model.onnx").read_bytes()
    assert count(result, (33, BLACK)).count == 33


def test_the_base_with_the_lower_error_is_chosen(base, reds, tmp_path):
    dull, photos = write_base(tmp_path / "dull", sees_colour=False), examples(guessed(reds))
    for bases in ([dull, base], [base, dull]):
        assert HeadFitter(tmp_path / "encoded", bases).fit(photos).trial.base.model.name == "sharp"


def test_a_later_candidate_must_be_clearly_better():
    plain = np.random.default_rng(0).uniform(0.2, 0.3, 30)
    # A gain on one photo is chance. A gain on all of them is not.
    lucky = plain + np.where(np.arange(30), 0.001, -0.2)
    assert lucky.mean() < plain.mean()
    assert first_within_noise(np.array([plain, lucky])) == 0
    assert first_within_noise(np.array([plain, lucky, plain - 0.02])) == 2


def test_a_table_with_classes_teaches_each_of_them(teach, tmp_path):
    random, photos = np.random.default_rng(0), []
    for index in range(24):
        numbers = random.integers(5, 60, 2)
        scene(random, *zip(numbers, (RED, BLUE), strict=True)).save(
            path := tmp_path / f"{index}.png"
        )
        guesses = zip(
            ("red", "blue"), (numbers * random.uniform(0.85, 1.15, 2)).round(), strict=True
        )
        # One photo has no guess at its blue squares, which must not be read as none.
        labels = [Label(n, n, class_name=name) for name, n in guesses][: 2 if index else 1]
        photos.append(labelled(path, *labels))
    result = teach(photos)
    estimate = count(result, (40, RED), (15, BLUE), (20, WHITE))
    red, blue = estimate.classes["red"], estimate.classes["blue"]
    assert (red.count, blue.count) == pytest.approx((40, 15), rel=0.1)
    assert estimate.count == pytest.approx(red.count + blue.count)
    assert 25 < red.low < 40 < red.high < 55 and 5 < blue.low < 15 < blue.high < 25
    assert (result.card.history[-1].photos, result.card.history[-1].validation.photos) == (24, 23)

    further = teach(guessed(scenes(tmp_path / "reds", RED, BLUE)), "one", {}, from_model=result)
    assert not further.card.classes
    assert count(further, (30, RED), (30, BLUE)).count == pytest.approx(30, rel=0.1)
    with pytest.raises(roughcount.TrainingError, match="labels of blue name 1"):
        teach([photos[0], photos[1], replace(photos[0], path=photos[2].path)], "few")


def with_card(base, folder, **changes):
    shutil.copytree(base, folder)
    card = ModelFolder.open(base).card.derive(**changes)
    (folder / "card.json").write_text(card.model_dump_json())
    return folder


def test_only_a_model_that_keeps_the_bases_map_turns_photos_upright(teach, base, reds, tmp_path):
    # By these weights every photo looks as if it lay on its side.
    weights = tuple((0.0, 0.0, 0.0, bias) for bias in (0.0, 5.0, 0.0, 0.0))
    settings = {"base": with_card(base, tmp_path / "turning", orientation=weights)}
    for name, decoy, kind in (("plain", BLUE, "none"), ("decoys", BROWN, "multiplier")):
        card = teach(guessed(scenes(tmp_path / name, BLACK, decoy)), kind, settings).card
        assert (card.settings["fit"], card.orientation) == (kind, weights)
    assert teach(guessed(reds), "new", settings).card.orientation == ()


def test_a_taught_bundled_counts_a_turned_photo_as_bundled_does(real_data, bundled, tmp_path):
    folder = real_data / "shanghaitech/part_B"
    paths = [folder / f"train_data/images/IMG_{number}.jpg" for number in (1, 2, 3)]
    photos = guessed({path: bundled.count(path).count for path in paths}, noise=0)
    table = table_of(photos, tmp_path / "labels.csv")
    result = roughcount.train(table, tmp_path / "m", settings={"base": "bundled"})
    assert result.card.settings["fit"] == "none"
    assert roughcount.load(result).count(paths[0]).count == bundled.count(paths[0]).count
    photo = Image.open(folder / "test_data/images/IMG_118.jpg").transpose(Image.Transpose.ROTATE_90)
    assert roughcount.load(result).count(photo).count == pytest.approx(166, rel=0.1)


def test_a_range_from_photos_that_the_base_has_seen_is_no_narrower(teach, base, tmp_path):
    truth = scenes(tmp_path / "photos", BLACK, BLUE)
    [run] = ModelFolder.open(base).card.history
    changes = {
        "range": Quantiles(photos=50, fewer={"count": 0.3}, more={"root": 4.0}),
        "history": (run.derive(fingerprints=tuple(map(fingerprint, truth))),),
    }
    parent = with_card(base, tmp_path / "parent", **changes)
    result = teach(guessed(truth, noise=0.05), settings={"base": parent})
    assert "no narrower" in result.remarks[1]
    for number in (4, 36, 100):
        own, theirs = (count(each, (number, BLACK)) for each in (result, parent))
        assert own.low <= theirs.low + 1e-6 and own.high >= theirs.high - 1e-6


def test_the_range_from_twenty_guesses_holds_the_true_counts(base, tmp_path):
    """Brown decoys look partly red to a linear head, so the model errs as the guesses do."""
    truth, fitter = scenes(tmp_path / "photos", RED, BROWN, 60), HeadFitter(tmp_path, [base])
    photos, inside = examples(guessed(truth)), []
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(photos)
        fit = fitter.fit(list(order[:20]))
        for example in order[20:]:
            interval = fit.verdict.calibration.interval(fit.trial.base.encode(example).prediction)
            low, high = interval.range(fit.trial.count(example))
            inside.append(low <= truth[example.photo.path] <= high)
    assert np.mean(inside) >= 0.88


def test_ranges_and_regions_teach_as_guesses_do(teach, reds):
    ranges = [labelled(path, Label(0.7 * n, 1.3 * n)) for path, n in reds.items()]
    assert count(teach(ranges, "ranges"), (30, RED), (30, BLUE)).count == pytest.approx(30, rel=0.1)

    def tiles(path):
        red = np.array(Image.open(path))[..., 2] == 0
        # The lower half has no labels, and must not be taken for empty.
        for x, y in np.ndindex(4, 2):
            n = red[64 * y : 64 * y + 64, 64 * x : 64 * x + 64].sum() / 256
            yield Label(n, n, Region(64 * x, 64 * y, 64, 64), exact=True)

    result = teach([labelled(path, *tiles(path)) for path in list(reds)[:8]], "tiles")
    assert count(result, (30, RED), (30, BLUE)).count == pytest.approx(30, rel=0.1)
    assert "not calibrated" in result.remarks[-1]


def test_low_guesses_with_slipped_digits_are_corrected_by_five_exact_counts(base, reds, tmp_path):
    fitter, paths = HeadFitter(tmp_path, [base]), [path for path in reds if reds[path]]
    for seed in range(6):
        photos = {each.path: each for each in guessed(reds, 0.7, seed=seed)}
        order = np.random.default_rng(seed).permutation(paths)
        for path in order[:2]:
            photos[path] = labelled(path, Label(7 * reds[path], 7 * reds[path]))
        # One of the slips is on an exactly counted photo.
        for path in order[1:6]:
            exact = Label(reds[path], reds[path], exact=True)
            photos[path] = replace(photos[path], labels=(*photos[path].labels, exact))
        photos = list(photos.values())
        verdict = fitter.fit(examples(photos)).verdict
        assert sum(verdict.counts.values()) == pytest.approx(sum(reds.values()), rel=0.1)
        assert "% low" in verdict.remarks[-1]
        assert f"{order[0]}: the label is" in verdict.remarks[-2]


def test_one_exact_photo_that_the_model_misreads_does_not_set_the_bias():
    counts, exact = np.array([70.0, 70, 70, 70, 500]), np.full(5, 100.0)
    assert correction(counts, exact, spread=0.1).gain == pytest.approx(1 / 0.7, rel=0.02)


def test_a_refit_encodes_only_the_new_photo(base, reds, tmp_path, passes):
    fitter, photos = HeadFitter(tmp_path, [base]), examples(guessed(reds))
    fit = fitter.refit(fitter.fit(photos[:-1]), photos)
    assert len(passes) == len(fit.verdict.counts) == 30
    assert fit.verdict.scores.mae < fit.verdict.scores.constant_mae / 3


def test_an_interrupted_run_resumes_and_a_seed_repeats(teach, reds, passes):
    class Interrupting(Progress):
        def update(self, stage, fraction):
            if len(passes) == 12:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        teach(guessed(reds), progress=Interrupting())
    resumed = teach(guessed(reds), seed=3, epochs=2)
    assert len(passes) == 30
    assert resumed.card.checksums == teach(guessed(reds), "again", seed=3, epochs=2).card.checksums
    assert resumed.card.checksums != teach(guessed(reds), "short", seed=3, epochs=1).card.checksums


def test_a_spent_budget_leaves_out_photos_and_the_slower_base(base, reds, tmp_path, passes):
    slow, spent = write_base(tmp_path / "slow", side=2 * SIDE), Budget(1, earlier_seconds=60)
    fit = HeadFitter(tmp_path, [base, slow], budget=spent).fit(examples(guessed(reds)))
    assert passes == [(SIDE, SIDE, 3)] * 20
    assert len(fit.trial.split.training) == 20


def test_things_that_vanish_at_the_working_size_get_a_closer_look(teach, tmp_path):
    """Reduced, a small red square is just what a large pink one is."""
    (tmp_path / "photos").mkdir()
    random, truth = np.random.default_rng(0), {}
    for index in range(20):
        truth[path := tmp_path / f"photos/{index}.png"] = int(random.integers(1, 18))
        blocks, decoys = np.full((64, 2, 2, 3), 255, np.uint8), random.integers(46)
        blocks[: truth[path]] = [[RED, WHITE], [WHITE, WHITE]]
        blocks[truth[path] : truth[path] + decoys] = (255, 191, 191)
        cells = random.permutation(blocks).reshape(8, 8, 2, 2, 3).swapaxes(1, 2).reshape(16, 16, 3)
        Image.fromarray(cells).resize((SIDE, SIDE), 0).save(path)
    small = write_base(tmp_path / "small", side=SIDE // 2)
    card = teach(guessed(truth, noise=0), settings={"base": small}).card
    assert card.preprocessing.input_size((SIDE, SIDE)) == (SIDE, SIDE)
    assert card.history[-1].validation.mae < card.history[-1].validation.constant_mae / 3


def test_groups_stay_in_one_fold_and_a_validation_table_is_not_learned(teach, base, reds, tmp_path):
    photos = [replace(each, group=f"day {index % 3}") for index, each in enumerate(guessed(reds))]
    folds = HeadFitter(tmp_path / "encoded", [base]).fit(examples(photos)).trial.split.folds
    assert folds.tolist() == folds[:3].tolist() * 10

    result = teach(photos[:18], val=table_of(photos[18:], tmp_path / "val.csv"))
    assert list(result.held_out) == list(reds)[18:]
    assert len(result.card.fingerprints()) == 18


def test_a_taught_model_can_be_taught_further(teach, reds, tmp_path):
    first = teach(guessed(reds), "first", subject="seals")
    blues = scenes(tmp_path / "blues", BLUE, RED, seed=1)
    second = teach(guessed(blues), "second", settings={}, from_model=first)
    estimate = count(second, (30, BLUE), (10, RED))
    assert (estimate.count, estimate.subject) == (pytest.approx(30, rel=0.1), "seals")
    assert len(second.card.history) == 3
    with pytest.raises(roughcount.TrainingError, match="the setting frozen does not apply"):
        teach(guessed(blues), settings={"frozen": False}, from_model=first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sr2", "settings": {}}, r"With --method.*roughcount\[train\]"),
        ({"settings": {"bse": "fast"}}, "the setting bse.*settings: base, megapixels"),
        ({"settings": {"base": "fast", "hidden": 8}}, "hidden does not apply"),
        ({"settings": {"base": "nowhere"}}, "not a model folder"),
        ({"settings": {"megapixels": 0}}, "Setting megapixels"),
        ({"subject": "two\nlines"}, "one line"),
        ({"ground_resolution": float("nan")}, "metres above 0"),
    ],
)
def test_bad_options_are_named(teach, reds, tmp_path, monkeypatch, options, message):
    monkeypatch.setattr(training, "find_spec", lambda _: None)
    with pytest.raises(roughcount.RoughcountError, match=message):
        teach(guessed(reds)[:4], **options)
    assert [each.name for each in tmp_path.iterdir()] == ["labels.csv"]


def test_the_command_teaches_the_fast_model_without_pytorch(reds, tmp_path):
    table = table_of(guessed(reds), tmp_path / "labels.csv")
    program = (
        "import sys; sys.modules['torch'] = None; from roughcount.cli.main import main; main()"
    )
    arguments = ["train", table, "--output", tmp_path / "m", "--set", "base=fast"]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "a constant guess" in done.stdout
    assert count(tmp_path / "m", (40, RED), (20, BLUE)).count == pytest.approx(40, rel=0.25)


@pytest.mark.parametrize("sizes", [[(5, 3)] * 3, [(300, 200), (200, 300), (1, 1), (900, 20)]])
def test_a_few_odd_photos_still_give_a_model_that_counts(teach, tmp_path, sizes):
    photos, random = [], np.random.default_rng(0)
    for index, size in enumerate(sizes):
        scene(random, (60 * index, RED)).resize(size, 0).save(path := tmp_path / f"{index}.png")
        photos.append(labelled(path, Label(index, index)))
    counter = roughcount.load(teach(photos))
    assert not counter.card.range.supported
    for scale in ("keep", "fit"):
        estimate = counter.count(scene(random, (9, RED)).resize((1300, 40)), scale=scale)
        assert 0 <= estimate.low <= estimate.count < estimate.high < np.inf
