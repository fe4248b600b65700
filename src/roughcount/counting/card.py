"""`card.json`: what a model is, how to run it, and what it has seen."""

import hashlib
from pathlib import Path

from pydantic import Field, JsonValue, PositiveFloat

from roughcount.counting.intervals import Calibration
from roughcount.counting.part import Part
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.scale import TaughtScale

FORMAT_VERSION = 4


class Validation(Part):
    """Errors on photos that were held out, measured against their labels."""

    photos: int
    mae: float
    rmse: float
    bias: float
    constant_mae: float
    """The error of answering the median training label every time."""
    parent_mae: float | None = None
    """The error of the model that training started from."""


class TrainingRun(Part):
    """One run of `train`. Tables are named without their folders, which may be private."""

    method: str
    teacher: bool = False
    """The run made a model that labelled tiles for a later run, not weights that it kept."""
    tables: tuple[str, ...]
    photos: int
    photo_guesses: int
    photo_counts: int
    region_labels: int
    points: int = 0
    """How many things it was shown the places of."""
    seed: int
    steps: int
    minutes: float
    device: str
    notes: str = ""
    validation: Validation
    fingerprints: tuple[str, ...]
    """One for each photo whose label reached the weights, directly or through a teacher."""


class Card(Part):
    format_version: int = FORMAT_VERSION
    method: str
    licence: str
    subject: str | None = None
    """What it counts, such as "seals", if that was named."""
    classes: dict[str, Calibration] = Field(default_factory=dict)
    """For a model of several classes: the range of each, in the order of the map's layers."""
    preprocessing: Preprocessing
    scale: TaughtScale | None = None
    orientation: tuple[tuple[float, ...], ...] = ()
    """Weights that tell from a picture's features which way up it is."""
    gain: PositiveFloat = 1.0
    """Multiplies the graph's map, where exact counts showed the guesses to be low or high."""
    range: Calibration
    settings: dict[str, JsonValue]
    """The method's own settings, from which it can rebuild the network."""
    checksums: dict[str, str]
    history: tuple[TrainingRun, ...]
    """The runs that made this model and its ancestors, oldest first."""

    @property
    def saw_points(self) -> bool:
        """Whether the places of things reached its weights, directly or through a teacher."""
        return any(run.points for run in self.history)

    def fingerprints(self) -> frozenset[str]:
        return frozenset(mark for run in self.history for mark in run.fingerprints)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(photo: Path) -> str:
    """Recognises a photo under any name, and reveals nothing of it."""
    return checksum(photo)[:16]
