"""The ink model with two classes: it counts red squares and blue ones."""

import numpy as np
import onnx
from PIL import Image
from support.ink import _GRAPH, SIZE, SQUARE, write_ink_model

from roughcount.counting.card import Card, checksum

_LAYERS = "kept = Constant<value_ints = [2, 0]>()\n    map = Gather<axis = 1>(cells, kept)"


def write_inks_model(folder):
    write_ink_model(folder)
    graph = _GRAPH.replace("map = ReduceMean<axes = [1], keepdims = 0>(cells)", _LAYERS)
    graph = graph.replace("float[N, R, C] map", "float[N, 2, R, C] map")
    onnx.save(onnx.parser.parse_model(graph), folder / "model.onnx")
    card = Card.model_validate_json((folder / "card.json").read_text())
    card = card.derive(
        classes={"red": card.range, "=blue": card.range.derive(half_width=0.3)},
        checksums={"model.onnx": checksum(folder / "model.onnx")},
    )
    (folder / "card.json").write_text(card.model_dump_json())
    return folder


def red_and_blue(red, blue):
    """Squares that stand apart: red ones from the top left, and blue ones from the bottom right."""
    cells = np.full((SIZE[1] // SQUARE, SIZE[0] // SQUARE, 3), 255, np.uint8)
    spots = np.argwhere(np.ones((SIZE[0] // SQUARE // 2, SIZE[1] // SQUARE // 2))) * 2
    cells[tuple(spots[:red].T[::-1])] = (255, 0, 0)
    cells[tuple(spots[len(spots) - blue :].T[::-1])] = (0, 0, 255)
    return Image.fromarray(cells).resize(SIZE, Image.Resampling.NEAREST)
