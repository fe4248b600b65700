"""What the held-out photos say: a model's error, its range, and labels that look wrong."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roughcount.analysis.scores import Errors
from roughcount.counting.card import Card, Validation
from roughcount.counting.intervals import FEWEST_PHOTOS, Calibration, Conformal
from roughcount.errors import TrainingError
from roughcount.learning.bias_correction import OFFSET, Correction
from roughcount.learning.conformal import calibrate
from roughcount.learning.split import Example

_SUSPECT_FACTOR = 3.0
_SUSPECTS_LISTED = 20
_MOST_SLIPS = 0.1
_DEVIATIONS_PER_MEDIAN = 1.483


@dataclass(frozen=True)
class HeldOut:
    """One row per held-out photo."""

    examples: list[Example]
    counts: NDArray[np.float64]
    labels: NDArray[np.float64]
    features: NDArray[np.float32]

    @classmethod
    def total(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        """The sum over classes, for the photos that were held out in each."""
        rows = [{x.photo.path: row for row, x in enumerate(each.examples)} for each in parts]
        first = parts[0].only([all(path in each for each in rows) for path in rows[0]])
        if not first.examples:
            raise TrainingError(
                "No photo has a guess for every class, so their total cannot be validated. "
                "Give each class a row, with 0 where a photo has none of it."
            )
        picks = [[each[x.photo.path] for x in first.examples] for each in rows]
        pairs = [(x.counts[own], x.labels[own]) for x, own in zip(parts, picks, strict=True)]
        counts, labels = np.sum(pairs, axis=0)
        return replace(first, counts=counts, labels=labels)

    def scaled(self, counts_by: float, guesses_by: float) -> "HeldOut":
        factors = np.where([each.total.exact for each in self.examples], 1.0, guesses_by)
        return replace(self, counts=counts_by * self.counts, labels=factors * self.labels)

    def only(self, kept: Sequence[bool] | NDArray[np.bool_]) -> "HeldOut":
        rows = np.flatnonzero(kept)
        examples = [self.examples[row] for row in rows]
        return HeldOut(examples, self.counts[rows], self.labels[rows], self.features[rows])

    def unseen(self, seen: frozenset[str]) -> "HeldOut | None":
        """Without the photos in `seen`, or `None` if that leaves too few to go by."""
        kept = [each.fingerprint not in seen for each in self.examples]
        return self.only(kept) if sum(kept) >= min(FEWEST_PHOTOS, len(kept)) else None

    @property
    def gaps(self) -> NDArray[np.float64]:
        return np.log((self.counts + 3) / (self.labels + 3))

    @property
    def spread(self) -> float:
        """The deviation in log(count + OFFSET), by an estimate that wild guesses do not move."""
        gaps = np.log((self.counts + OFFSET) / (self.labels + OFFSET))
        gaps = gaps[self.labels > 0] if self.labels.any() else gaps
        return _DEVIATIONS_PER_MEDIAN * float(np.median(np.abs(gaps - np.median(gaps))))

    @property
    def mae(self) -> float:
        return Errors.between(self.counts, self.labels).mae

    @property
    def suspect(self) -> NDArray[np.bool_]:
        """Which guesses are off by a factor, and by far more than the others."""
        gaps = np.abs(self.gaps)
        guessed = np.array([not each.total.exact for each in self.examples])
        return np.asarray(guessed & (gaps > max(math.log(_SUSPECT_FACTOR), 4 * np.median(gaps))))

    def calibration(self) -> Conformal:
        """Without slipped digits. If many guesses look wrong, it is more likely the model."""
        sound = self.only(~self.suspect) if self.suspect.mean() <= _MOST_SLIPS else self
        return calibrate(sound.counts.tolist(), sound.labels.tolist(), sound.features)

    def scores(self, constant: float, parent_mae: float | None) -> Validation:
        return Validation(
            **vars(Errors.between(self.counts, self.labels)),
            constant_mae=Errors.between(constant, self.labels).mae,
            parent_mae=parent_mae,
        )

    def by_path(self) -> dict[Path, float]:
        paths = [each.photo.path for each in self.examples]
        return dict(zip(paths, self.counts.tolist(), strict=True))


@dataclass(frozen=True)
class Verdict:
    scores: Validation
    calibration: Conformal
    gain: float
    counts: dict[Path, float]
    remarks: tuple[str, ...]
    classes: Mapping[str, Conformal] = field(default_factory=dict)
    """For a model of several classes, the range of each."""


def judge(
    held_out: HeldOut,
    as_guessed: HeldOut,
    trained_on: Sequence[Example],
    fix: Correction,
    parent: Card | None,
    before: HeldOut | None,
) -> Verdict:
    """The error and range of a model, on the photos that its `parent` had not trained on.

    `held_out` and `before`, the parent's counts, are corrected by `fix`. `as_guessed` is not.
    """
    seen, remarks = parent.fingerprints() if parent else frozenset(), []
    unseen = held_out.unseen(seen)
    judged = unseen or held_out
    calibration = fix.allowed_for(judged.calibration())
    if parent and not unseen:
        calibration = calibration.derive(at_least=parent.range)
        remarks.append(
            "The starting model had already trained on the held-out photos, so this error "
            "flatters, and the range is no narrower than the starting model's."
        )
    remarks += remarks_on_labels(trained_on, as_guessed, calibration, fix)
    constant = fix.gain * float(np.median([each.total.count for each in trained_on]))
    scores = judged.scores(constant, (before.unseen(seen) or before).mae if before else None)
    return Verdict(scores, calibration, fix.gain, judged.by_path(), tuple(remarks))


def remarks_on_labels(
    examples: Sequence[Example], as_guessed: HeldOut, calibration: Calibration, fix: Correction
) -> list[str]:
    remarks = []
    if not calibration.supported:
        remarks.append(
            f"A 90% range needs {FEWEST_PHOTOS} held-out photos and there were "
            f"{calibration.photos}, so the model gives a very wide range that is not calibrated."
        )
    if (suspects := as_guessed.only(as_guessed.suspect)).examples:
        lines = [
            f"{suspects.examples[row].photo.path}: the label is {suspects.labels[row]:,.0f}, "
            f"the model counts {suspects.counts[row]:,.0f}"
            for row in np.argsort(-np.abs(suspects.gaps))[:_SUSPECTS_LISTED]
        ]
        remarks.append("\n  ".join(["These guesses look wrong. Check them:", *lines]))
    if fix.photos:
        remarks.append(str(fix))
    elif not any(label.exact for each in examples for label in each.photo.labels):
        remarks.append(
            "No label is marked exact, so the model can only be as right as the guesses are on "
            "average."
        )
    return remarks
