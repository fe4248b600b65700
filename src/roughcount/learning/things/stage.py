"""A few ONNX nodes with their weights, which run alone while fitting and together in a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from roughcount.counting.graph import INPUT, OUTPUTS, SEAMS
from roughcount.counting.prediction import Floats
from roughcount.counting.runtime import Session

_OPSET, _IR_VERSION = 20, 10


@dataclass(frozen=True, eq=False)
class Stage:
    nodes: tuple[str, ...]
    """In ONNX's own syntax, such as `sum = Add(one, other)`."""
    weights: Mapping[str, NDArray[Any]]
    outputs: tuple[str, ...]

    @classmethod
    def of(cls, outputs: str, nodes: str, **weights: ArrayLike) -> Self:
        """`nodes` has one on each line. Whole numbers are indices, and others become float32."""
        arrays = {name: np.asarray(each) for name, each in weights.items()}
        return cls(
            tuple(filter(None, map(str.strip, nodes.splitlines()))),
            {
                name: each.astype(np.int64 if each.dtype.kind == "i" else np.float32)
                for name, each in arrays.items()
            },
            tuple(outputs.split()),
        )

    def __add__(self, other: "Stage") -> "Stage":
        """This stage and then `other`."""
        return Stage(self.nodes + other.nodes, {**self.weights, **other.weights}, other.outputs)

    def __call__(self, *inputs: NDArray[Any]) -> list[Floats]:
        """`inputs` are in the order in which the nodes first use them."""
        session, names = self._runner
        return session.run([*map(_own, self.outputs)], dict(zip(names, inputs, strict=True)))

    def __getstate__(self) -> dict[str, Any]:
        return {"nodes": self.nodes, "weights": self.weights, "outputs": self.outputs}

    def model(self) -> onnx.ModelProto:
        """Whatever the nodes use and do not make is an input."""
        nodes = [onnx.parser.parse_node(each) for each in self.nodes]
        for node in nodes:
            for names in (node.input, node.output):
                names[:] = [*map(_own, names)]
        weights = [numpy_helper.from_array(x, _own(name)) for name, x in self.weights.items()]
        made = {"", *(x.name for x in weights), *(name for x in nodes for name in x.output)}
        inputs = dict.fromkeys(name for x in nodes for name in x.input if name not in made)
        ends = [*map(_value, inputs)], [_value(_own(name)) for name in self.outputs]
        return helper.make_model(
            helper.make_graph(nodes, "head", *ends, weights),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )

    def session(self, device: str = "cpu") -> Session:
        return Session(self.model().SerializeToString(), Path("the fitted head"), device, None)

    @cached_property
    def _runner(self) -> tuple[Session, tuple[str, ...]]:
        session = self.session()
        return session, session.inputs


def _own(name: str) -> str:
    """Apart from the names in the encoder's graph."""
    return name if name in ("", INPUT, *SEAMS, *OUTPUTS) else f"things.{name}"


def _value(name: str) -> onnx.ValueInfoProto:
    kind = onnx.TensorProto.UINT8 if name == INPUT else onnx.TensorProto.FLOAT
    return helper.make_tensor_value_info(name, kind, None)
