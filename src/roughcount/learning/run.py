"""One run of PyTorch from start to finish: learn, validate, export, and write the card."""

import hashlib
from contextlib import nullcontext
from pathlib import Path

from accelerate import Accelerator, DistributedDataParallelKwargs

from roughcount.counting.folder import GRAPH, WEIGHTS, ModelFolder
from roughcount.learning import export
from roughcount.learning.attempts import Attempt, best_attempt
from roughcount.learning.bias_correction import set_aside
from roughcount.learning.job import Job
from roughcount.learning.methods import find_method
from roughcount.learning.request import Request, TrainingResult
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress


def run(request: Request, progress: Progress) -> TrainingResult:
    method = find_method(request.method)
    inherited = request.parent.card.settings if request.parent else {}
    settings = method.resolve(inherited, request.preset, request.settings)
    accelerator = Accelerator(
        # Each method says which of its parts can bear half precision, whatever the launcher says.
        mixed_precision="no",
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    leads = accelerator.is_main_process
    workspace = Workspace(request.output)
    examples, anchors = set_aside(request.examples)
    job = Job(
        examples=examples,
        anchors=anchors,
        validation=request.validation,
        parent=request.parent,
        seed=request.seed,
        budget=request.budget,
        workspace=workspace,
        accelerator=accelerator,
        progress=progress if leads else Progress(),
    )
    signature = _signature(request, settings.model_dump_json())
    with workspace.claimed(signature, request.overwrite) if leads else nullcontext():
        attempt = best_attempt(job, method, settings)
        if attempt:
            _stage_model(request, attempt, workspace.staged)
            workspace.publish(request.output)
        accelerator.wait_for_everyone()
    card = ModelFolder.open(request.output).card
    if attempt is None:
        return TrainingResult(request.output, card, (), {}, leads=False)
    return TrainingResult(request.output, card, attempt.verdict.remarks, attempt.verdict.counts)


def _signature(request: Request, settings: str) -> str:
    """Equal for two runs only if one may resume the other."""
    parent = request.parent.card.checksums if request.parent else None
    options = (request.method, settings, parent, request.seed, len(request.examples))
    digest = hashlib.sha256(repr((options, request.budget.minutes, request.budget.epochs)).encode())
    for example in request.examples + request.validation:
        digest.update(
            repr((example.fingerprint, example.photo.group, example.photo.labels)).encode()
        )
    return digest.hexdigest()


def _stage_model(request: Request, attempt: Attempt, folder: Path) -> None:
    learner = attempt.learner
    job, plan, parent = learner.job, learner.plan, request.parent
    job.progress.update("Exporting", 0.0)
    folder.mkdir(exist_ok=True)
    network = learner.network.cpu()
    export.write_weights(network, folder / WEIGHTS, plan.public_encoder)
    export.write_graph(network, plan.preprocessing, folder / GRAPH)
    view, _ = plan.preprocessing.read(max(plan.held_out, key=lambda e: e.total.count).photo.path)
    export.check_graph(network, plan.preprocessing, folder / GRAPH, view)
    if plan.int8 and not export.to_int8(folder / GRAPH, plan):
        job.progress.note("Eight bits do not suit this network, so it counts in float32.")

    lessons = [
        each.model_copy(update={"teacher": True})
        for each in (plan.teacher.history if plan.teacher else ())
    ]
    # An exact photo comes last, so that it stands for its copy that has only the guesses.
    trained_on, verdict = plan.trained_on + job.anchors, attempt.verdict
    this_run = request.describe(trained_on, attempt.steps, job.device.type, verdict.scores)
    request.write_card(
        folder,
        plan.preprocessing,
        verdict.calibration,
        learner.card_settings.model_dump(mode="json"),
        (*(parent.card.history if parent else ()), *lessons, this_run),
        # The papers' methods resize every photo as the papers do.
        keeps_scale=request.method == "density",
    )
    job.progress.update("Exporting", 1.0)
