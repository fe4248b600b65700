"""Adding a head to its base's graph, so that the taught model is one ordinary graph."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import save

from roughcount.counting.folder import GRAPH, WEIGHTS
from roughcount.counting.graph import CELL_FEATURES, MAP, SIZES
from roughcount.learning.heads.trials import Trial


def write_graph_and_weights(trial: Trial, folder: Path) -> None:
    """Without a head the graph is the base's own, and the card's gain holds the level."""
    source, head = trial.encoder.base.folder.verified(GRAPH), trial.head
    if head is None:
        (folder / GRAPH).write_bytes(source.read_bytes())
        (folder / WEIGHTS).write_bytes(save({}))
        return
    model = onnx.load(source)
    values = {"weights": head.weights, "bias": head.bias, "level": trial.level}
    tensors = {name: np.array(value, np.float32) for name, value in values.items()}
    _add_head(model.graph, tensors, head.multiplies)
    (folder / GRAPH).write_bytes(model.SerializeToString())
    (folder / WEIGHTS).write_bytes(save(tensors))


def _add_head(
    graph: onnx.GraphProto, tensors: dict[str, NDArray[np.float32]], multiplies: bool
) -> None:
    # The base may have a head of its own already.
    prefix = f"head{len(graph.node)}."
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [prefix + "base" if name == MAP else name for name in names]
    graph.initializer.extend(numpy_helper.from_array(x, prefix + n) for n, x in tensors.items())
    steps = [("MatMul", "weights"), ("Add", "bias"), ("Softplus",), ("Mul", "level")]
    steps += [("Mul", "base")] if multiplies else []
    value = CELL_FEATURES
    for number, (operation, *others) in enumerate(steps, 1):
        inputs = [value, *(prefix + name for name in others)]
        value = MAP if number == len(steps) else f"{prefix}{number}"
        graph.node.append(helper.make_node(operation, inputs, [value]))
    if not multiplies:
        # The sizes are those of people's heads, and say nothing about other things.
        for output in [each for each in graph.output if each.name == SIZES]:
            graph.output.remove(output)
