"""Following heads from frame to frame: a Kalman filter for each, and an optimal assignment.

It is SORT with ByteTrack's use of faint detections, which may continue a track but not begin one.
Likelihoods take the place of box overlaps, since a head moves further than its own width between
two frames. Lengths are in heads, so that near and far people are treated alike.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from roughcount.analysis.lines.heads import Floats, Heads

# Standard deviations. A head is about a quarter of a metre, so people walk at five a second.
_PLACE = 0.25
_SPEED = 5.0
_ACCELERATION = 1.5
"""Of the change in speed over a second."""
_STILL_SPEED = 0.7
_LOG_SIZE = 0.3
_COLOUR_LEVELS = 25.0

_STRANGERS = 0.002
"""New and false heads in a frame, for each square head of the picture."""
# Log odds: for the very same colours, and against a track that is not yet believed.
_ALIKE, _TENTATIVE = 2.0, 0.5
_STILL_BY_CHANCE = 0.05

_BIRTH_SCORE = 0.4
_CONFIRMED = 2.0
"""The sum of scores from which a track is believed."""
# Seconds for which a hidden person is awaited.
_PATIENCE, _TENTATIVE_PATIENCE = 2.0, 1.1
_ADAPTATION = 0.3


@dataclass(eq=False)
class Person:
    number: int
    state: Floats
    """The place and the velocity, each as x and y."""
    covariance: Floats
    """Of place and velocity, which is the same along both axes."""
    size: float
    look: Floats
    evidence: float
    seen: float
    misses: int = 0
    """Frames since then."""

    @property
    def confirmed(self) -> bool:
        return self.evidence >= _CONFIRMED

    def predict(self, seconds: float) -> None:
        step = np.array([[1, seconds], [0, 1]])
        noise = np.array([[seconds**2 / 3, seconds / 2], [seconds / 2, 1]]) * seconds
        self.state = step @ self.state
        self.covariance = step @ self.covariance @ step.T + noise * (_ACCELERATION * self.size) ** 2
        self.misses += 1

    def correct(self, row: int, measured: Floats | float, heads: float) -> None:
        """With a place (row 0) or a velocity (row 1), that is good to so many `heads`."""
        gain = self.covariance[row] / (self.covariance[row, row] + (heads * self.size) ** 2)
        self.state = self.state + np.outer(gain, measured - self.state[row])
        self.covariance = self.covariance - np.outer(gain, self.covariance[row])

    def is_awaited(self, time: float) -> bool:
        return time - self.seen <= (_PATIENCE if self.confirmed else _TENTATIVE_PATIENCE)


class Tracker:
    def __init__(self) -> None:
        self.people: list[Person] = []
        self._numbers, self._time = count(1), 0.0

    def update(self, time: float, heads: Heads) -> None:
        self.people = [each for each in self.people if each.is_awaited(time)]
        for person in self.people:
            person.predict(time - self._time)
        self._time, unclaimed = time, heads.scores >= _BIRTH_SCORE
        if self.people and len(heads.points):
            odds, standing = _log_odds(self.people, heads)
            for row, column in zip(*linear_sum_assignment(-odds.clip(min=0)), strict=True):
                if odds[row, column] > 0:
                    unclaimed[column] = False
                    self._sight(self.people[row], heads, column, standing[row, column])
        self.people += [self._new(heads, int(index)) for index in np.flatnonzero(unclaimed)]

    def _new(self, heads: Heads, index: int) -> Person:
        point, size, score, look, still = (each[index] for each in heads)
        state = np.array([point, (0, 0)])
        spread = np.diag([_PLACE * size, (_STILL_SPEED if still else _SPEED) * size]) ** 2
        return Person(next(self._numbers), state, spread, size, look, score, self._time)

    def _sight(self, person: Person, heads: Heads, index: int, standing: bool) -> None:
        point, size, score, look, _ = (each[index] for each in heads)
        person.correct(0, point, _PLACE / np.sqrt(score))
        if standing:
            person.correct(1, 0.0, _STILL_SPEED)
        person.size += _ADAPTATION * score * (size - person.size)
        person.look = person.look + _ADAPTATION * score * (look - person.look)
        person.evidence += score
        person.seen, person.misses = self._time, 0


def _log_odds(people: list[Person], heads: Heads) -> tuple[Floats, NDArray[np.bool_]]:
    """That each head is each person rather than a stranger, and whether they would be standing."""
    sizes = np.array([[each.size] for each in people])
    states = np.array([each.state / each.size for each in people])
    variances = np.array([each.covariance.diagonal() for each in people]) / sizes**2

    offsets = heads.points / sizes[..., None] - states[:, :1]
    odds = _log_normal(offsets, variances[:, :1] + _PLACE**2 / heads.scores)
    odds += np.log(heads.scores**2 / _STRANGERS)
    odds -= np.log(heads.sizes / sizes) ** 2 / (2 * _LOG_SIZE**2)
    unlike = np.abs(heads.looks - np.array([[each.look] for each in people])).mean(axis=3)
    odds += _ALIKE * (1 - (unlike / _COLOUR_LEVELS).clip(max=2).mean(axis=2))
    odds -= np.array([[np.log(x.misses) + (not x.confirmed) * _TENTATIVE] for x in people])

    # A walker's track must not end on a post, nor a post's set off with a walker.
    at_rest = _log_normal(states[:, 1:], variances[:, 1:] + _STILL_SPEED**2)
    at_rest += np.log(2 * np.pi * _SPEED**2)
    by_chance = np.log(_STILL_BY_CHANCE)
    odds += heads.still * np.logaddexp(at_rest, by_chance)
    return odds, heads.still & (at_rest > by_chance)


def _log_normal(offsets: Floats, variance: Floats) -> Floats:
    """The log density of a round Gaussian in the plane."""
    return np.asarray(-(offsets**2).sum(axis=-1) / (2 * variance) - np.log(2 * np.pi * variance))
