"""Eight-bit arithmetic for the pointwise convolutions, which are most of an encoder's work."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.runtime import INPUT

_SAMPLED_SIDE = 512


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pictures: Iterable[Pixels]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Pixels] | None:
        picture = next(self._pictures, None)
        return None if picture is None else {INPUT: np.ascontiguousarray(picture[None])}


def middle(view: Pixels, preprocessing: Preprocessing) -> Pixels:
    """A piece of a view that the graph takes, and that is enough to see its range of values."""
    multiple = preprocessing.multiple
    side = multiple if preprocessing.tiled else multiple * max(1, _SAMPLED_SIDE // multiple)
    top, left = (max(0, length - side) // 2 for length in view.shape[:2])
    return view[top : top + side, left : left + side]


def quantise(source: Path, target: Path, pictures: Iterable[Pixels]) -> bool:
    """Write `source` to `target`, with scales that suit `pictures`, if it has such convolutions.

    Depthwise convolutions are slower in eight bits, and stay as they are.
    """
    graph = onnx.load(source).graph
    pointwise = {each.name for each in graph.initializer if list(each.dims[2:]) == [1, 1]}
    convolutions = [n for n in graph.node if n.op_type == "Conv" and n.input[1] in pointwise]
    if not convolutions:
        return False
    outputs = {node.output[0] for node in convolutions}
    rectifiers = [n for n in graph.node if n.op_type == "Relu" and n.input[0] in outputs]
    logging.disable(logging.WARNING)  # It advises, on the root logger, steps that export has done.
    try:
        quantization.quantize_static(
            source,
            target,
            _Samples(pictures),
            nodes_to_quantize=[node.name for node in convolutions + rectifiers],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            # With eight-bit weights, x86 processors without VNNI overflow and count otherwise.
            reduce_range=True,
        )
    finally:
        logging.disable(logging.NOTSET)
    return True
