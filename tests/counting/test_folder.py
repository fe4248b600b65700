import json
import math
import pickle
import shutil

import pytest
from support.ink import squares

import roughcount

NEW_IN_VERSION_4 = ("range", "gain", "orientation", "classes")


def edit_card(**changes):
    def edit(folder):
        card = json.loads((folder / "card.json").read_text())
        if "calibration" in changes:
            card = {name: card[name] for name in card if name not in NEW_IN_VERSION_4}
        (folder / "card.json").write_text(json.dumps(card | changes))

    return edit


def flip_a_bit(folder):
    data = bytearray((folder / "model.onnx").read_bytes())
    data[len(data) // 2] ^= 1
    (folder / "model.onnx").write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, 'not a model folder.*"bundled"'),
        (lambda folder: (folder / "card.json").unlink(), "has no card.json"),
        (lambda folder: (folder / "card.json").write_text('{"form'), "not valid JSON"),
        (lambda folder: (folder / "card.json").write_bytes(b"\xff\x00\xfe"), "not valid JSON"),
        (lambda folder: (folder / "card.json").write_text("[]"), "no format version"),
        (lambda folder: (folder / "model.onnx").unlink(), "model.onnx cannot be read"),
        (flip_a_bit, "model.onnx does not match"),
        (edit_card(format_version=9, preprocessing="new"), "format version 9.*Upgrade"),
        (edit_card(range={"method": "conformal", "photos": -1}), "range.conformal.photos"),
        (edit_card(format_version=3, calibration=7), "is damaged"),
    ],
)
def test_a_bad_folder_is_named_with_its_fault(ink_model, tmp_path, damage, message):
    folder = shutil.copytree(ink_model, tmp_path / "copy")
    damage(folder)
    with pytest.raises(roughcount.ModelError, match=message) as raised:
        roughcount.load(folder)
    assert str(folder) in str(raised.value)


VERSION_1 = {
    "format_version": 1,
    "preprocessing": {
        "min_pixels": 1, "max_pixels": 1000000, "max_enlargement": 2.0, "multiple": 16,
        "tiled": False, "fixed_sides": None, "tile_capacity": None, "zooms": False,
    },
    "calibration": {
        "offset": 5.0, "half_width": 0.1, "photos": 20,
        "familiarity": {"centre": [0, 0, 0], "scale": [0.125] * 3, "usual_distance": 1.0},
    },
}  # fmt: skip


def test_a_version_1_folder_counts_as_it_did(ink_model, tmp_path):
    """A quarter of the picture is ink, which is twice the usual distance."""
    folder = shutil.copytree(ink_model, tmp_path / "copy")
    edit_card(**VERSION_1)(folder)
    estimate = roughcount.load(folder).count(squares(60))
    assert (estimate.count, estimate.unfamiliarity) == pytest.approx((60, 2))
    assert estimate.high == pytest.approx(65 * math.exp(0.2) - 5)


def test_a_version_3_folder_keeps_its_gain_its_range_and_its_orientation(ink_model, tmp_path):
    folder = shutil.copytree(ink_model, tmp_path / "copy")
    upright = [[0, 0, 0, 1], *[[0, 0, 0, 0]] * 3]
    calibration = {
        "offset": 15, "half_width": 0.3, "photos": 458, "familiarity": None, "part_power": 0.75,
        "easier": [], "gain": 1.5, "turn_weights": upright,
        "margins": {"fewer": {"count": 0.1}, "more": {"always": 2, "count": 0.2}},
    }  # fmt: skip
    run = json.loads((folder / "card.json").read_text())["history"][0]
    del run["points"]
    history = [run | {"notes": "The places of heads in ...", "region_labels": 70}]
    edit_card(format_version=3, calibration=calibration, history=history)(folder)
    counter = roughcount.load(folder)
    estimate = counter.count(squares(60))
    assert (estimate.count, estimate.low, estimate.high) == pytest.approx((90, 81, 110))
    assert counter.card.orientation == tuple(map(tuple, upright))
    assert counter.card.saw_points and not roughcount.load(ink_model).card.saw_points


def test_a_counter_can_be_pickled_whatever_the_working_folder(ink_model, tmp_path, monkeypatch):
    monkeypatch.chdir(ink_model.parent)
    counter = roughcount.load(ink_model.name)
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickle.dumps(counter)).count(squares(7)).count == 7
