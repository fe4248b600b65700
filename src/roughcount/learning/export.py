"""From a trained network to the graph and weights of a model folder."""

import logging
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript.optimizer import optimize
from safetensors.torch import save
from torch import nn

from roughcount.counting.graph import INPUT, OUTPUTS, open_graph
from roughcount.counting.preprocessing import Pixels, Preprocessing
from roughcount.counting.tiles import predict_view
from roughcount.errors import TrainingError
from roughcount.learning.context import ENCODER
from roughcount.learning.learner import Plan, run_network
from roughcount.learning.quantise import middle, quantise
from roughcount.learning.split import Example

_OPSET = 20
_TOLERANCE = 0.01
_INT8_TOLERANCE = 0.02
_INT8_SAMPLES = 32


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
    shape, free_sides = (2, side, side, 3), {0: torch.export.Dim("batch")}
    if not preprocessing.tiled:
        shape = (2, 2 * side, 3 * side, 3)
        free_sides |= {1: side * torch.export.Dim("rows"), 2: side * torch.export.Dim("columns")}
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    example = torch.zeros(shape, dtype=torch.uint8)
    with torch.no_grad():
        outputs = len(network(example[:1, :side, :side]))
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=[INPUT],
            output_names=OUTPUTS[:outputs],
            dynamic_shapes=(free_sides,),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    # By default large weights stay behind a Transpose, where eight bits cannot reach them.
    optimize(program.model, input_size_limit=2**24, output_size_limit=2**24)
    # The exporter records a stack trace for every node, with the paths of this installation.
    ClearMetadataAndDocStringPass()(program.model)
    program.save(path, external_data=False)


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


def to_int8(path: Path, plan: Plan) -> bool:
    """Replace the graph by its eight-bit form, unless that counts the held-out photos otherwise."""

    def samples(examples: list[Example]) -> Iterator[Pixels]:
        for example in examples[:: max(1, len(examples) // _INT8_SAMPLES)]:
            yield middle(plan.preprocessing.read(example.photo.path)[0], plan.preprocessing)

    candidate = path.parent.with_name("int8.onnx")
    if not quantise(path, candidate, samples(plan.trained_on)):
        return False
    graphs = open_graph(path), open_graph(candidate)
    counts = np.array([[run(each).map.sum() for run in graphs] for each in samples(plan.held_out)])
    if not np.abs(np.diff(counts)).mean() <= _INT8_TOLERANCE * counts[:, 0].mean():
        return False
    candidate.replace(path)
    return True
