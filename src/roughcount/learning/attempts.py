"""Training and judging a learner, and trying again where its method suggests other settings."""

from dataclasses import dataclass, replace

import torch
from pydantic import BaseModel

from roughcount.learning import export
from roughcount.learning.held_out import Verdict
from roughcount.learning.job import Job
from roughcount.learning.learner import Learner
from roughcount.learning.loop import fit
from roughcount.learning.methods import Method
from roughcount.learning.validation import read_held_out, validate
from roughcount.learning.workspace import Workspace

# Another attempt costs several times the one before, and is kept only if it is clearly better.
_TIME_NEEDED = 3.0
_CLEARLY_BETTER = 0.95
_INFORMED = 0.8


@dataclass(frozen=True)
class Attempt:
    learner: Learner
    steps: int
    verdict: Verdict


def best_attempt(job: Job, method: Method, settings: BaseModel) -> Attempt | None:
    """`None` in all but the leading process."""
    best = latest = _attempt(job, method, settings)
    if job.accelerator.num_processes > 1:
        return best
    number = 1
    while best and latest and (retry := latest.learner.retry(latest.verdict.scores)):
        workspace = Workspace(job.workspace.path / f"attempt-{(number := number + 1)}")
        short_of_time = job.budget.remaining() < _TIME_NEEDED * job.budget.elapsed()
        if short_of_time and not workspace.has_progress:
            job.progress.note(f"{retry.reason} There is no time for that within --minutes.")
            break
        job.progress.note(f"{retry.reason} Training again.")
        latest = _attempt(replace(job, workspace=workspace), method, retry.settings)
        scores = best.verdict.scores
        if latest and latest.verdict.scores.mae < _CLEARLY_BETTER * scores.mae:
            best = latest
        elif scores.mae < _INFORMED * scores.constant_mae:
            break
    return best


def _attempt(job: Job, method: Method, settings: BaseModel) -> Attempt | None:
    leads = job.accelerator.is_main_process
    # The other processes find the leader's decisions and caches, as a resumed run does.
    with job.accelerator.main_process_first():
        job.workspace.path.mkdir(exist_ok=True)
        earlier = job.workspace.load("elapsed") or 0.0
        job.budget.earlier_seconds = max(job.budget.earlier_seconds, earlier)
        torch.manual_seed(job.seed)
        learner = method.start(job, settings).to(job.device)
    before = read_held_out(learner) if leads and job.parent else None
    steps = fit(learner)
    if not leads:
        return None
    learner.finish()
    export.round_to_stored_precision(learner.network)
    return Attempt(learner, steps, validate(learner, before))
