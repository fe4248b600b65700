"""A model whose answers can be worked out by hand: it counts black 16-pixel squares on white."""

import numpy as np
import onnx
from PIL import Image

from roughcount.counting.card import Card, TrainingRun, Validation, checksum
from roughcount.counting.intervals import Conformal
from roughcount.counting.preprocessing import Preprocessing

SQUARE = 16
SIZE = (320, 192)

_GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
ink (uint8[N, H, W, 3] pixels) => (float[N, R, C] map, float[N, 3] features)
<float white = {255}>
{
    levels = Cast<to = 1>(pixels)
    darkness = Sub(white, levels)
    shares = Div(darkness, white)
    planes = Transpose<perm = [0, 3, 1, 2]>(shares)
    cells = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(planes)
    map = ReduceMean<axes = [1], keepdims = 0>(cells)
    features = ReduceMean<axes = [2, 3], keepdims = 0>(cells)
}
"""


def write_ink_model(folder, seen=()):
    folder.mkdir()
    onnx.save(onnx.parser.parse_model(_GRAPH), folder / "model.onnx")
    run = TrainingRun(
        method="ink", tables=(), photos=1, photo_guesses=0, photo_counts=0, region_labels=1,
        seed=0, steps=1, minutes=0, device="cpu", fingerprints=tuple(seen),
        validation=Validation(photos=20, mae=1, rmse=1, bias=0, constant_mae=2),
    )  # fmt: skip
    card = Card(
        method="ink",
        licence="MIT",
        preprocessing=Preprocessing(min_pixels=1, max_pixels=10**6, multiple=SQUARE),
        range=Conformal(offset=5, half_width=0.1, photos=20),
        settings={},
        checksums={"model.onnx": checksum(folder / "model.onnx")},
        history=(run,),
    )
    (folder / "card.json").write_text(card.model_dump_json())
    return folder


def squares(number, size=SIZE):
    """`number` black squares, filling columns from the left."""
    cells = np.full((size[0] // SQUARE, size[1] // SQUARE), 255, np.uint8)
    cells.flat[:number] = 0
    return Image.fromarray(cells.T.copy()).resize(size, Image.Resampling.NEAREST).convert("RGB")


def save_squares(path, number, size=SIZE):
    path.parent.mkdir(parents=True, exist_ok=True)
    squares(number, size).save(path, quality=100)
    return path
