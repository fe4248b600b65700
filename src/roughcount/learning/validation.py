"""What the held-out photos say: the model's error, its range, and labels that look wrong."""

from dataclasses import dataclass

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
