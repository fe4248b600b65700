"""One training run from start to finish: learn, validate, export, and write the card."""

import hashlib
from contextlib import nullcontext

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from roughcount.counting.card import Card, TrainingRun, Validation, checksum
from roughcount.counting.folder import CARD, GRAPH, WEIGHTS, ModelFolder
from roughcount.counting.ranges import FEWEST_PHOTOS, Calibration
from roughcount.learning import export
from roughcount.learning.job import Job
from roughcount.learning.learner import Learner
from roughcount.learning.loop import fit
from roughcount.learning.methods import find_method
from roughcount.learning.training import Request, TrainingResult
from roughcount.learning.validation import HeldOut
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
    remarks: list[str] = []
    with workspace.claimed(signature, request.overwrite) if leads else nullcontext():
        # The other processes find the leader's decisions and caches, as a resumed run does.
        with accelerator.main_process_first():
            job.budget.earlier_seconds = workspace.load("elapsed") or 0.0
            torch.manual_seed(request.seed)
            learner = method.start(job, settings).to(job.device)
        before = HeldOut.read(learner) if leads and request.parent else None
        steps = fit(learner)
        if leads:
            validation, calibration, remarks = _validate(learner, before)
            _stage_model(request, learner, steps, validation, calibration)
            workspace.publish(request.output)
        accelerator.wait_for_everyone()
    card = ModelFolder.open(request.output).card
    return TrainingResult(request.output, card, tuple(remarks), leads)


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


def _validate(
    learner: Learner, before: HeldOut | None
) -> tuple[Validation, Calibration, list[str]]:
    """Finish the network and judge it. If it is worse than its parent, go back to that."""
    job, remarks = learner.job, []
    learner.finish()
    export.round_to_stored_precision(learner.network)
    everything = HeldOut.read(learner)
    after = everything.unseen(job.seen_by_parent)
    before = before.unseen(job.seen_by_parent) if before else None
    if before and after and before.mae <= after.mae:
        remarks.append(
            f"Training did not help (mean error {after.mae:,.1f} against {before.mae:,.1f}), so "
            "the new model keeps the weights that it started from, with a range for these photos."
        )
        job.load_parent(learner.network)
        after = before

    calibration = (after or everything).calibration()
    if after is None and job.parent:
        remarks.append(
            "The starting model had already trained on the held-out photos, so this error "
            "flatters, and the range is no narrower than the starting model's."
        )
        width = max(calibration.half_width, job.parent.card.calibration.half_width)
        calibration = calibration.model_copy(update={"half_width": width})
    if not calibration.supported:
        remarks.append(
            f"A 90% range needs {FEWEST_PHOTOS} held-out photos and there were "
            f"{calibration.photos}, so the model gives a very wide range that is not calibrated."
        )
    if suspects := everything.suspects():
        remarks.append("\n  ".join(["These guesses look wrong. Check them:", *suspects]))
    if not any(label.exact for each in job.examples for label in each.photo.labels):
        remarks.append(
            "No label is marked exact, so the model can only be as right as the guesses are on "
            "average."
        )
    scores = (after or everything).scores(learner.plan.trained_on, before.mae if before else None)
    return scores, calibration, remarks


def _stage_model(
    request: Request, learner: Learner, steps: int, validation: Validation, calibration: Calibration
) -> None:
    job, plan, parent = learner.job, learner.plan, request.parent
    job.progress.update("Exporting", 0.0)
    folder = job.workspace.staged
    folder.mkdir(exist_ok=True)
    network = learner.network.cpu()
    export.write_weights(network, folder / WEIGHTS)
    export.write_graph(network, plan.preprocessing, folder / GRAPH)
    view, _ = plan.preprocessing.read(plan.held_out[-1].photo.path)
    export.check_graph(network, plan.preprocessing, folder / GRAPH, view)

    labels = [label for each in plan.trained_on for label in each.photo.labels]
    whole = [label for label in labels if label.region is None]
    this_run = TrainingRun(
        method=request.method,
        tables=tuple(table.name for table in request.tables),
        photos=len(plan.trained_on),
        photo_guesses=sum(not label.exact for label in whole),
        photo_counts=sum(label.exact for label in whole),
        region_labels=len(labels) - len(whole),
        seed=request.seed,
        steps=steps,
        minutes=round(job.budget.elapsed() / 60, 1),
        device=job.device.type,
        notes=request.notes,
        validation=validation,
        fingerprints=tuple(sorted({each.fingerprint for each in plan.trained_on})),
    )
    card = Card(
        method=request.method,
        licence=request.licence or _UNSTATED_LICENCE,
        preprocessing=plan.preprocessing,
        calibration=calibration,
        settings=learner.card_settings.model_dump(mode="json"),
        checksums={name: checksum(folder / name) for name in (GRAPH, WEIGHTS)},
        history=(*(parent.card.history if parent else ()), this_run),
    )
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
    job.progress.update("Exporting", 1.0)
