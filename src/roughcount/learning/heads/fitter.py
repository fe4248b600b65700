"""The head fitter: it encodes each photo once, and fits as often as the labels change."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from roughcount.counting.folder import BUNDLED_NAME, FAST_NAME, ModelSource
from roughcount.counting.model import Model
from roughcount.learning.bias_correction import set_aside
from roughcount.learning.budget import FEWEST_IN_A_HURRY, Budget
from roughcount.learning.cache import FeatureCache
from roughcount.learning.closer_look import look_closer
from roughcount.learning.heads.base import Base
from roughcount.learning.heads.fit import Candidate, ClassName, Fit, conclude
from roughcount.learning.heads.trials import (
    STRENGTHS,
    Kind,
    Strengths,
    knows_them,
    try_base,
    try_heads,
)
from roughcount.learning.split import Example, Split, by_class, of_class
from roughcount.progress import Progress

SHIPPED_BASES = (FAST_NAME, BUNDLED_NAME)

_FOLDS = 5
_STEPS_AN_EPOCH = 10
_EPOCHS = 5
# More would add time and memory, and little to a few hundred weights.
_MOST_PHOTOS = 600
_MILD: Strengths = {Kind.MULTIPLIER: (3.0,), Kind.NEW: (4.0,)}

Splits = Mapping[ClassName, Split]


class HeadFitter:
    """`bases` come quickest first. What they have encoded is kept in `folder`."""

    def __init__(
        self,
        folder: Path,
        bases: Sequence[ModelSource] = SHIPPED_BASES,
        megapixels: float | None = None,
        budget: Budget | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> None:
        self._cache, self._megapixels, self._seed = FeatureCache(folder), megapixels, seed
        self._budget, self._progress = budget or Budget(), progress or Progress()
        self._models = [Model.open(each) for each in bases]
        self._bases: dict[tuple[Model, float | None], Base] = {}
        self.steps = _STEPS_AN_EPOCH * (self._budget.epochs or _EPOCHS)

    def fit(self, examples: Sequence[Example], validation: Sequence[Example] = ()) -> Fit:
        """Choose the base, the head and its strength, and the working size unless that is set."""
        examples = self._affordable(examples)
        splits, everything = self._splits(examples, validation), [*examples, *validation]
        first = self._fit_at(self._megapixels, splits, everything)
        assert first
        if self._megapixels:
            return first
        return look_closer(
            first,
            lambda megapixels: self._fit_at(megapixels, splits, everything, first),
            first.held_out.examples,
            self._progress,
        )

    def refit(self, fit: Fit, examples: Sequence[Example]) -> Fit:
        """With other labels, but the base, size and strength of `fit`, which is far quicker."""
        trial = fit.trial
        strengths = {**_MILD, **({trial.kind: (trial.strength,)} if trial.strength else {})}
        return self._fit_on(trial.base, self._splits(examples, ()), strengths)

    def _splits(self, examples: Sequence[Example], validation: Sequence[Example]) -> Splits:
        return {
            name: Split.of(*set_aside(own), of_class(validation, name), _FOLDS, self._seed)
            for name, own in by_class(examples).items()
        }

    def _fit_at(
        self,
        megapixels: float | None,
        splits: Splits,
        examples: list[Example],
        earlier: Fit | None = None,
    ) -> Fit | None:
        fits: list[Fit] = []
        for model in self._models:
            base, stage = self._base(model, megapixels), f"Reading photos with {model.name}"
            if not self._run(stage, base.encode, examples, optional=bool(fits or earlier)):
                self._progress.note(f"There is no time to try {model.name} within --minutes.")
                break
            fits.append(self._fit_on(base, splits, STRENGTHS))
            # A closer look is dear, so a slower base gets one only if the quick one's fails.
            if earlier and fits[-1].verdict.scores.mae < earlier.verdict.scores.mae / 2:
                break
        return min(fits, key=lambda each: each.loss, default=None)

    def _fit_on(self, base: Base, splits: Splits, strengths: Strengths) -> Fit:
        """The base's own map is a candidate only for one class, of things that it knows."""

        def heads(*kinds: Kind) -> list[Candidate]:
            found: list[Candidate] = []
            for kind in self._progress.track(f"Fitting on {base.model.name}", kinds):
                tried = [
                    try_heads(base, x, kind, strengths[kind], self.steps) for x in splits.values()
                ]
                found += [dict(zip(splits, each, strict=True)) for each in zip(*tried, strict=True)]
            return found

        if None not in splits or base.model.card.classes:
            return conclude(heads(Kind.NEW), None)
        split = splits[None]
        untaught, levelled = try_base(base, split, upright=False)
        if not knows_them(untaught.held_out, levelled.held_out):
            return conclude(heads(Kind.NEW), untaught.held_out)
        taught = heads(Kind.MULTIPLIER, Kind.NEW)

        def with_base(one_pass: bool) -> Fit:
            untaught, levelled = try_base(base, split, one_pass=one_pass)
            return conclude([{None: untaught}, {None: levelled}, *taught], untaught.held_out)

        # The first pass is enough to choose by. But it cannot stand for zoom, and a level may
        # only be making up for the closer looks that it lacks.
        if not any(map(base.may_zoom, split.everything)):
            fit = with_base(one_pass=True)
            if fit.trial.kind is not Kind.LEVEL or not base.model.card.preprocessing.glance:
                return fit
        if self._run(f"Looking closer with {base.model.name}", base.count, split.everything):
            return with_base(one_pass=False)
        return conclude(taught, untaught.held_out)

    def _base(self, model: Model, megapixels: float | None) -> Base:
        if (model, megapixels) not in self._bases:
            self._bases[model, megapixels] = Base(model, self._cache, megapixels)
        return self._bases[model, megapixels]

    def _affordable(self, examples: Sequence[Example]) -> list[Example]:
        """Those that the quickest base can encode in time, and no more than a head has use for."""
        base, kept = self._base(self._models[0], self._megapixels), set[Example]()
        order = np.random.default_rng(self._seed).permutation(len(examples))
        exact = {x.fingerprint for own in by_class(examples).values() for x in set_aside(own)[1]}
        wanted = sorted((examples[x] for x in order), key=lambda x: x.fingerprint not in exact)
        stage = f"Reading photos with {base.model.name}"
        for example in self._progress.track(stage, wanted[:_MOST_PHOTOS]):
            if len(kept) < FEWEST_IN_A_HURRY or not self._budget.has_spent():
                base.encode(example)
                kept.add(example)
        if len(kept) < min(len(examples), _MOST_PHOTOS):
            self._progress.note(f"--minutes leaves time for {len(kept):,} of the photos.")
        elif len(kept) < len(examples):
            self._progress.note(
                f"A head is fitted on {_MOST_PHOTOS} of the photos, drawn at random. "
                "--method density learns from all of them, with PyTorch."
            )
        return [each for each in examples if each in kept]

    def _run(
        self,
        stage: str,
        work: Callable[[Example], object],
        examples: list[Example],
        optional: bool = True,
    ) -> bool:
        """Whether all the work was done. Optional work is given up if it would end too late."""
        started = self._budget.elapsed()
        for done, example in enumerate(self._progress.track(stage, examples)):
            if optional and not self._budget.allows(len(examples) - done, done, started):
                return False
            work(example)
        return True
