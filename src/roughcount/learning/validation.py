"""What the held-out photos say: the model's error, its range, and labels that look wrong."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation

from roughcount.analysis.scores import Errors
from roughcount.core.count_map import CountMap
from roughcount.counting.card import Validation
from roughcount.counting.ranges import FEWEST_PHOTOS, Calibration, calibrate
from roughcount.learning.anchors import Correction, correction, without_exact
from roughcount.learning.learner import Learner
from roughcount.learning.split import Example

_SUSPECT_FACTOR = 3.0
_SUSPECTS_LISTED = 20
_Z_90 = 1.645


@dataclass(frozen=True)
class HeldOut:
    """One row per held-out photo."""

    examples: list[Example]
    counts: NDArray[np.float64]
    labels: NDArray[np.float64]
    features: NDArray[np.float32]

    @classmethod
    def read(cls, learner: Learner) -> "HeldOut":
        learner.eval()
        counts, features = [], []
        for example in learner.job.progress.track("Validating", learner.plan.held_out):
            cells, vector, _ = learner.read_held_out(example)
            counts.append(_labelled_count(cells, example))
            features.append(vector)
        labels = np.array([each.total.count for each in learner.plan.held_out])
        return cls(learner.plan.held_out, np.array(counts), labels, np.stack(features))

    def scaled(self, counts_by: float, guesses_by: float) -> "HeldOut":
        factors = np.where([each.total.exact for each in self.examples], 1.0, guesses_by)
        return replace(self, counts=counts_by * self.counts, labels=factors * self.labels)

    @property
    def gaps(self) -> NDArray[np.float64]:
        return np.log((self.counts + 3) / (self.labels + 3))

    @property
    def spread(self) -> float:
        """The standard deviation of the `gaps`, by an estimate that wild guesses do not move."""
        gaps = self.gaps[self.labels > 0] if self.labels.any() else self.gaps
        return float(median_abs_deviation(gaps, scale="normal"))

    @property
    def mae(self) -> float:
        return Errors.between(self.counts, self.labels).mae

    def unseen(self, seen: frozenset[str]) -> "HeldOut | None":
        """Without the photos in `seen`, or `None` if that leaves too few to go by."""
        kept = [index for index, each in enumerate(self.examples) if each.fingerprint not in seen]
        if len(kept) < min(FEWEST_PHOTOS, len(self.examples)):
            return None
        examples = [self.examples[index] for index in kept]
        return HeldOut(examples, self.counts[kept], self.labels[kept], self.features[kept])

    def calibration(self) -> Calibration:
        return calibrate(self.counts.tolist(), self.labels.tolist(), self.features)

    def scores(self, constant: float, parent_mae: float | None) -> Validation:
        return Validation(
            **vars(Errors.between(self.counts, self.labels)),
            constant_mae=Errors.between(constant, self.labels).mae,
            parent_mae=parent_mae,
        )

    def suspects(self) -> list[str]:
        """Guesses that are off by a factor, and by far more than the others, worst first."""
        gaps = np.abs(self.gaps)
        bar = max(np.log(_SUSPECT_FACTOR), 4 * np.median(gaps))
        lines = [
            f"{example.photo.path}: the label is {example.total.count:,.0f}, "
            f"the model counts {self.counts[index]:,.0f}"
            for index in np.argsort(-gaps)
            if gaps[index] > bar and not (example := self.examples[index]).total.exact
        ]
        return lines[:_SUSPECTS_LISTED]


@dataclass(frozen=True)
class Verdict:
    scores: Validation
    calibration: Calibration
    counts: dict[Path, float]
    remarks: tuple[str, ...]


def judge(learner: Learner, before: HeldOut | None) -> Verdict:
    """Score the trained network. If it is worse than it was `before`, go back to its parent."""
    job, remarks = learner.job, []
    as_guessed = HeldOut.read(learner)
    fix = _correction(learner, as_guessed.spread)
    everything, gain = as_guessed.scaled(fix.gain, fix.gain), fix.gain
    after = everything.unseen(job.seen_by_parent)
    parent_gain = job.parent.card.calibration.gain if job.parent else 1.0
    before = before.scaled(parent_gain, fix.gain).unseen(job.seen_by_parent) if before else None
    if before and after and before.mae <= after.mae and not learner.can_revert:
        remarks.append("Training did not lower the error. The changed network is kept, as asked.")
    elif before and after and before.mae <= after.mae:
        remarks.append(
            f"Training did not help (mean error {after.mae:,.1f} against {before.mae:,.1f}), so "
            "the new model keeps the weights that it started from, with a range for these photos."
        )
        job.load_parent(learner.network)
        after, gain = before, parent_gain

    judged = after or everything
    calibration = judged.calibration().model_copy(update={"gain": gain})
    calibration = calibration.widened(lambda width: math.hypot(width, _Z_90 * fix.error))
    if after is None and job.parent:
        remarks.append(
            "The starting model had already trained on the held-out photos, so this error "
            "flatters, and the range is no narrower than the starting model's."
        )
        least = job.parent.card.calibration.half_width
        calibration = calibration.widened(lambda width: max(width, least))
    if not calibration.supported:
        remarks.append(
            f"A 90% range needs {FEWEST_PHOTOS} held-out photos and there were "
            f"{calibration.photos}, so the model gives a very wide range that is not calibrated."
        )
    if suspects := as_guessed.suspects():
        remarks.append("\n  ".join(["These guesses look wrong. Check them:", *suspects]))
    if job.anchors:
        remarks.append(_describe(fix, len(job.anchors)))
    elif not any(label.exact for each in job.examples for label in each.photo.labels):
        remarks.append(
            "No label is marked exact, so the model can only be as right as the guesses are on "
            "average."
        )
    paths = [each.photo.path for each in judged.examples]
    constant = fix.gain * float(np.median([each.total.count for each in learner.plan.trained_on]))
    return Verdict(
        judged.scores(constant, before.mae if before else None),
        calibration,
        dict(zip(paths, judged.counts.tolist(), strict=True)),
        tuple(remarks),
    )


def _labelled_count(cells: NDArray[np.float32], example: Example) -> float:
    return float(CountMap(cells, example.photo.size).region_counts(example.total.regions).sum())


def _correction(learner: Learner, spread: float) -> Correction:
    anchors, counts = learner.job.anchors, []
    if not anchors:
        return Correction()
    for anchor in learner.job.progress.track("Checking against the exact counts", anchors):
        count = _labelled_count(learner.read_photo(anchor)[0], anchor)
        guessed = without_exact(anchor)
        if guessed and guessed.total.regions == anchor.total.regions:
            count = (count + guessed.total.count) / 2
        counts.append(count)
    return correction(np.array(counts), np.array([each.total.count for each in anchors]), spread)


def _describe(fix: Correction, anchors: int) -> str:
    evidence = f"Against the exact counts of {anchors:,} of the photos, the guesses"
    if fix.gain == 1:
        return f"{evidence} show no bias."
    return (
        f"{evidence} are about {abs(1 - 1 / fix.gain):.0%} {'low' if fix.gain > 1 else 'high'}. "
        "The model and the errors above are corrected for that."
    )
