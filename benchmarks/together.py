"""Counters that run what their exported graphs have in common only once.

Models on one frozen encoder differ in their last layers, so scoring several costs as much as one.
"""

import hashlib
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from roughcount.counting import runtime
from roughcount.counting.folder import GRAPH, ModelFolder
from roughcount.counting.model import Model
from roughcount.pipeline.counter import Counter


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def merged(files: Sequence[Path]) -> onnx.ModelProto:
    """One graph with every model's outputs. A tensor is named by how it is computed."""
    nodes, weights, outputs = {}, {}, []
    for file in files:
        model = onnx.load(file)
        names = {runtime.INPUT: runtime.INPUT, "": ""}
        for weight in model.graph.initializer:
            name, weight.name = weight.name, ""
            names[name] = weight.name = hashlib.sha256(weight.SerializeToString()).hexdigest()
            weights[weight.name] = weight
        for node in model.graph.node:
            node.input[:] = [names[each] for each in node.input]
            node.name = digest(node.op_type, list(node.input), str(node.attribute))
            names |= {each: f"{node.name}.{index}" for index, each in enumerate(node.output)}
            node.output[:] = [names[each] for each in node.output]
            nodes[node.name] = node
        outputs.append([names[each] for each in runtime.OUTPUTS])
    for name, alike in zip(runtime.OUTPUTS, zip(*outputs, strict=True), strict=True):
        nodes[name] = onnx.helper.make_node("Concat", alike, [name], axis=1)
    results = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        for name in runtime.OUTPUTS
    ]
    graph = onnx.helper.make_graph(
        nodes.values(), "together", model.graph.input, results, list(weights.values())
    )
    return onnx.helper.make_model(
        graph, opset_imports=model.opset_import, ir_version=model.ir_version
    )


class Share:
    """One model's part of the merged graph's answer, in the place of its own `Graph`."""

    def __init__(self, graph: runtime.Graph, answers: dict, models: int, index: int) -> None:
        self.graph, self.answers, self.models, self.index = graph, answers, models, index

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
        key = pixels.shape, hashlib.sha256(pixels.tobytes()).digest()
        if key not in self.answers:
            self.answers[key] = self.graph(pixels)
        return tuple(np.split(each, self.models)[self.index] for each in self.answers[key])

    def many(self, pictures: Sequence[np.ndarray]) -> list[tuple[np.ndarray, ...]]:
        return [self(each) for each in pictures]


def counters(models: Sequence[Path]) -> list[Counter]:
    folders = [ModelFolder.open(each) for each in models]
    if len(folders) == 1:
        return [Counter(Model.open(models[0]))]
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(merged([each.verified(GRAPH) for each in folders]), Path(scratch) / GRAPH)
        share = partial(Share, runtime.Graph(Path(scratch) / GRAPH), {}, len(folders))
    return [Counter(Model(folder, share(index))) for index, folder in enumerate(folders)]
