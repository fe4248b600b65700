"""What is done to a graph as it is loaded: cutting it in parts, and undoing its eight bits."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from roughcount.errors import ModelError


def parse(content: bytes, path: Path) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(content)
    except Exception as error:  # Protobuf has errors of its own.
        raise ModelError(f"{path} is not an ONNX graph: {error}") from error


def cut(model: onnx.ModelProto, parts: Iterable[tuple[list[str], list[str]]]) -> Iterator[bytes]:
    """The graph between each pair of inputs and outputs."""
    # Older releases of onnx look for the ends of a part only among the inner values.
    model.graph.value_info.extend(model.graph.output)
    extractor = onnx.utils.Extractor(model)
    return (extractor.extract_model(*ends).SerializeToString() for ends in parts)


def to_float(model: onnx.ModelProto) -> None:
    """Turn each dynamically quantised product back into a plain one, with the same weights.

    ONNX Runtime's CUDA kernel takes no unsigned input, so they would quietly run on the CPU.
    """
    graph = model.graph
    weights = {each.name: each for each in graph.initializer}
    maker = {name: node for node in graph.node for name in node.output}
    user = {name: node for node in graph.node for name in node.input}
    replaced = set()
    for product in [node for node in graph.node if node.op_type == "MatMulInteger"]:
        # As `quantize_dynamic` writes it: Mul(Cast(product), Mul(input's scale, weights' scale)).
        cast = user[product.output[0]]
        scaled = user[cast.output[0]]
        scales, quantiser = maker[scaled.input[1]], maker[product.input[0]]
        levels, zero, step = (
            numpy_helper.to_array(weights[name]).astype(np.float32)
            for name in (product.input[1], product.input[3], scales.input[1])
        )
        matrix = numpy_helper.from_array((levels - zero) * step, f"{product.output[0]}.weights")
        graph.initializer.append(matrix)
        scaled.CopyFrom(
            helper.make_node("MatMul", [quantiser.input[0], matrix.name], [scaled.output[0]])
        )
        replaced |= {node.output[0] for node in (product, cast, scales, quantiser)}
    for index in reversed(range(len(graph.node))):
        if graph.node[index].output[0] in replaced:
            del graph.node[index]
