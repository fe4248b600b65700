"""One training run from start to finish: learn, validate, export, and write the card."""

import hashlib
from contextlib import nullcontext
from pathlib import Path

from accelerate import Accelerator, DistributedDataParallelKwargs

from roughcount.counting.card import Card, TrainingRun, checksum
from roughcount.counting.folder import CARD, GRAPH, WEIGHTS, ModelFolder
from roughcount.learning import export
from roughcount.learning.anchors import set_aside
from roughcount.learning.attempts import Attempt, best_attempt
from roughcount.learning.job import Job
from roughcount.learning.methods import find_method
from roughcount.learning.training import Request, TrainingResult
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

_UNSTATED_LICENCE = "Not stated. The terms of the photos and of the backbone apply."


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
    this_run = _describe(request, attempt)
    card = Card(
        method=request.method,
        licence=request.licence or _UNSTATED_LICENCE,
        preprocessing=plan.preprocessing,
        calibration=attempt.verdict.calibration,
        settings=learner.card_settings.model_dump(mode="json"),
        checksums={name: checksum(folder / name) for name in (GRAPH, WEIGHTS)},
        history=(*(parent.card.history if parent else ()), *lessons, this_run),
    )
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
    job.progress.update("Exporting", 1.0)


def _describe(request: Request, attempt: Attempt) -> TrainingRun:
    job = attempt.learner.job
    # An anchor comes last, so that it stands for its copy that has only the guesses.
    by_path = {each.photo.path: each for each in attempt.learner.plan.trained_on + job.anchors}
    trained_on = list(by_path.values())
    labels = [label for each in trained_on for label in each.photo.labels]
    whole = [label for label in labels if label.region is None]
    return TrainingRun(
        method=request.method,
        tables=tuple(table.name for table in request.tables),
        photos=len(trained_on),
        photo_guesses=sum(not label.exact for label in whole),
        photo_counts=sum(label.exact for label in whole),
        region_labels=len(labels) - len(whole),
        seed=request.seed,
        steps=attempt.steps,
        minutes=round(request.budget.elapsed() / 60, 1),
        device=job.device.type,
        notes=request.notes,
        validation=attempt.verdict.scores,
        fingerprints=tuple(sorted({each.fingerprint for each in trained_on})),
    )
