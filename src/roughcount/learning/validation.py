"""Scoring a trained network on its held-out photos, and going back if it has become worse."""

from dataclasses import replace

import numpy as np

from roughcount.counting.prediction import Prediction
from roughcount.learning.bias_correction import correct_bias
from roughcount.learning.held_out import HeldOut, Verdict, judge
from roughcount.learning.learner import Learner
from roughcount.learning.split import Example


def read_held_out(learner: Learner) -> HeldOut:
    learner.eval()
    counts, features = [], []
    for example in learner.context.progress.track("Validating", learner.plan.held_out):
        prediction = learner.read_held_out(example)
        counts.append(_labelled_count(prediction, example))
        features.append(prediction.features)
    labels = np.array([each.total.count for each in learner.plan.held_out])
    return HeldOut(learner.plan.held_out, np.array(counts), labels, np.stack(features))


def validate(learner: Learner, before: HeldOut | None) -> Verdict:
    """Score the trained network. If it is worse than it was `before`, go back to its parent."""
    context = learner.context
    parent = context.parent.card if context.parent else None
    as_guessed = read_held_out(learner)
    counts = [_labelled_count(learner.read_photo(each), each) for each in context.anchors]
    fix = correct_bias(context.anchors, counts, as_guessed.spread)
    before = before.scaled(parent.gain, fix.gain) if parent and before else None

    def verdict_on(held_out: HeldOut, *remarks: str) -> Verdict:
        verdict = judge(held_out, as_guessed, learner.plan.trained_on, fix, parent, before)
        return replace(verdict, remarks=(*remarks, *verdict.remarks))

    after = as_guessed.scaled(fix.gain, fix.gain)
    old, new = (each and each.unseen(context.seen_by_parent) for each in (before, after))
    if not (parent and before and old and new) or new.mae < old.mae:
        return verdict_on(after)
    if not learner.can_revert:
        return verdict_on(after, "Training did not lower the error. The changed network is kept.")
    context.load_parent(learner.network)
    remark = (
        f"Training did not help (mean error {new.mae:,.1f} against {old.mae:,.1f}), so the new "
        "model keeps the weights that it started from, with a range for these photos."
    )
    return replace(verdict_on(before, remark), gain=parent.gain)


def _labelled_count(prediction: Prediction, example: Example) -> float:
    return float(prediction.over(example.photo.size).map.region_counts(example.total.regions).sum())
