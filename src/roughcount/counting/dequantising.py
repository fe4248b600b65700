"""Undoing a graph's eight bits, for a GPU."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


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
