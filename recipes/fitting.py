"""The loss and the resumable loop that both models share."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from roughcount.files import atomic_file

_BLOCKS = (1, 2, 4)
_LARGE_BLOCK = 8


def precision() -> torch.autocast:
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native)


def map_loss(
    maps: torch.Tensor, log_sizes: torch.Tensor, wanted: torch.Tensor, strictness: float
) -> torch.Tensor:
    """For each window. Poisson deviance places the heads, and L1 on large blocks sets the total.

    Without the weight, one dense crowd would outvote a hundred rooms. `strictness` adds to the
    cost of whatever is counted where nobody is near.
    """
    counts, wanted_sizes, known = wanted.unbind(1)

    def sums(cells: torch.Tensor, block: int) -> torch.Tensor:
        return functional.avg_pool2d(cells[:, None], block, ceil_mode=True, divisor_override=1)

    loss = 0.3 * (maps - counts).sum(dim=(1, 2)).abs()
    loss = loss + 0.4 * sums(maps - counts, _LARGE_BLOCK).abs().sum(dim=(1, 2, 3))
    for block in _BLOCKS:
        given, true = sums(maps, block), sums(counts, block)
        deviance = given - true + true * torch.log((true + 1e-5) / (given + 1e-5))
        loss = loss + 0.4 * deviance.sum(dim=(1, 2, 3))
    deserted = functional.max_pool2d(counts[:, None], 7, 1, 3)[:, 0] < 1e-3
    loss = loss + strictness * 3 * torch.log1p((maps * deserted).sum(dim=(1, 2)) / 3)
    loss = loss + 0.25 * (known * (log_sizes - wanted_sizes).abs()).sum(dim=(1, 2))
    return loss * (counts.sum(dim=(1, 2)) + 8) ** -0.35


def fit(
    network: nn.Module,
    optimisers: list[torch.optim.Optimizer],
    batch_loss: Callable[[int, np.random.Generator], torch.Tensor],
    rate_factor: Callable[[int], float],
    steps: int,
    checkpoint: Path,
) -> None:
    """Carry on from `checkpoint` until `steps` have been taken."""
    peaks = [group["lr"] for each in optimisers for group in each.param_groups]
    state = {"step": 0, "usual_norm": 1e9, "cpu_seconds": 0.0}
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
    groups = [group for each in optimisers for group in each.param_groups]
    started, losses = time.process_time() - state["cpu_seconds"], []
    for step in range(state["step"], steps):
        for group, peak in zip(groups, peaks, strict=True):
            group["lr"] = peak * rate_factor(step)
        torch.manual_seed(step)
        network.zero_grad()
        loss = batch_loss(step, np.random.default_rng([1, step]))
        loss.backward()
        limit = 2 * state["usual_norm"]
        norm = min(float(nn.utils.clip_grad_norm_(network.parameters(), limit)), limit)
        state["usual_norm"] = 0.9 * state["usual_norm"] + 0.1 * norm if step else norm
        for optimiser in optimisers:
            optimiser.step()
        losses.append(loss.item())
        if (step + 1) % 250 == 0 or step + 1 == steps:
            state |= {
                "step": step + 1,
                "cpu_seconds": time.process_time() - started,
                "network": network.state_dict(),
                "optimisers": [each.state_dict() for each in optimisers],
            }
            with atomic_file(checkpoint) as scratch:
                torch.save(state, scratch)
            print(f"{step + 1} steps, {state['cpu_seconds']:.0f} s: loss {np.mean(losses):.3f}")
            losses.clear()
