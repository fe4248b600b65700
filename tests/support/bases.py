"""Bases to teach, and scenes of coloured squares. Untaught, a base counts the black ones."""

import numpy as np
import onnx
from PIL import Image
from support.ink import SQUARE, write_ink_model

from roughcount.core.labels import Label, LabelledPhoto
from roughcount.counting.card import Card, checksum
from roughcount.counting.preprocessing import Preprocessing
from roughcount.inputs.label_writer import write_labels

SIDE = 16 * SQUARE
BLACK, RED, BLUE, BROWN = (0, 0, 0), (255, 0, 0), (0, 0, 255), (110, 60, 0)

_GRAPH = """
<ir_version: 9, opset_import: ["" : 17]>
base (uint8[N, H, W, 3] pixels) => (
    float[N, R, C] map, float[N, 3] features, float[N, R, C, 3] cell_features, float[N, R, C] sizes
)
<float white = {255}, float size = {4}, float[3, 3] seen = {%s}>
{
    levels = Cast<to = 1>(pixels)
    darkness = Sub(white, levels)
    shares = Div(darkness, white)
    planes = Transpose<perm = [0, 3, 1, 2]>(shares)
    cells = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(planes)
    map = ReduceMin<axes = [1], keepdims = 0>(cells)
    features = ReduceMean<axes = [2, 3], keepdims = 0>(cells)
    colours = Transpose<perm = [0, 2, 3, 1]>(cells)
    cell_features = MatMul(colours, seen)
    sizes = Add(map, size)
}
"""


def write_base(folder, sees_colour=True, side=SIDE):
    write_ink_model(folder)
    seen = np.eye(3) if sees_colour else np.ones((3, 3))
    graph = onnx.parser.parse_model(_GRAPH % ", ".join(map(str, seen.ravel())))
    onnx.save(graph, folder / "model.onnx")
    areas = {"min_pixels": side**2, "max_pixels": side**2}
    changes = {
        "preprocessing": Preprocessing(**areas, multiple=SQUARE, zooms=True),
        "checksums": {"model.onnx": checksum(folder / "model.onnx")},
    }
    card = Card.model_validate_json((folder / "card.json").read_text())
    (folder / "card.json").write_text(card.model_copy(update=changes).model_dump_json())
    return folder


def scene(random, *numbers_and_colours):
    colours = [colour for number, colour in numbers_and_colours for _ in range(number)]
    cells = np.full(((SIDE // SQUARE) ** 2, 3), 255, np.uint8)
    cells[random.permutation(len(cells))[: len(colours)]] = np.reshape(colours, (-1, 3))
    return Image.fromarray(cells.reshape(-1, SIDE // SQUARE, 3)).resize((SIDE, SIDE), 0)


def scenes(folder, colour, decoy, photos=30, seed=0):
    """Each photo's path and true count. Every tenth has only decoys."""
    folder.mkdir()
    random, truth = np.random.default_rng(seed), {}
    for index in range(photos):
        truth[path := folder / f"{index}.png"] = int(random.integers(8, 60)) if index % 10 else 0
        scene(random, (truth[path], colour), (random.integers(60), decoy)).save(path)
    return truth


def labelled(path, *labels):
    return LabelledPhoto(path, Image.open(path).size, labels)


def guessed(truth, factor=1.0, noise=0.2, seed=0):
    random = np.random.default_rng(seed)
    guesses = [round(factor * n * random.uniform(1 - noise, 1 + noise)) for n in truth.values()]
    return [labelled(path, Label(n, n)) for path, n in zip(truth, guesses, strict=True)]


def table_of(photos, path):
    write_labels(photos, path)
    return path
