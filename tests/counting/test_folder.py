import json
import math
import shutil

import pytest
from support.ink import squares

import roughcount


def edit_card(**changes):
    def edit(folder):
        card = json.loads((folder / "card.json").read_text())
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
        (edit_card(calibration={"offset": -1}), "calibration.offset"),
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
