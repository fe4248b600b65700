"""The fitter: it encodes each photo once, and fits as often as the labels change."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from roughcount.counting.folder import BUNDLED_NAME, FAST_NAME, ModelSource
from roughcount.counting.model import Model
from roughcount.learning.bias_correction import set_aside
from roughcount.learning.budget import Budget
from roughcount.learning.heads.encoding import Base
from roughcount.learning.heads.fit import Fit, conclude, knows_them
from roughcount.learning.heads.trials import (
    STRENGTHS,
    Kind,
    Split,
    Strengths,
    Trial,
    try_base,
    try_heads,
)
from roughcount.learning.resolution import closer_megapixels
from roughcount.learning.split import Example
from roughcount.progress import Progress

SHIPPED_BASES = (FAST_NAME, BUNDLED_NAME)

_STEPS_AN_EPOCH = 10
_EPOCHS = 5
_FEWEST_WHEN_HURRIED = 20
# More would add time and memory, and little to a few hundred weights.
_MOST_PHOTOS = 600
_CLOSER_LOOKS = 2
_CLEARLY_BETTER = 0.95
_INFORMED = 0.8
_MILD_HEAD: Strengths = {Kind.MULTIPLIER: (3.0,)}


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
        self._folder, self._megapixels, self._seed = folder, megapixels, seed
        self._budget, self._progress = budget or Budget(), progress or Progress()
        self._bases = [Model.open(each) for each in bases]
        self._encoders: dict[tuple[Model, float | None], Base] = {}
        self.steps = _STEPS_AN_EPOCH * (self._budget.epochs or _EPOCHS)

    def fit(self, examples: Sequence[Example], validation: Sequence[Example] = ()) -> Fit:
        """Choose the base, the fit and its strength, and the working size unless that is set."""
        split = Split.of(self._affordable(examples), validation, self._seed)
        best = latest = self._look(split, self._megapixels)
        assert best and latest
        for _ in range(0 if self._megapixels else _CLOSER_LOOKS):
            if not (megapixels := _closer(latest)):
                break
            self._progress.note(
                f"The held-out error is {_error(best):,.1f}. The objects may be too "
                f"small to see, so the photos are read again at {megapixels:.2g} megapixels."
            )
            if not (latest := self._look(split, megapixels, best)):
                break
            if _error(latest) < _CLEARLY_BETTER * _error(best):
                best = latest
            elif _error(best) < _INFORMED * best.verdict.scores.constant_mae:
                break
        return best

    def refit(self, lesson: Fit, examples: Sequence[Example]) -> Fit:
        """With other labels, but the base, size and strength of `lesson`, which is far quicker."""
        split, trial = Split.of(examples, (), self._seed), lesson.trial
        same = {trial.fit: (trial.strength,)} if trial.strength else _MILD_HEAD
        return conclude([self._trials(trial.encoder, split, same)], split)

    def _look(
        self, split: Split, megapixels: float | None, earlier: Fit | None = None
    ) -> Fit | None:
        by_base: list[list[Trial]] = []
        for base in self._bases:
            encoder = self._encoder(base, megapixels)
            if not self._encode(encoder, split.everything, optional=bool(by_base or earlier)):
                self._progress.note(f"There is no time to try {base.name} within --minutes.")
                break
            self._progress.update(f"Fitting on {base.name}", 0.0)
            by_base.append(self._trials(encoder, split, STRENGTHS))
            self._progress.update(f"Fitting on {base.name}", 1.0)
            # A closer look is dear, so a slower base gets one only if the quick one's fails.
            if earlier and _error(conclude(by_base, split)) < _error(earlier) / 2:
                break
        return conclude(by_base, split) if by_base else None

    def _trials(self, encoder: Base, split: Split, strengths: Strengths) -> list[Trial]:
        untaught, levelled = try_base(encoder, split, zoom=False)
        plain = [untaught, levelled]
        if any(map(encoder.may_zoom, split.everything)):
            # Zooming takes many passes, which are wasted on things that the base does not know.
            constant = float(np.median(levelled.held_out.labels))
            known = untaught.held_out.counts.sum() > levelled.held_out.counts.sum() / 10
            plain = [levelled]
            if known and knows_them(levelled.held_out, constant) and self._zoom(encoder, split):
                plain = try_base(encoder, split, zoom=True)
        return plain + try_heads(encoder, split, strengths, self.steps)

    def _encoder(self, base: Model, megapixels: float | None) -> Base:
        if (base, megapixels) not in self._encoders:
            self._encoders[base, megapixels] = Base(base, self._folder, megapixels)
        return self._encoders[base, megapixels]

    def _affordable(self, examples: Sequence[Example]) -> list[Example]:
        """Those that the quickest base can encode in time, and no more than a head has use for."""
        encoder, kept = self._encoder(self._bases[0], self._megapixels), set[Example]()
        order = np.random.default_rng(self._seed).permutation(len(examples))
        exact = set(set_aside(examples)[1])
        wanted = sorted((examples[index] for index in order), key=lambda each: each not in exact)
        stage = f"Reading photos with {encoder.base.name}"
        for example in self._progress.track(stage, wanted[:_MOST_PHOTOS]):
            if self._budget.remaining() > 0 or len(kept) < _FEWEST_WHEN_HURRIED:
                encoder.encode(example)
                kept.add(example)
        if len(kept) < min(len(examples), _MOST_PHOTOS):
            self._progress.note(f"--minutes leaves time for {len(kept):,} of the photos.")
        elif len(kept) < len(examples):
            self._progress.note(
                f"A head is fitted on {_MOST_PHOTOS} of the photos, drawn at random. "
                "--method density learns from all of them, with PyTorch."
            )
        return [each for each in examples if each in kept]

    def _encode(self, encoder: Base, examples: list[Example], optional: bool) -> bool:
        stage = f"Reading photos with {encoder.base.name}"
        return self._in_time(stage, encoder.encode, examples, optional)

    def _zoom(self, encoder: Base, split: Split) -> bool:
        stage = f"Zooming in with {encoder.base.name}"
        return self._in_time(stage, encoder.zoomed, split.everything, optional=True)

    def _in_time(
        self, stage: str, work: Callable[[Example], object], examples: list[Example], optional: bool
    ) -> bool:
        """Optional work is given up as soon as its pace shows that it would end too late."""
        started = time.monotonic()
        for done, example in enumerate(self._progress.track(stage, examples)):
            needed = (time.monotonic() - started) / max(done, 1) * (len(examples) - done)
            if optional and needed > self._budget.remaining():
                return False
            work(example)
        return True


def _error(lesson: Fit) -> float:
    return lesson.verdict.scores.mae


def _closer(lesson: Fit) -> float | None:
    examples = lesson.trial.held_out.examples
    return closer_megapixels(examples, lesson.preprocessing, lesson.verdict.scores)
