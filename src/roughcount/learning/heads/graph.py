"""Adding heads to their base's graph, so that the taught model is one ordinary graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save

from roughcount.counting.folder import BRANCH, GRAPH, WEIGHTS
from roughcount.counting.graph import CELL_FEATURES, MAP, SIZES
from roughcount.counting.prediction import Floats
from roughcount.learning.heads.fit import Fit


def write_graph_and_weights(fit: Fit, folder: Path) -> None:
    """Without a head the graph is the base's own, and the card's gain holds the level."""
    base = fit.trial.base.model
    source = base.folder.verified(GRAPH)
    if fit.trial.head is None:
        (folder / GRAPH).write_bytes(source.read_bytes())
        (folder / WEIGHTS).write_bytes(save({}))
        if base.branch:
            (folder / BRANCH).write_bytes(base.folder.verified(BRANCH).read_bytes())
        return
    rows = [(x.head.weights, x.head.bias, x.level) for x in fit.trials.values() if x.head]
    # The classes lie along the last axis, which a model without classes lacks.
    values = [np.stack(x, -1) for x in zip(*rows, strict=True)] if fit.verdict.classes else rows[0]
    tensors = {
        name: np.array(value, np.float32)
        for name, value in zip(("weights", "bias", "level"), values, strict=True)
    }
    model = onnx.load(source)
    _add_head(model.graph, tensors, fit.trial.head.multiplies)
    (folder / GRAPH).write_bytes(model.SerializeToString())
    (folder / WEIGHTS).write_bytes(save(tensors))


def _add_head(graph: onnx.GraphProto, tensors: dict[str, Floats], multiplies: bool) -> None:
    # The base may have a head of its own already.
    prefix = f"head{len(graph.node)}."
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [prefix + "base" if name == MAP else name for name in names]
    for described in graph.value_info:
        described.name = prefix + "base" if described.name == MAP else described.name
    graph.initializer.extend(numpy_helper.from_array(x, prefix + n) for n, x in tensors.items())
    classes = tensors["bias"].shape
    steps = [("MatMul", "weights"), ("Add", "bias"), ("Softplus",), ("Mul", "level")]
    steps += [("Mul", "base")] if multiplies else [("Transpose",)] if classes else []
    value = CELL_FEATURES
    for number, (operation, *others) in enumerate(steps, 1):
        inputs = [value, *(prefix + name for name in others)]
        value = MAP if number == len(steps) else f"{prefix}{number}"
        order = [0, 3, 1, 2] if operation == "Transpose" else None
        graph.node.append(helper.make_node(operation, inputs, [value], perm=order))
    for output in list(graph.output):
        if output.name == MAP:
            shape = [None, *classes, None, None]
            output.CopyFrom(helper.make_tensor_value_info(MAP, TensorProto.FLOAT, shape))
        # The sizes are those of people's heads, and say nothing about other things.
        elif output.name == SIZES and not multiplies:
            graph.output.remove(output)
