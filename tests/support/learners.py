"""Starting a method on a table without the validation and export that follow training."""

import numpy as np
import pytest
import torch
from accelerate import Accelerator

from roughcount.inputs.label_table import read_labels
from roughcount.learning import loop
from roughcount.learning.budget import Budget
from roughcount.learning.context import Context
from roughcount.learning.methods import find_method
from roughcount.learning.split import survey
from roughcount.learning.validation import validate
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

TINY_CNN = {"backbone": "test_convnext", "pretrained": False, "min_megapixels": 0.009}
TINY_VIT = {"backbone": "test_vit", "pretrained": False, "tile": 96, "min_megapixels": 0.037}


def context_for(table, folder, budget=None, progress=None):
    workspace = Workspace(folder / "model")
    workspace.path.mkdir(parents=True, exist_ok=True)
    examples = survey(read_labels([table]), Progress())
    return Context(
        examples, [], None, 0, budget or Budget(), workspace, Accelerator(), progress or Progress()
    )


def start_learner(name, table, folder, settings, budget=None, progress=None):
    method, context = find_method(name), context_for(table, folder, budget, progress)
    torch.manual_seed(0)
    return method.start(context, method.resolve({}, None, settings)).to(context.device)


def batch_of(learner, seed=0):
    return [learner.data.dataset[key] for key in learner.data.draw(np.random.default_rng(seed))]


def assert_resumes_exactly(name, table, folder, settings, epochs=1):
    def learner(place, progress=None):
        return start_learner(name, table, folder / place, settings, Budget(epochs=epochs), progress)

    with pytest.raises(KeyboardInterrupt):
        loop.fit(learner("broken", Interrupting("Training")))
    resumed, unbroken = learner("broken"), learner("unbroken")
    assert resumed.context.workspace.checkpoint.exists()
    assert loop.fit(resumed) == loop.fit(unbroken) > 2
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


class Interrupting(Progress):
    def __init__(self, stage):
        self.stage = stage

    def update(self, stage, fraction):
        if stage == self.stage and fraction > 0.4:
            raise KeyboardInterrupt


def held_out_scores(learner):
    loop.fit(learner)
    learner.finish()
    return validate(learner, None).scores


def assert_bfloat16_agrees(learner, monkeypatch):
    """Pretend that the processor has bfloat16, which PyTorch then emulates."""
    losses = []
    for native in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda has=native: {"amx_bf16": has})
        torch.manual_seed(0)
        loss = learner(batch_of(learner) + batch_of(learner, 1))
        loss.backward()
        losses.append(loss.item())
    assert losses[1] != losses[0]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def parts_without_gradient(module):
    return [
        name
        for name, parameter in module.named_parameters()
        if parameter.requires_grad and (parameter.grad is None or not parameter.grad.any())
    ]
