"""Reading an ONNX graph, and cutting a part out of it."""

from functools import cache
from importlib import util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roughcount.errors import ModelError

if TYPE_CHECKING:
    from onnx import ModelProto


def parse(content: bytes, path: Path) -> "ModelProto":
    try:
        model: ModelProto = _messages().ModelProto.FromString(content)
    except Exception as error:  # Protobuf has errors of its own.
        raise ModelError(f"{path} is not an ONNX graph: {error}") from error
    return model


def cut(model: "ModelProto", inputs: list[str], outputs: list[str]) -> "ModelProto":
    """What lies between them. Each must be an input or an output of the whole."""
    graph, needed, nodes = model.graph, set(outputs), []
    # Every node comes after those that feed it.
    for node in reversed(graph.node):
        if needed.intersection(node.output).difference(inputs):
            nodes.append(node)
            needed.update(node.input)
    part = type(model)(ir_version=model.ir_version, opset_import=model.opset_import)
    part.functions.extend(model.functions)
    ends = {each.name: each for each in (*graph.input, *graph.output)}
    part.graph.name, inner = graph.name, needed - ends.keys()
    part.graph.node.extend(reversed(nodes))
    part.graph.initializer.extend(each for each in graph.initializer if each.name in needed)
    part.graph.value_info.extend(x for x in graph.value_info if x.name in inner)
    part.graph.input.extend(ends[name] for name in inputs)
    part.graph.output.extend(ends[name] for name in outputs)
    return part


@cache
def _messages() -> Any:
    """onnx's generated module alone. Its package takes as long to import as a photo to count."""
    package = util.find_spec("onnx")
    assert package and package.origin
    file = Path(package.origin).with_name("onnx_ml_pb2.py")
    spec = util.spec_from_file_location("onnx.onnx_ml_pb2", file)
    assert spec and spec.loader
    spec.loader.exec_module(module := util.module_from_spec(spec))
    return module
