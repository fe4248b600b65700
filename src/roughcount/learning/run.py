"""One training run from start to finish: learn, validate, export, and write the card."""

import hashlib
from contextlib import nullcontext

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from roughcount.counting.card import Card, TrainingRun, checksum
from roughcount.counting.folder import CARD, GRAPH, WEIGHTS, ModelFolder
from roughcount.learning import export
from roughcount.learning.job import Job
from roughcount.learning.learner import Learner
from roughcount.learning.loop import fit
from roughcount.learning.methods import find_method
from roughcount.learning.training import Request, TrainingResult
from roughcount.learning.validation import HeldOut, Verdict, judge
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

_UNSTATED_LICENCE = "Not stated. The terms of the photos and of the backbone apply."


def run(request: Request, progress: Progress) -> TrainingResult:
    method = find_method(request.method)
    inherited = request.parent.card.settings if request.parent else {}
    settings = method.resolve(inherited, request.preset, request.settings)
    accelerator = Accelerator(
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)]
    )
    leads = accelerator.is_main_process
    workspace = Workspace(request.output)
    job = Job(
        examples=request.examples,
        validation=request.validation,
        parent=request.parent,
        seed=request.seed,
        budget=request.budget,
        workspace=workspace,
        accelerator=accelerator,
        progress=progress if leads else Progress(),
    )
    signature = _signature(request, settings.model_dump_json())
    verdict = None
    with workspace.claimed(signature, request.overwrite) if leads else nullcontext():
        # The other processes find the leader's decisions and caches, as a resumed run does.
        with accelerator.main_process_first():
            job.budget.earlier_seconds = workspace.load("elapsed") or 0.0
            torch.manual_seed(request.seed)
            learner = method.start(job, settings).to(job.device)
        before = HeldOut.read(learner) if leads and request.parent else None
        steps = fit(learner)
        if leads:
            learner.finish()
            export.round_to_stored_precision(learner.network)
            verdict = judge(learner, before)
            _stage_model(request, learner, steps, verdict)
            workspace.publish(request.output)
        accelerator.wait_for_everyone()
    card = ModelFolder.open(request.output).card
    if verdict is None:
        return TrainingResult(request.output, card, (), {}, leads=False)
    return TrainingResult(request.output, card, verdict.remarks, verdict.counts)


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


def _stage_model(request: Request, learner: Learner, steps: int, verdict: Verdict) -> None:
    job, plan, parent = learner.job, learner.plan, request.parent
    job.progress.update("Exporting", 0.0)
    folder = job.workspace.staged
    folder.mkdir(exist_ok=True)
    network = learner.network.cpu()
    export.write_weights(network, folder / WEIGHTS)
    export.write_graph(network, plan.preprocessing, folder / GRAPH)
    view, _ = plan.preprocessing.read(max(plan.held_out, key=lambda e: e.total.count).photo.path)
    export.check_graph(network, plan.preprocessing, folder / GRAPH, view)

    lessons = [
        each.model_copy(update={"teacher": True})
        for each in (plan.teacher.history if plan.teacher else ())
    ]
    this_run = _describe(request, learner, steps, verdict)
    card = Card(
        method=request.method,
        licence=request.licence or _UNSTATED_LICENCE,
        preprocessing=plan.preprocessing,
        calibration=verdict.calibration,
        settings=learner.card_settings.model_dump(mode="json"),
        checksums={name: checksum(folder / name) for name in (GRAPH, WEIGHTS)},
        history=(*(parent.card.history if parent else ()), *lessons, this_run),
    )
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
    job.progress.update("Exporting", 1.0)


def _describe(request: Request, learner: Learner, steps: int, verdict: Verdict) -> TrainingRun:
    trained_on = learner.plan.trained_on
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
        steps=steps,
        minutes=round(request.budget.elapsed() / 60, 1),
        device=learner.job.device.type,
        notes=request.notes,
        validation=verdict.scores,
        fingerprints=tuple(sorted({each.fingerprint for each in trained_on})),
    )
