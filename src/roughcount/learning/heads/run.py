"""Plain `train`: teach a shipped model, and write the model folder."""

from pathlib import Path

from roughcount.counting.folder import ModelFolder, ModelSource
from roughcount.learning.cache import lasting_folder
from roughcount.learning.heads.fit import Fit
from roughcount.learning.heads.fitter import SHIPPED_BASES, HeadFitter
from roughcount.learning.heads.graph import write_graph_and_weights
from roughcount.learning.heads.settings import Settings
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
        folder = lasting_folder() or workspace.path / "encoded"
        fitter = HeadFitter(
            folder, bases, settings.megapixels, request.budget, request.seed, progress
        )
        fit = fitter.fit(request.examples, request.validation)
        workspace.staged.mkdir(exist_ok=True)
        write_model(request, fit, fitter.steps, workspace.staged)
        workspace.publish(request.output)
    card, verdict = ModelFolder.open(request.output).card, fit.verdict
    return TrainingResult(request.output, card, verdict.remarks, verdict.counts)


def write_model(request: Request, fit: Fit, steps: int, folder: Path) -> None:
    write_graph_and_weights(fit, folder)
    splits = [each.split for each in fit.trials.values()]
    used = {x.photo.path for split in splits for x in split.training + split.exact}
    trained_on = [each for each in request.examples if each.photo.path in used]
    run = request.describe(trained_on, steps, "cpu", fit.verdict.scores).derive(points=0)
    trial, card = fit.trial, fit.card
    settings = {"base": trial.base.model.name, "fit": trial.kind.value, "strength": trial.strength}
    history = (*card.history, run)
    request.write_card(folder, card.preprocessing, fit.verdict, settings, history, parent=card)
