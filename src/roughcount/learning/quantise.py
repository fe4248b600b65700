"""Eight-bit arithmetic for the products with weights, which are most of an encoder's work."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from roughcount.counting.graph import INPUT
from roughcount.counting.preprocessing import Pixels, Preprocessing

_SAMPLED_SIDE = 512
_PRODUCTS_AFTER_ATTENTION = 3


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
    """Write `source` to `target` in eight bits, if it has layers that gain from it.

    Pointwise and 2 x 2 convolutions get scales that suit `pictures`. Larger ones are slower in
    eight bits. A transformer's values vary too much for fixed scales, so it finds them as it runs.
    """
    graph = onnx.load(source).graph
    shapes = {each.name: list(each.dims) for each in graph.initializer}
    weighted = [(n, shapes[n.input[1]]) for n in graph.node if shapes.keys() & n.input[1:2]]
    convolutions = [n for n, shape in weighted if n.op_type == "Conv" and max(shape[2:]) <= 2]
    outputs = {node.output[0] for node in convolutions}
    rectifiers = [n for n in graph.node if n.op_type == "Relu" and n.input[0] in outputs]
    products = _in_transformer(graph, [n for n, _ in weighted if n.op_type == "MatMul"])
    # With eight-bit weights, x86 processors without VNNI overflow and count otherwise.
    options = {"per_channel": True, "reduce_range": True}
    logging.disable(logging.WARNING)  # It advises, on the root logger, steps that export has done.
    try:
        if convolutions:
            quantization.quantize_static(
                source,
                target,
                _Samples(pictures),
                nodes_to_quantize=[node.name for node in convolutions + rectifiers],
                activation_type=quantization.QuantType.QUInt8,
                **options,
            )
        elif products:
            names = [node.name for node in products]
            quantization.quantize_dynamic(source, target, nodes_to_quantize=names, **options)
    finally:
        logging.disable(logging.NOTSET)
    return bool(convolutions or products)


def _in_transformer(graph: onnx.GraphProto, products: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Those up to the last attention's block. What follows is small, and needs its precision."""
    places = {node.name: place for place, node in enumerate(graph.node)}
    attentions = [places[node.name] for node in graph.node if node.op_type == "Softmax"]
    if not attentions:
        return []
    before = sum(places[node.name] < attentions[-1] for node in products)
    return products[: before + _PRODUCTS_AFTER_ATTENTION]
