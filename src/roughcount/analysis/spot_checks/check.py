"""A spot check: the patches to count, and the result once they are counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self, TypeAlias

from roughcount.analysis.spot_checks.estimator import baseline, corrected
from roughcount.analysis.spot_checks.patch import Patch
from roughcount.analysis.spot_checks.sampling import Draw, draw
from roughcount.analysis.spot_checks.survey import Counted, Survey
from roughcount.core.labels import Label, LabelledPhoto, Point, Region
from roughcount.core.text import count_and_range
from roughcount.errors import InputError
from roughcount.inputs.typed_counts import MAX_COUNT, parse_guess

MOST_PATCHES = 300
LEAST_ANSWERS = 3
_FORMAT = 1

Answer: TypeAlias = float | str | tuple[float, float] | Label
"""7, "about 40", "30-50", (30, 50), or `Label.of_points(...)` for heads that were tapped."""


@dataclass(frozen=True, repr=False)
class SpotCheck:
    """Count the `patches` in their order, and give the answers to `result`."""

    draws: tuple[Draw, ...]
    """The patches, and those that `more` would add."""
    proposed: int
    model_count: float
    all_patches: int
    """How many there were to draw from."""
    baseline: float
    """The sum of their `baseline`."""
    seed: int
    zone: str | None = None
    subject: str | None = None

    @property
    def patches(self) -> list[Patch]:
        return [each.patch for each in self.draws[: self.proposed]]

    @property
    def has_more(self) -> bool:
        return self.proposed < len(self.draws)

    def more(self, patches: int = 6) -> Self:
        """The same check with further patches at its end, as far as there are any."""
        return replace(self, proposed=min(len(self.draws), self.proposed + _number(patches, 1)))

    def result(self, answers: Sequence[Answer]) -> "SpotResult":
        """From an answer for each patch, or for as many of the first ones as are done."""
        least = min(LEAST_ANSWERS, self.proposed)
        if isinstance(answers, str) or not least <= len(answers := list(answers)) <= self.proposed:
            raise InputError(
                f"give a list with an answer for each of the {self.proposed} patches, "
                f"or at least for the first {least}"
            )
        draws, labels = self.draws[: len(answers)], []
        for number, (each, answer) in enumerate(zip(draws, answers, strict=True), start=1):
            try:
                labels.append(_label(answer, each.patch))
            except InputError as error:
                raise InputError(f"patch {number}: {error}") from None
        return SpotResult(*corrected(draws, labels, self.baseline), self, tuple(labels))

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. `from_dict` needs no estimate, and finds pictures by their paths."""
        draws = [vars(each) | {"patch": _patch_data(each.patch)} for each in self.draws]
        return {"format": _FORMAT, **vars(self), "draws": draws}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        try:
            given = dict(data)
            if given.pop("format") != _FORMAT:
                raise InputError("this spot check was saved by a newer release")
            draws = tuple(Draw(**each | {"patch": _patch(each["patch"])}) for each in data["draws"])
            given["draws"] = draws
            return cls(**given)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not a saved spot check ({error!r})") from error

    def __repr__(self) -> str:
        return f"<SpotCheck of {self.proposed} patches, from {self.all_patches:,}>"


@dataclass(frozen=True, repr=False)
class SpotResult:
    """The corrected count, with a 90% range that rests on the sample."""

    count: float
    low: float
    high: float
    check: SpotCheck
    answers: tuple[Label, ...]
    """One for each of `patches`."""

    @property
    def patches(self) -> list[Patch]:
        """Those that were counted."""
        return self.check.patches[: len(self.answers)]

    @property
    def headline(self) -> str:
        count, spread = count_and_range(self.count, self.low, self.high)
        return (
            f"{count}, all counted"
            if self.low == self.high
            else (f"About {count} (90% range {spread})")
        )

    def labels(self) -> list[LabelledPhoto]:
        """For `write_labels`, and so for training. Only whole boxes in photo files give labels."""
        found: dict[tuple[str, tuple[int, int]], list[Label]] = {}
        for patch, answer in zip(self.patches, self.answers, strict=True):
            if patch.path and patch.time is None and not patch.outline:
                found.setdefault((patch.path, patch.size), []).append(answer)
        return [
            LabelledPhoto(Path(path), size, tuple(labels)) for (path, size), labels in found.items()
        ]

    def summary(self) -> dict[str, Any]:
        """The figures, and each patch with its answer, for a record or a report."""
        figures = {"count": self.count, "low": self.low, "high": self.high}
        figures["model_count"] = self.check.model_count
        patches = [
            {"path": patch.path, "box": list(patch.box), "low": answer.low, "high": answer.high}
            | ({} if patch.time is None else {"time": round(patch.time, 3)})
            for patch, answer in zip(self.patches, self.answers, strict=True)
        ]
        return {name: round(value, 3) for name, value in figures.items()} | {
            "seed": self.check.seed,
            "patches": patches,
        }

    def to_dict(self) -> dict[str, Any]:
        """The `summary`, and all that `from_dict` needs to go on from here."""
        answers = [
            [each.low, each.high, each.exact, each.points and [*map(list, each.points)]]
            for each in self.answers
        ]
        return self.summary() | {"answers": answers, "check": self.check.to_dict()}

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "SpotResult":
        try:
            answers = [
                Label(low, high, exact=exact, points=_points(points))
                for low, high, exact, points in data["answers"]
            ]
            return SpotCheck.from_dict(data["check"]).result(answers)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not a saved spot check ({error!r})") from error

    def __repr__(self) -> str:
        return f"<SpotResult: {self.headline}, from {len(self.answers)} patches>"


def spot_check(
    counted: Counted, patches: int = 12, seed: int = 0, *, zone: str | None = None
) -> SpotCheck:
    """Propose `patches` of about ten people each, drawn at random, for a person to count.

    `counted` is an estimate, a list of estimates to be added up, or a total. With `zone`, only
    the zone of that name is checked.
    """
    if _number(patches, LEAST_ANSWERS) > MOST_PATCHES:
        raise InputError(f"a spot check has at most {MOST_PATCHES} patches")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number from 0 up, not {seed!r}")
    survey = Survey(counted, zone, at_least=patches)
    draws = draw(survey.patches, patches, MOST_PATCHES, seed)
    return SpotCheck(
        draws=tuple(draws),
        proposed=min(int(patches), len(draws)),
        model_count=survey.count,
        all_patches=len(survey.patches),
        baseline=sum(map(baseline, survey.patches)),
        seed=int(seed),
        zone=zone,
        subject=survey.subject,
    )


def _number(patches: object, least: int) -> int:
    if not isinstance(patches, Integral) or int(patches) < least:
        raise InputError(f"patches must be a whole number from {least} up, not {patches!r}")
    return int(patches)


def _label(answer: object, patch: Patch) -> Label:
    match answer:
        case Label():
            label = answer
        case str():
            label = Label(*parse_guess(answer), exact=answer.strip().isdecimal())
        case Real():
            label = Label(float(answer), float(answer), exact=float(answer).is_integer())
        case (Real() as low, Real() as high):
            label = Label(float(low), float(high))
        case _:
            raise InputError(f"{answer!r} is not a count such as 7, 'about 40' or (30, 50)")
    if not 0 <= label.low <= label.high <= MAX_COUNT:
        raise InputError(f"{answer!r} is not a count from 0 up, nor a range from low to high")
    if not all(patch.holds(point.x, point.y) for point in label.points or ()):
        raise InputError("a point lies outside the patch; points are in the whole picture's pixels")
    return replace(label, region=patch.box)


def _points(points: list[list[float]] | None) -> tuple[Point, ...] | None:
    return None if points is None else tuple(Point(*each) for each in points)


def _patch_data(patch: Patch) -> dict[str, Any]:
    data = {each.name: getattr(patch, each.name) for each in fields(patch) if each.compare}
    return data | {"box": list(patch.box), "size": list(patch.size)}


def _patch(data: dict[str, Any]) -> Patch:
    return replace(Patch(**data), box=Region(*data["box"]), size=tuple(data["size"]))
