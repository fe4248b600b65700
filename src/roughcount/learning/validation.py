"""Scoring a trained network on its held-out photos, and going back if it has become worse."""

import numpy as np

from roughcount.counting.prediction import Prediction
from roughcount.learning.bias_correction import correct_bias
from roughcount.learning.held_out import HeldOut, Verdict, allow_for_seen, remarks_on_labels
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
    context, remarks = learner.context, []
    as_guessed = read_held_out(learner)
    counts = [_labelled_count(learner.read_photo(each), each) for each in context.anchors]
    fix = correct_bias(context.anchors, counts, as_guessed.spread)
    everything, gain = as_guessed.scaled(fix.gain, fix.gain), fix.gain
    after = everything.unseen(context.seen_by_parent)
    parent_gain = context.parent.card.gain if context.parent else 1.0
    before = before.scaled(parent_gain, fix.gain).unseen(context.seen_by_parent) if before else None
    if before and after and before.mae <= after.mae and not learner.can_revert:
        remarks.append("Training did not lower the error. The changed network is kept, as asked.")
    elif before and after and before.mae <= after.mae:
        remarks.append(
            f"Training did not help (mean error {after.mae:,.1f} against {before.mae:,.1f}), so "
            "the new model keeps the weights that it started from, with a range for these photos."
        )
        context.load_parent(learner.network)
        after, gain = before, parent_gain

    judged = after or everything
    calibration = fix.allowed_for(judged.calibration())
    if after is None and context.parent:
        calibration, remark = allow_for_seen(calibration, context.parent.card.range)
        remarks.append(remark)
    remarks += remarks_on_labels(context.examples, as_guessed, calibration, fix)
    constant = fix.gain * float(np.median([each.total.count for each in learner.plan.trained_on]))
    scores = judged.scores(constant, before.mae if before else None)
    return Verdict(scores, calibration, gain, judged.by_path(), tuple(remarks))


def _labelled_count(prediction: Prediction, example: Example) -> float:
    return float(prediction.over(example.photo.size).map.region_counts(example.total.regions).sum())
