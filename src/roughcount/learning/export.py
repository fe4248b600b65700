"""From a trained network to the graph and weights of a model folder."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import optimize
from safetensors.torch import save
from torch import nn
from torch.export import Dim

from roughcount.counting.cutting import cut
from roughcount.counting.graph import (
    INPUT,
    JOINED,
    OUTPUTS,
    OVERVIEW,
    SEAMS,
    TILE_FEATURES,
    TILES,
    open_graph,
)
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.tiles import predict_view
from roughcount.errors import TrainingError
from roughcount.learning.context import ENCODER
from roughcount.learning.folding import fold_scales
from roughcount.learning.learner import Plan, run_network
from roughcount.learning.quantise import middle, quantise
from roughcount.learning.smoothing import smooth
from roughcount.learning.split import Example

_OPSET = 20
_TOLERANCE = 0.01
_INT8_TOLERANCE = 0.02
_INT8_SAMPLES = 32


@runtime_checkable
class Seamed(Protocol):
    """A network that reads each tile alone, so that counting can keep or skip a tile."""

    def cut(self, pixels: torch.Tensor) -> torch.Tensor: ...
    def encode(self, tiles: torch.Tensor) -> torch.Tensor: ...
    def join(self, pixels: torch.Tensor, features: torch.Tensor) -> tuple[torch.Tensor, ...]: ...
    def head(self, joined: torch.Tensor, overview: torch.Tensor) -> tuple[torch.Tensor, ...]: ...


class _Step(nn.Module):
    """One method of a network, as the exporter wants it."""

    def __init__(self, network: Seamed, name: str) -> None:
        super().__init__()
        self.network, self._name = network, name

    def forward(self, first: torch.Tensor, second: torch.Tensor | None = None) -> Any:
        step = getattr(self.network, self._name)
        return step(first) if second is None else step(first, second)


@torch.no_grad()
def round_to_stored_precision(network: nn.Module) -> None:
    """Make the network equal to its half-precision file, so that both files hold one model."""
    for parameter in network.parameters():
        parameter.copy_(parameter.half())


def write_weights(network: nn.Module, path: Path, public_encoder: bool = False) -> None:
    """Parameters in half precision. Buffers, such as running variances, would not fit in it."""
    halved = dict(network.named_parameters())
    tensors = {
        name: (tensor.half() if name in halved else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
        if not (public_encoder and name.startswith(ENCODER))
    }
    path.write_bytes(save(tensors))


def write_graph(network: nn.Module, preprocessing: Preprocessing, path: Path) -> None:
    """Export `network`, which is on the CPU, for batches of any size."""
    side = preprocessing.multiple
    shape, free = (2, side, side, 3), {0: Dim("batch")}
    if not preprocessing.tiled:
        shape = (2, 2 * side, 3 * side, 3)
        free |= {1: side * Dim("rows"), 2: side * Dim("columns")}
    pixels = torch.zeros(shape, dtype=torch.uint8)
    with torch.no_grad():
        outputs = OUTPUTS[: len(network(pixels[:1, :side, :side]))]
    if isinstance(network, Seamed):
        model = _with_seams(network, pixels, free, outputs)
    else:
        model = _export(network, {INPUT: (pixels, free)}, outputs)
    path.write_bytes(model.SerializeToString())


def _with_seams(
    network: Seamed, pixels: torch.Tensor, free: dict[int, Any], outputs: Sequence[str]
) -> onnx.ModelProto:
    """Each step is exported alone, or it would take its shapes from `pixels` and not be cut off."""
    with torch.no_grad():
        tiles = network.cut(pixels)
        features = network.encode(tiles[:1]).repeat(len(tiles), 1, 1, 1)
        joined, overview = network.join(pixels, features)
    many, grid = {0: Dim.DYNAMIC}, dict.fromkeys(range(3), Dim.DYNAMIC)
    steps = {
        "cut": ({INPUT: (pixels, free)}, [TILES]),
        "encode": ({TILES: (tiles[:2], many)}, [TILE_FEATURES]),
        "join": ({INPUT: (pixels, free), TILE_FEATURES: (features, many)}, [JOINED, OVERVIEW]),
        "head": ({JOINED: (joined, grid), OVERVIEW: (overview.clone(), many)}, outputs),
    }
    models = {name: _export(_Step(network, name), *ends) for name, ends in steps.items()}
    graphs = [_prefixed(each.graph, f"{name}.") for name, each in models.items()]
    ends = [each for graph in (graphs[-1], *graphs[:-1]) for each in graph.output]
    for dimension in (each for end in ends for each in end.type.tensor_type.shape.dim):
        dimension.ClearField("dim_param")  # Each export names its sizes anew.
    nodes = [each for graph in graphs for each in graph.node]
    weights = [each for graph in graphs for each in graph.initializer]
    whole = onnx.helper.make_graph(nodes, "network", graphs[0].input, ends, weights)
    first = models["cut"]
    return onnx.helper.make_model(
        whole, ir_version=first.ir_version, opset_imports=first.opset_import
    )


def keep_encoder(path: Path, earlier: Path) -> None:
    """Put the head of the graph at `path` on the encoder of an `earlier` one."""
    model = onnx.load(path)
    outputs = [each.name for each in model.graph.output if each.name in OUTPUTS]
    encoder = cut(onnx.load(earlier), [INPUT], list(SEAMS))
    head = cut(model, [JOINED, OVERVIEW], outputs)
    for field in ("node", "initializer"):
        getattr(encoder.graph, field).extend(getattr(head.graph, field))
    ends = [*head.graph.output, *encoder.graph.output]
    encoder.graph.ClearField("output")
    encoder.graph.output.extend(ends)
    path.write_bytes(encoder.SerializeToString())


def _prefixed(graph: onnx.GraphProto, prefix: str) -> onnx.GraphProto:
    """With names of its own for all but its inputs and outputs."""
    kept = {"", *(each.name for each in (*graph.input, *graph.output))}
    for node in graph.node:
        node.name = prefix + node.name
        for names in (node.input, node.output):
            names[:] = [name if name in kept else prefix + name for name in names]
    for weights in graph.initializer:
        weights.name = prefix + weights.name
    return graph


def _export(
    module: nn.Module, inputs: Mapping[str, tuple[torch.Tensor, Any]], outputs: Sequence[str]
) -> onnx.ModelProto:
    """Each of `inputs` is an example, and its dimensions that may have any size."""
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    examples, free = zip(*inputs.values(), strict=True)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=free,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    # By default large weights stay behind a Transpose, where eight bits cannot reach them.
    optimize(program.model, input_size_limit=2**24, output_size_limit=2**24)
    # The exporter records a stack trace for every node, with the paths of this installation.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


def check_graph(network: nn.Module, preprocessing: Preprocessing, path: Path, view: Pixels) -> None:
    """Refuse a graph whose map of `view` is not the trained network's."""
    if preprocessing.tiled:
        view = view[: preprocessing.multiple, : 2 * preprocessing.multiple]
    expected = predict_view(partial(run_network, network), preprocessing, view).map.cells
    exported = predict_view(open_graph(path), preprocessing, view).map.cells
    allowed = _TOLERANCE * expected.sum() + 0.05
    if exported.shape != expected.shape or not np.abs(exported - expected).sum() <= allowed:
        raise TrainingError(
            f"The exported model disagrees with the trained one ({exported.sum():.1f} against "
            f"{expected.sum():.1f} on a held-out photo), so it was not saved."
        )


def prepare_for_int8(network: nn.Module, plan: Plan) -> None:
    """Before `write_graph`, and after `write_weights`, since it changes the layers."""
    fold_scales(network)
    smooth(network, lambda: [run_network(network, x) for x in _samples(plan.trained_on, plan)])


def to_int8(path: Path, plan: Plan) -> bool:
    """Replace the graph by its eight-bit form, unless that counts the held-out photos otherwise."""
    candidate = path.parent.with_name("int8.onnx")
    if not quantise(path, candidate, _samples(plan.trained_on, plan)):
        return False
    graphs = open_graph(path), open_graph(candidate)
    held_out = _samples(plan.held_out, plan)
    counts = np.array([[run(each).map.sum() for run in graphs] for each in held_out])
    if not np.abs(np.diff(counts)).mean() <= _INT8_TOLERANCE * counts[:, 0].mean():
        return False
    candidate.replace(path)
    return True


def _samples(examples: list[Example], plan: Plan) -> Iterator[Pixels]:
    for example in examples[:: max(1, len(examples) // _INT8_SAMPLES)]:
        yield middle(plan.preprocessing.read(example.photo.path)[0], plan.preprocessing)
