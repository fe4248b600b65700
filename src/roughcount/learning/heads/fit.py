"""From all trials to one fit, by one rule: the plainest that is within noise of the best."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from roughcount.counting.card import Card
from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.bias_correction import Correction, correct_bias
from roughcount.learning.heads.trials import Kind, Trial
from roughcount.learning.held_out import HeldOut, Verdict, judge
from roughcount.learning.loss import Doubles

ClassName: TypeAlias = str | None
"""`None` where the labels know only one kind of thing."""

Candidate: TypeAlias = Mapping[ClassName, Trial]
"""One kind of head at one strength, tried on every class."""

_ROUNDING = 1e-5
_USUAL_ERROR = 0.15
_DESCRIPTIONS = {
    Kind.NONE: "Cross-validation found no gain, so the model keeps the counts of {}, with a range "
    "for these photos.",
    Kind.LEVEL: "It is {}, with every count multiplied by one number.",
    Kind.MULTIPLIER: "It is {}, with each part of the picture counted up or down.",
    Kind.NEW: "It is a new head on {}.",
}


@dataclass(frozen=True, eq=False)
class Fit:
    """The chosen trials, corrected for the guesses' bias, and what the held-out photos say."""

    trials: Candidate
    held_out: HeldOut
    """Of all classes together."""
    verdict: Verdict
    loss: float
    """Of the base's best candidate. Of two bases, the lower wins."""

    @property
    def trial(self) -> Trial:
        """The first class's. All share its base, kind and strength."""
        return next(iter(self.trials.values()))

    @property
    def card(self) -> Card:
        """The base's own if nothing was fitted, and otherwise with the passes that were fitted."""
        trial, base = self.trial, self.trial.base
        if trial.kind is Kind.NEW:
            once = base.one_pass.derive(zooms=False)
            return base.model.card.derive(preprocessing=once, orientation=())
        if trial.one_pass and trial.kind is not Kind.NONE:
            # If these photos called for zoom, the head has learned to make up for its lack.
            zooms = base.one_pass.zooms and not any(map(base.may_zoom, trial.split.everything))
            return base.model.card.derive(preprocessing=base.one_pass.derive(zooms=zooms))
        return base.model.card

    @property
    def preprocessing(self) -> Preprocessing:
        return self.card.preprocessing


def conclude(candidates: Sequence[Candidate], untaught: HeldOut | None) -> Fit:
    """`candidates` are of one base, and come plainest first. `untaught` is what it counts."""
    names = list(candidates[0])
    by_class = {name: [each[name] for each in candidates] for name in names}
    seen = by_class[names[0]][0].base.model.card.fingerprints()
    best = {name: _best_fitted(trials, seen) for name, trials in by_class.items()}
    fixes = {
        name: correct_bias(x.split.exact, x.exact_counts.tolist(), x.held_out.spread)
        for name, x in best.items()
    }
    corrected = {name: [_corrected(x, fixes[name]) for x in by_class[name]] for name in names}
    losses = np.hstack([[_losses(x.held_out, seen) for x in own] for own in corrected.values()])
    index = first_within_noise(losses)

    trials, verdicts = {name: own[index] for name, own in corrected.items()}, {}
    for name, trial in trials.items():
        # The base's own counts cannot tell wrong guesses from a level that is off.
        witness = best[name] if trial.kind is Kind.NONE else by_class[name][index]
        verdicts[name] = judge(
            trial.held_out,
            witness.held_out,
            trial.split.training,
            fixes[name],
            trial.base.model.card,
            untaught and untaught.scaled(1.0, fixes[name].gain),
        )
    first = trials[names[0]]
    held_out, verdict = first.held_out, verdicts[names[0]]
    if names != [None]:
        held_out = HeldOut.total([each.held_out for each in trials.values()])
        verdict = _together(held_out, verdicts, list(fixes.values()))
    remarks = (_DESCRIPTIONS[first.kind].format(first.base.model.name), *verdict.remarks)
    gain = 1.0 if first.head else first.level
    verdict = replace(verdict, gain=gain, remarks=remarks)
    return Fit(trials, held_out, verdict, float(losses.mean(axis=1).min()))


def first_within_noise(losses: Doubles) -> int:
    """The first row of (candidates, photos) that trails the best by at most a standard error."""
    excess = losses - losses[losses.mean(axis=1).argmin()]
    noise = np.maximum(excess.std(axis=1) / math.sqrt(excess.shape[1]), _ROUNDING)
    return int((excess.mean(axis=1) <= noise).argmax())


def _losses(held_out: HeldOut, seen: frozenset[str]) -> Doubles:
    """Relative errors for crowds and absolute ones below, squared until they are wild."""
    held_out = held_out.unseen(seen) or held_out
    offset = max(3.0, float(np.median(held_out.labels)) / 2)
    gaps = np.log((held_out.counts + offset) / (held_out.labels + offset))
    return np.asarray(np.hypot(gaps, _USUAL_ERROR))


def _best_fitted(trials: Sequence[Trial], seen: frozenset[str]) -> Trial:
    """The trial that follows the guesses best, bias and all."""
    fitted = (each for each in trials if each.kind is not Kind.NONE)
    return min(fitted, key=lambda each: _losses(each.held_out, seen).mean())


def _corrected(trial: Trial, fix: Correction) -> Trial:
    gain = 1.0 if trial.kind is Kind.NONE else fix.gain
    return replace(trial, level=gain * trial.level, held_out=trial.held_out.scaled(gain, fix.gain))


def _together(
    total: HeldOut, verdicts: Mapping[ClassName, Verdict], fixes: Sequence[Correction]
) -> Verdict:
    calibration = max(fixes, key=lambda each: each.error).allowed_for(total.calibration())
    shared = set.intersection(*(set(each.remarks) for each in verdicts.values()))
    remarks = [
        remark if remark in shared else f"{name}: {remark}"
        for name, each in verdicts.items()
        for remark in each.remarks
    ]
    return Verdict(
        total.scores(float(np.median(total.labels)), None),
        calibration,
        1.0,
        total.by_path(),
        tuple(dict.fromkeys(remarks)),
        {str(name): each.calibration for name, each in verdicts.items()},
    )
