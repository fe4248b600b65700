"""Plain `train`: teach a shipped model, and write the model folder."""

import os
from pathlib import Path

from roughcount.counting.folder import ModelFolder, ModelSource
from roughcount.learning.heads.fit import Fit
from roughcount.learning.heads.fitter import SHIPPED_BASES, HeadFitter
from roughcount.learning.heads.graph import write_graph_and_weights
from roughcount.learning.heads.settings import Settings
from roughcount.learning.heads.trials import Kind
from roughcount.learning.request import Request, TrainingResult
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

# Encoded photos are found by their content, so any run may use what an interrupted one left.
_SIGNATURE = "teaching"


def teach(request: Request, progress: Progress) -> TrainingResult:
    settings = Settings.read(request.settings)
    bases: tuple[ModelSource, ...] = (settings.base,) if settings.base else SHIPPED_BASES
    if request.parent:
        bases = (request.parent.path,)
    workspace = Workspace(request.output)
    with workspace.claimed(_SIGNATURE, request.overwrite, keep_if_interrupted=True):
        folder = Path(os.environ.get("ROUGHCOUNT_CACHE") or workspace.path / "encoded")
        fitter = HeadFitter(
            folder, bases, settings.megapixels, request.budget, request.seed, progress
        )
        lesson = fitter.fit(request.examples, request.validation)
        workspace.staged.mkdir(exist_ok=True)
        write_model(request, lesson, fitter.steps, workspace.staged)
        workspace.publish(request.output)
    card, verdict = ModelFolder.open(request.output).card, lesson.verdict
    return TrainingResult(request.output, card, verdict.remarks, verdict.counts)


def write_model(request: Request, lesson: Fit, steps: int, folder: Path) -> None:
    trial, split, verdict = lesson.trial, lesson.split, lesson.verdict
    base = trial.encoder.base
    write_graph_and_weights(trial, folder)
    run = request.describe(split.training + split.exact, steps, "cpu", verdict.scores)
    settings = {"base": base.name, "fit": trial.fit.value, "strength": trial.strength}
    history = (*base.card.history, run)
    # Only people show which way is up.
    parent = base.card.derive(orientation=()) if trial.fit is Kind.NEW else base.card
    request.write_card(folder, lesson.preprocessing, verdict, settings, history, parent=parent)
