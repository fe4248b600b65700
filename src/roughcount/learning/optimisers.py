"""Muon for weight matrices, and AdamW for the rest."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

_SMALLEST_MATRIX = 16
_MOMENTUM = 0.9
# The quintic Newton-Schulz iteration of Jordan et al., "Muon", 2024.
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
# The work grows with the square of this. On a CPU, wider matrices would cost as much as the batch.
_MOST_ROWS = 160


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, at the size of an AdamW step.

    `torch.optim.Muon` takes no convolution kernels and always computes in bfloat16, which most
    laptop processors only emulate.
    """

    def __init__(
        self,
        parameters: list[nn.Parameter],
        rate: float,
        decay: float,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                state = self.state[parameter]
                momentum = state.setdefault("momentum", torch.zeros_like(parameter))
                momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
                update = parameter.grad.lerp(momentum, _MOMENTUM).to(self._dtype)
                update = _orthogonalised(update.flatten(1))
                size = group["lr"] * 0.2 * max(update.shape) ** 0.5
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.sub_(update.reshape(parameter.shape), alpha=size)


def muon_and_adamw(
    parameters: Iterable[nn.Parameter],
    rate: float,
    decay: float = 0.0,
    dtype: torch.dtype = torch.float32,
) -> list[torch.optim.Optimizer]:
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for each in parameters:
        if each.requires_grad:
            is_matrix = each.ndim > 1 and min(each.shape[:2]) >= _SMALLEST_MATRIX
            (matrices if is_matrix else others).append(each)
    adamw = torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=0.0)
    return [adamw, Muon(matrices, rate, decay, dtype)] if matrices else [adamw]


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    if len(matrix) > _MOST_ROWS:
        blocks = matrix.chunk(math.ceil(len(matrix) / _MOST_ROWS))
        return torch.cat([_orthogonalised(block) for block in blocks])
    first, third, fifth = _COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = first * matrix + (third * gram + fifth * gram @ gram) @ matrix
    return matrix
