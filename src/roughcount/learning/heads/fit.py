"""From all trials to one lesson: the base, the head, and a range about the true count."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from roughcount.analysis.scores import Errors
from roughcount.counting.intervals import Conformal
from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.bias_correction import OFFSET, Correction, correct_bias
from roughcount.learning.heads.trials import Kind, Split, Trial, as_good, losses
from roughcount.learning.held_out import HeldOut, Verdict, allow_for_seen, remarks_on_labels
from roughcount.learning.split import Example

# In standard errors: how far behind the best a plainer fit may be, and a weaker head.
_PLAINER, _MILDER = 0.5, 1.0
# Rough guesses hide real gaps between bases, so a quicker one that is behind must count alike.
_ALIKE = 0.05
# The standard deviation of a guess that is off by up to a fifth.
_GUESS_ERROR = 0.115
_MOST_BLAMED_ON_GUESSES = 0.5
_MOST_SLIPS = 0.1


@dataclass(frozen=True, eq=False)
class Fit:
    trial: Trial
    split: Split
    preprocessing: Preprocessing
    verdict: Verdict


def conclude(by_base: Sequence[Sequence[Trial]], split: Split) -> Fit:
    """`by_base` holds the trials of each base, and the quickest base comes first."""
    bases = (trials[0].encoder.base.card.fingerprints() for trials in by_base)
    seen = frozenset[str]().union(*bases)

    def as_guessed(trial: Trial) -> HeldOut:
        return trial.held_out.unseen(seen) or trial.held_out

    fitted = [each for trials in by_base for each in trials if each.fit is not Kind.NONE]
    best = min(fitted, key=lambda each: losses(as_guessed(each)).mean())
    held_out = as_guessed(best)
    spread = held_out.spread * _own_share(_without_slips(held_out), OFFSET)
    fix = correct_bias(split.exact, best.exact_counts, spread)
    scored = {
        each: as_guessed(each).scaled(1.0 if each.fit is Kind.NONE else fix.gain, fix.gain)
        for trials in by_base
        for each in trials
    }
    constant = fix.gain * float(np.median([each.total.count for each in split.training]))
    informed = {
        trial.encoder
        for trial, own in scored.items()
        if trial.fit is Kind.NONE and knows_them(own, constant)
    }

    def plainest(trials: Sequence[Trial]) -> Trial:
        """A base that knows these things also places them well, so its map is worth keeping."""
        ranked = sorted(trials, key=lambda each: losses(scored[each]).mean())
        plain = [each for each in ranked if each.fit is Kind.NONE]
        plain += [each for each in ranked if each.fit is not Kind.NEW and each.encoder in informed]
        good = (each for each in plain if as_good(scored[each], scored[ranked[0]], _PLAINER))
        return next(good, ranked[0])

    def mildest(trial: Trial) -> Trial:
        """A weaker head carries over better to later photos."""
        alike = (x for x in scored if x.encoder is trial.encoder and x.fit is trial.fit)
        good = (each for each in alike if as_good(scored[each], scored[trial], _MILDER))
        return min(good, key=lambda each: each.strength or 0)

    finalists = [plainest(trials) for trials in by_base]
    leader = min(finalists, key=lambda each: losses(scored[each]).mean())
    chosen = next(each for each in finalists if _gap(scored[each], scored[leader]) <= _ALIKE)
    chosen = mildest(chosen)

    encoder, judged = chosen.encoder, scored[chosen]
    gain = (1.0 if chosen.head else chosen.level) * (1.0 if chosen.fit is Kind.NONE else fix.gain)
    calibration = _calibration(judged, fix)
    remarks = [_describe(chosen)]
    if chosen.held_out.unseen(encoder.base.card.fingerprints()) is None:
        calibration, remark = allow_for_seen(calibration, encoder.base.card.range)
        remarks.append(remark)
    suspects = best.held_out if chosen.fit is Kind.NONE else chosen.held_out
    remarks += remarks_on_labels(split.training, suspects, calibration, fix)
    untaught = {each.encoder: own for each, own in scored.items() if each.fit is Kind.NONE}
    before = untaught.get(encoder)
    scores = judged.scores(constant, before.mae if before else None)
    # What was validated on the first pass may zoom only if these photos needed none.
    as_base = chosen.fit is Kind.NONE or (encoder in informed and chosen.fit is not Kind.NEW)
    needed = any(map(encoder.has_zoomed, split.everything))
    zooms = encoder.preprocessing.zooms and (chosen.zoomed or (as_base and not needed))
    preprocessing = encoder.preprocessing.model_copy(update={"zooms": zooms})
    verdict = Verdict(scores, calibration, gain, judged.by_path(), tuple(remarks))
    return Fit(chosen, split, preprocessing, verdict)


def knows_them(untaught: HeldOut, constant: float) -> bool:
    """Whether a base counts these things at all: better than a constant, or within a half."""
    errors = Errors.between(constant, untaught.labels).mae, float(untaught.labels.mean()) / 2
    return untaught.mae < max(errors)


def _gap(one: HeldOut, other: HeldOut) -> float:
    """The mean difference between their counts, as a share of the mean count."""
    return float(np.abs(one.counts - other.counts).mean() / (other.counts.mean() + 1e-9))


def _calibration(held_out: HeldOut, fix: Correction) -> Conformal:
    """The range is for the true count, so slips and the guesses' own noise are taken out."""
    sound = _without_slips(held_out)
    plain = sound.calibration()
    share = _own_share(sound, plain.offset) if plain.supported else 1.0
    return fix.allowed_for(plain.widened(lambda width: share * width))


def _without_slips(held_out: HeldOut) -> HeldOut:
    """If many guesses look wrong, it is more likely the model."""
    suspect = held_out.suspect
    return held_out.only(~suspect) if suspect.mean() <= _MOST_SLIPS else held_out


def _own_share(held_out: HeldOut, offset: float) -> float:
    """The model's share of the error in log(count + offset), as a ratio of deviations."""
    counts, labels = held_out.counts, held_out.labels
    errors = np.log((counts + offset) / (labels + offset))
    noise = (
        np.array([_label_error(each) for each in held_out.examples]) * labels / (labels + offset)
    )
    blamed = float((noise**2).sum() / ((errors**2).sum() + 1e-12))
    return math.sqrt(1 - min(blamed, _MOST_BLAMED_ON_GUESSES))


def _label_error(example: Example) -> float:
    """Of the photo's total, as a share of it. Several guesses partly cancel."""
    if example.total.exact:
        return 0.0
    labels = example.photo.labels_by_region()
    return _GUESS_ERROR / math.sqrt(sum(len(labels[each]) for each in example.total.regions))


def _describe(trial: Trial) -> str:
    base = trial.encoder.base.name
    return {
        Kind.NONE: f"Cross-validation found no gain, so the model keeps the counts of {base}, "
        "with a range for these photos.",
        Kind.LEVEL: f"It is {base}, with every count multiplied by one number.",
        Kind.MULTIPLIER: f"It is {base}, with each part of the picture counted up or down.",
        Kind.NEW: f"It is a new head on {base}.",
    }[trial.fit]
