import csv
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import json_lines, run
from support.heaps import ACROSS, BLUE, RED, boxes, heap, lie_on
from support.rasters import write_tiff

import roughcount
from roughcount.counting.graph import TiledGraph
from roughcount.errors import InputError, ModelError, RoughcountError
from roughcount.learning.things.exemplars import Exemplar, from_text
from roughcount.learning.things.pairing import paired
from roughcount.learning.things.predictor import ExemplarPredictor
from roughcount.learning.things.sheets import STRIDE, preprocessing_for

PHOTO, REDS, BLUES = heap((11, RED), (7, BLUE))


@pytest.fixture(scope="module")
def reds(bundled):
    return bundled.like(PHOTO, boxes(REDS[:3]), unlike=boxes(BLUES[:1]))


@pytest.fixture
def predictor(bundled, reds):
    return ExemplarPredictor(bundled.model, PHOTO)


def shown(centres, **fields):
    return [Exemplar(*box, **fields) for box in boxes(centres)]


def test_each_thing_has_one_mark_and_adds_one_to_the_map(reds):
    estimate = reds.count(PHOTO)
    assert estimate.count == len(REDS)
    assert lie_on(estimate.points, REDS)
    assert estimate.low < len(REDS) < estimate.high


def test_one_example_is_enough(bundled, reds):
    found = bundled.like(PHOTO, boxes(REDS[:1]), unlike=[BLUES[0]]).count(PHOTO)
    assert lie_on(found.points, REDS)


def test_a_larger_photo_keeps_the_scale_and_has_zones(reds):
    photo, centres, _ = heap((19, RED), (9, BLUE), size=(560, 280), seed=1)
    left = {"points": [[0, 0], [280, 0], [280, 280], [0, 280]]}
    estimate = reds.count(photo, zones={"size": [560, 280], "zones": {"left": left}})
    assert lie_on(estimate.points, centres)
    assert estimate.zones["left"].count == pytest.approx((centres[:, 0] < 280).sum())


@pytest.mark.parametrize("side", [140, 560])
def test_the_same_view_at_another_resolution_is_recognised(reds, side):
    assert lie_on(reds.count(PHOTO.resize((side, side))).points * 280 / side, REDS)


def test_a_photo_without_such_things_holds_none(reds):
    assert reds.count(heap((9, BLUE), seed=2)[0]).count == 0


def test_frames_are_counted(reds):
    frames = [PHOTO, heap((4, RED), (9, BLUE), seed=3)[0]]
    assert [each.count for each in reds.stream(frames)] == [11, 4]


def test_windows_count_a_thing_on_their_seam_once(reds, tmp_path):
    photo, centres = heap((110, RED), size=(1344, 280), seed=4)
    write_tiff(tmp_path / "strip.tif", np.array(photo))
    estimate = reds.count(tmp_path / "strip.tif", scale="keep")
    assert estimate.count == pytest.approx(len(centres), abs=0.01)
    assert lie_on(estimate.points, centres)


def test_a_saved_or_pickled_counter_counts_the_same(reds, tmp_path):
    reds.save(tmp_path / "reds", subject="balls")
    saved = roughcount.load(tmp_path / "reds")
    assert saved.card.subject == "balls"
    for other in (saved, pickle.loads(pickle.dumps(reds))):
        np.testing.assert_array_equal(other.count(PHOTO).map.cells, reds.count(PHOTO).map.cells)
    with pytest.raises(RoughcountError, match="already holds a model"):
        reds.save(tmp_path / "reds")


def test_a_correction_encodes_nothing_again(bundled, reds):
    def refusing(_):
        return lambda tiles: pytest.fail("encoded again") if tiles else []

    graph: TiledGraph = bundled.model.graph.with_encoder(refusing)
    base = roughcount.Counter(type(bundled.model)(bundled.folder, graph, "bundled"))
    assert base.like(PHOTO, [*boxes(REDS[:3]), REDS[3]], unlike=BLUES[:2]).count(PHOTO).count == 11


def test_taps_are_obeyed_on_their_own_photo(predictor):
    bare = (3.0, 3.0)
    taps = [Exemplar(*bare), Exemplar(*REDS[5], like=False)]
    marks = predictor.predict(shown(REDS[:3]) + taps).points
    _, found = paired(marks, np.array([bare, REDS[5], *REDS[:3]]), ACROSS / 3)
    assert found.tolist() == [True, False, True, True, True]


def test_classes_have_their_own_marks_and_can_be_rebuilt_from_plain_data(predictor):
    exemplars = shown(REDS[:2], class_name="red") + shown(BLUES[:2], class_name="blue")
    stored = json.loads(json.dumps([each._asdict() for each in exemplars]))
    classes = predictor.predict([Exemplar(**each) for each in stored]).classes
    assert lie_on(classes["red"].points, REDS)
    assert lie_on(classes["blue"].points, BLUES)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ([], "At least one example must be a box"),
        ([(50, 50)], "At least one example must be a box"),
        ([(300, 10, 40, 40)], "outside the photo, which has 280 x 280"),
        ([(10, 10, 0.1, 0.2)], "too small"),
        ([(60, 60, -40, 40)], "too small"),
        ([(10, 10, 900, 40)], "outside the photo"),
        ([(10, 10, float("nan"), 40)], "not a number"),
        ([(10, 10, 40)], "x, y, width, height"),
        ((10, 10, 40, 40), "a list of boxes"),
    ],
)
def test_a_wrong_box_is_refused_with_its_cause(bundled, wrong, cause):
    with pytest.raises(InputError, match=cause):
        bundled.like(PHOTO, wrong)


def test_a_model_without_general_features_says_which_to_use(ink):
    with pytest.raises(ModelError, match='use "bundled"'):
        ink.like(PHOTO, boxes(REDS[:1]))


@given(st.lists(st.floats(0, 1e4), min_size=4, max_size=4), st.sampled_from([",", ", ", " "]))
def test_a_typed_box_is_read_back(box, separator):
    text = separator.join(map(repr, box))
    assert from_text(text) == Exemplar(*box)
    assert from_text(f"grey seal=({text})") == Exemplar(*box, class_name="grey seal")


@given(st.floats(8, 500), st.integers(500, 20_000), st.integers(500, 20_000))
def test_a_thing_is_never_reduced_to_about_one_cell(thing, width, height):
    assert thing * preprocessing_for(thing, (width, height), 280).factor / STRIDE > 1.4


def test_the_command_counts_every_input_like_the_first(tmp_path):
    PHOTO.save(tmp_path / "b.png")
    heap((5, RED), (8, BLUE), seed=5)[0].save(tmp_path / "a.png")
    named = [("--like", box) for box in boxes(REDS[:2])] + [("--unlike", BLUES[0])]
    options = [f"{flag}={','.join(f'{x:.0f}' for x in box)}" for flag, box in named]
    options += ["--format", "jsonl", "--save-model", "reds"]
    result = run("count", "b.png", "a.png", *options, cwd=tmp_path)
    assert [each["count"] for each in json_lines(result.stdout)] == [11, 5]
    assert (tmp_path / "reds" / "card.json").exists()


def test_real_pills_are_counted_from_three(bundled, real_data):
    rows = {
        name: [x[1:] for x in csv.reader(text.splitlines()) if x[0] == "photos/Pills.jpg"]
        for name in ("examples", "points")
        for text in [(real_data / "things" / f"{name}.csv").read_text()]
    }
    photo = real_data / "things/photos/Pills.jpg"
    marks = bundled.like(photo, rows["examples"]).count(photo).points
    right, found = paired(marks, np.array(rows["points"], float), 8)
    assert min(right.mean(), found.mean()) > 0.95
