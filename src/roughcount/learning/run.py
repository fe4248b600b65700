"""One run of PyTorch from start to finish: learn, validate, export, and write the card."""

import hashlib
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import torch
from pydantic import BaseModel

from roughcount.counting.folder import CARD, ModelFolder
from roughcount.counting.preprocessing import Preprocessing
from roughcount.errors import TrainingError
from roughcount.learning import export
from roughcount.learning.bias_correction import set_aside
from roughcount.learning.budget import Budget
from roughcount.learning.closer_look import look_closer
from roughcount.learning.context import Context, new_accelerator
from roughcount.learning.data.teacher import lacks_tiles, needs_map
from roughcount.learning.held_out import Verdict
from roughcount.learning.learner import Learner
from roughcount.learning.loop import fit
from roughcount.learning.methods import Method, TileSettings, find_method
from roughcount.learning.request import Request, TrainingResult
from roughcount.learning.staging import stage_model
from roughcount.learning.validation import read_held_out, validate
from roughcount.learning.workspace import Workspace
from roughcount.progress import Progress

# Raise it when the state in a workspace changes its form, so that no run resumes from the old one.
_STATE_VERSION = 3
_TEACHER_SHARE = 0.25
# A closer look takes about this many times as long as all before it.
_TIME_NEEDED = 3.0


class Attempt(NamedTuple):
    learner: Learner
    steps: int
    verdict: Verdict

    @property
    def preprocessing(self) -> Preprocessing:
        return self.learner.plan.preprocessing


def run(request: Request, progress: Progress) -> TrainingResult:
    method = find_method(request.method)
    inherited = request.parent.card.settings if request.parent else {}
    settings = method.resolve(inherited, request.preset, request.settings)
    accelerator = new_accelerator()
    leads = accelerator.is_main_process
    workspace = Workspace(request.output)
    examples, anchors = set_aside(request.examples)
    context = Context(
        examples=examples,
        anchors=anchors,
        unlabelled=request.unlabelled,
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
        accelerator.wait_for_everyone()
        context = replace(context, teacher=_teacher(context, settings))
        attempt = best_attempt(context, method, settings)
        if attempt:
            stage_model(request, *attempt, workspace.staged)
            workspace.publish(request.output)
        accelerator.wait_for_everyone()
    card = ModelFolder.open(request.output).card
    if attempt is None:
        return TrainingResult(request.output, card, (), {}, leads=False)
    return TrainingResult(request.output, card, attempt.verdict.remarks, attempt.verdict.counts)


def best_attempt(context: Context, method: Method, settings: BaseModel) -> Attempt | None:
    """`None` in all but the leading process."""
    first = _attempt(context, method, settings)
    if first is None or context.accelerator.num_processes > 1:
        return first
    budget, learner = context.budget, first.learner

    def train_at(megapixels: float) -> Attempt | None:
        workspace = Workspace(context.workspace.path / f"closer-{round(1e6 * megapixels)}")
        if budget.remaining() < _TIME_NEEDED * budget.elapsed() and not workspace.has_progress:
            return None
        closer = learner.settings_at(megapixels)
        return _attempt(replace(context, workspace=workspace), method, closer)

    examples = learner.plan.held_out
    return look_closer(first, train_at, examples, context.progress, learner.closer_looks)


def _attempt(context: Context, method: Method, settings: BaseModel) -> Attempt | None:
    leads = context.accelerator.is_main_process
    # The other processes find the leader's decisions and caches, as a resumed run does.
    with context.accelerator.main_process_first():
        context.workspace.path.mkdir(exist_ok=True)
        context.restore_clock()
        torch.manual_seed(context.seed)
        learner = method.start(context, settings).to(context.device)
    before = read_held_out(learner) if leads and context.parent else None
    steps = fit(learner)
    if not leads:
        return None
    learner.finish()
    export.round_to_stored_precision(learner.network)
    return Attempt(learner, steps, validate(learner, before))


def _teacher(context: Context, settings: BaseModel) -> ModelFolder | None:
    """The user's teacher. Labels that need finer tiles get a `density` model of themselves."""
    tiled, named = isinstance(settings, TileSettings), getattr(settings, "teacher", None)
    if tiled and context.unlabelled:
        raise TrainingError("Only density learns from unlabelled photos.")
    if not tiled and bool(named) != bool(context.unlabelled):
        raise TrainingError("Give --unlabelled photos and --set teacher=MODEL together.")
    if not (tiled or named):
        return None
    training, _ = context.split()
    guessed = {each.fingerprint for each in training if lacks_tiles(each)}
    if isinstance(settings, TileSettings) and not any(
        needs_map(each, settings.share_tiles) for each in training
    ):
        return None
    if named:
        teacher = ModelFolder.open(named)
        finer = (run for run in teacher.card.history if run.region_labels or run.points)
        if any(guessed.intersection(run.fingerprints) for run in finer):
            raise TrainingError(
                f"{named} has seen tile counts or points of these photos. A run that it taught "
                "would not be one from photo guesses. Leave the teacher out, or name another."
            )
        return teacher
    assert isinstance(settings, TileSettings)
    folder = context.workspace.path / "teacher"
    if not (folder / CARD).exists():
        context.progress.note("Training a density model to share the labels out over small tiles.")
        context.restore_clock()
        context.save_clock()
        request = Request(
            tables=[],
            examples=training,
            output=folder,
            settings={"backbone": settings.teacher_backbone, "frozen": True},
            budget=Budget(context.budget.minutes and _TEACHER_SHARE * context.budget.minutes),
            seed=context.seed,
        )
        run(request, context.progress)
        context.save_clock()
    return ModelFolder.open(folder)


def _signature(request: Request, settings: str) -> str:
    """Equal for two runs only if one may resume the other."""
    parent = request.parent.card.checksums if request.parent else None
    options = (
        _STATE_VERSION,
        request.method,
        settings,
        parent,
        request.seed,
        len(request.examples),
    )
    digest = hashlib.sha256(repr((options, request.budget.minutes, request.budget.epochs)).encode())
    for example in request.examples + request.validation + request.unlabelled:
        photo = example.photo
        digest.update(
            repr((example.fingerprint, example.share, photo.group, photo.labels)).encode()
        )
    return digest.hexdigest()
