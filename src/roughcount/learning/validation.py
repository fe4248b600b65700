"""What the held-out photos say: the model's error, its range, and labels that look wrong."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.counting.card import Validation
from roughcount.counting.count_map import CountMap
from roughcount.counting.ranges import FEWEST_PHOTOS, Calibration, calibrate
from roughcount.learning.learner import Learner
from roughcount.learning.split import Example

_SUSPECT_FACTOR = 3.0
_SUSPECTS_LISTED = 20


@dataclass(frozen=True)
class HeldOut:
    """One row per held-out photo."""

    examples: list[Example]
    counts: NDArray[np.float64]
    features: NDArray[np.float32]

    @classmethod
    def read(cls, learner: Learner) -> "HeldOut":
        learner.eval()
        counts, features = [], []
        for example in learner.job.progress.track("Validating", learner.plan.held_out):
            cells, vector = learner.read_held_out(example)
            count_map = CountMap(cells, example.photo.size)
            counts.append(count_map.region_counts(example.total.regions).sum())
            features.append(vector)
        return cls(learner.plan.held_out, np.array(counts), np.stack(features))

    @property
    def labels(self) -> NDArray[np.float64]:
        return np.array([each.total.count for each in self.examples])

    @property
    def mae(self) -> float:
        return float(np.abs(self.counts - self.labels).mean())

    def unseen(self, seen: frozenset[str]) -> "HeldOut | None":
        """Without the photos in `seen`, or `None` if that leaves too few to go by."""
        kept = [index for index, each in enumerate(self.examples) if each.fingerprint not in seen]
        if len(kept) < min(FEWEST_PHOTOS, len(self.examples)):
            return None
        return HeldOut([self.examples[i] for i in kept], self.counts[kept], self.features[kept])

    def calibration(self) -> Calibration:
        return calibrate(self.counts.tolist(), self.labels.tolist(), self.features)

    def scores(self, trained_on: list[Example], parent_mae: float | None) -> Validation:
        errors = self.counts - self.labels
        constant = np.median([each.total.count for each in trained_on])
        return Validation(
            photos=len(errors),
            mae=self.mae,
            rmse=float(np.sqrt((errors**2).mean())),
            bias=float(errors.mean()),
            constant_mae=float(np.abs(self.labels - constant).mean()),
            parent_mae=parent_mae,
        )

    def suspects(self) -> list[str]:
        """Guesses that are off by a factor, and by far more than the others, worst first."""
        gaps = np.abs(np.log((self.counts + 3) / (self.labels + 3)))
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

    judged = after or everything
    calibration = judged.calibration()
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
    paths = [each.photo.path for each in judged.examples]
    return Verdict(
        judged.scores(learner.plan.trained_on, before.mae if before else None),
        calibration,
        dict(zip(paths, judged.counts.tolist(), strict=True)),
        tuple(remarks),
    )
