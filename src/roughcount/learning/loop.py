"""The one training loop: fitted to the budget, resumable, on one process or several."""

import io
import math
import time
from dataclasses import asdict, dataclass
from typing import Any

import torch
from accelerate.utils import broadcast

from roughcount.errors import TrainingError
from roughcount.files import atomic_file
from roughcount.learning.data.loader import StepSampler, load
from roughcount.learning.learner import Trainable

_CHECKPOINT_SECONDS = 15.0
_CLIP_ABOVE_USUAL = 2.0


@dataclass
class _Position:
    step: int = 0
    done: float = 0.0
    usual_gradient: float = math.inf


def fit(learner: Trainable) -> int:
    """Train until the budget is used, and return the number of steps taken."""
    context, accelerator = learner.context, learner.context.accelerator
    optimisers = learner.optimisers()
    peaks = [group["lr"] for each in optimisers for group in each.param_groups]
    position = _restore(learner, optimisers)
    groups = [group for each in optimisers for group in each.param_groups]
    parameters = [parameter for group in groups for parameter in group["params"]]
    planned_steps = _planned_steps(learner)
    closing = learner.closing_seconds() if context.budget.minutes else 0.0

    sampler = StepSampler(learner.data.draw, context.seed, accelerator.process_index, position.step)
    batches = load(learner.data.dataset, sampler, context.device)
    parallel_learner = accelerator.prepare_model(learner)
    learner.train()
    stepped = next_checkpoint = time.monotonic()
    while position.done < 1:
        for group, peak in zip(groups, peaks, strict=True):
            group["lr"] = peak * learner.rate_factor(position.done)
        learner.reach(position.done)
        batch = next(batches)
        torch.manual_seed(sampler.chance(position.step)[0])
        learner.zero_grad()
        accelerator.backward(parallel_learner(batch))
        _clip_gradients(parameters, position, learner.clips_gradients)
        for optimiser in optimisers:
            optimiser.step()

        now = time.monotonic()
        seconds_left = context.budget.remaining() - closing
        _advance(position, learner.steps.fewest, planned_steps, now - stepped, seconds_left)
        stepped = now
        if accelerator.num_processes > 1:
            # Clocks differ between processes, and all of them must stop at the same step.
            position.done = float(broadcast(torch.tensor(position.done, device=context.device)))
        if accelerator.is_main_process and (now >= next_checkpoint or position.done >= 1):
            _save(learner, optimisers, position)
            saved = time.monotonic()
            next_checkpoint = saved + max(_CHECKPOINT_SECONDS, 50 * (saved - now))
        context.progress.update("Training", position.done)
    learner.reach(1.0)
    learner.eval()
    return position.step


def _planned_steps(learner: Trainable) -> float:
    budget = learner.context.budget
    if budget.epochs is not None:
        steps = budget.epochs * learner.steps.per_epoch
    elif budget.minutes is None:
        steps = learner.steps.default
    elif learner.steps.most is not None:
        steps = learner.steps.most
    else:
        return math.inf
    return math.ceil(steps / int(learner.context.accelerator.num_processes))


def _advance(
    position: _Position, fewest_steps: int, planned_steps: float, took: float, seconds_left: float
) -> None:
    """Move along the schedule by steps or by the clock, whichever is further."""
    position.step += 1
    by_clock = position.done + (1 - position.done) * took / max(took + seconds_left, took, 1e-9)
    by_clock = min(by_clock, position.step / fewest_steps)
    position.done = min(1.0, max(by_clock, position.step / planned_steps))


def _clip_gradients(parameters: list[torch.Tensor], position: _Position, clips: bool) -> None:
    """Clip against the recent norm: a loss in people has no scale that suits every table."""
    limit = _CLIP_ABOVE_USUAL * position.usual_gradient if clips else math.inf
    norm = float(torch.nn.utils.clip_grad_norm_(parameters, limit))
    if not math.isfinite(norm):
        raise TrainingError("Training diverged. Try a lower rate with --set learning_rate=NUMBER.")
    if norm > 0:
        usual = norm if math.isinf(limit) else position.usual_gradient
        position.usual_gradient = 0.9 * usual + 0.1 * min(norm, limit)


def _save(learner: Trainable, optimisers: list[torch.optim.Optimizer], position: _Position) -> None:
    # Frozen weights are rebuilt on resuming, and can be a hundred times the size of the rest.
    frozen = {name for name, each in learner.named_parameters() if not each.requires_grad}
    state = {
        "learner": {
            name: each for name, each in learner.state_dict().items() if name not in frozen
        },
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
        "position": asdict(position),
    }
    # Through Python's own writing, a full disk is an `OSError` that says so.
    torch.save(state, saved := io.BytesIO())
    with atomic_file(learner.context.workspace.checkpoint) as scratch:
        scratch.write_bytes(saved.getbuffer())
    learner.context.save_clock()


def _restore(learner: Trainable, optimisers: list[torch.optim.Optimizer]) -> _Position:
    context = learner.context
    if not context.workspace.checkpoint.exists():
        return _Position()
    state: dict[str, Any] = torch.load(context.workspace.checkpoint, "cpu", weights_only=True)
    learner.load_state_dict({**learner.state_dict(), **state["learner"]})
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    position = _Position(**state["position"])
    context.progress.note(f"Resuming at {position.done:.0%} of the training schedule.")
    return position
