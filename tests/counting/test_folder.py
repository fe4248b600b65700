import json
import shutil

import pytest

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
        (edit_card(format_version=2, preprocessing="new"), "format version 2.*Upgrade"),
        (edit_card(calibration={"offset": -1}), "calibration.offset"),
    ],
)
def test_a_bad_folder_is_named_with_its_fault(ink_model, tmp_path, damage, message):
    folder = shutil.copytree(ink_model, tmp_path / "copy")
    damage(folder)
    with pytest.raises(roughcount.ModelError, match=message) as raised:
        roughcount.load(folder)
    assert str(folder) in str(raised.value)
