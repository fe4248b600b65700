"""What `train` was asked for, what it gives back, and the card that records both."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roughcount.counting.card import Card, TrainingRun, Validation
from roughcount.counting.folder import CARD, ModelFolder, checksums_in
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.scale import TaughtScale
from roughcount.inputs.photos.tiff_tags import begins_as_tiff
from roughcount.learning.budget import Budget
from roughcount.learning.held_out import Verdict
from roughcount.learning.split import Example

DEFAULT_METHOD = "density"
"""Of those that need PyTorch."""
_UNSTATED_LICENCE = "Not stated. The terms of the photos and of the backbone apply."


@dataclass(frozen=True)
class TrainingResult:
    """A path-like object: `roughcount.load(result)` loads the new model."""

    folder: Path
    card: Card
    remarks: tuple[str, ...]
    """What the user should know about the model and the labels."""
    held_out: Mapping[Path, float]
    """Counts of the validation photos, by weights that never saw their labels."""
    leads: bool = True
    """False in all but one of the processes that `accelerate launch` starts."""

    def __fspath__(self) -> str:
        return str(self.folder)


@dataclass(frozen=True)
class Request:
    """The checked arguments of `train`."""

    tables: list[Path]
    examples: list[Example]
    output: Path
    method: str = DEFAULT_METHOD
    settings: Mapping[str, Any] = field(default_factory=dict)
    budget: Budget = field(default_factory=Budget)
    seed: int = 0
    validation: list[Example] = field(default_factory=list)
    parent: ModelFolder | None = None
    preset: str | None = None
    overwrite: bool = False
    licence: str | None = None
    notes: str = ""
    subject: str | None = None
    ground_resolution: float | None = None
    """In metres, for a pixel of the photos that do not say."""
    unlabelled: list[Example] = field(default_factory=list)

    def describe(
        self, trained_on: Sequence[Example], steps: int, device: str, scores: Validation
    ) -> TrainingRun:
        """Of a photo that is given twice, the later labels count."""
        trained_on = list({each.photo.path: each for each in trained_on}.values())
        labels = [label for each in trained_on for label in each.photo.labels]
        whole = [label for label in labels if label.region is None]
        return TrainingRun(
            method=self.method,
            tables=tuple(table.name for table in self.tables),
            photos=len(trained_on),
            photo_guesses=sum(not label.exact for label in whole),
            photo_counts=sum(label.exact for label in whole),
            region_labels=len(labels) - len(whole),
            points=sum(len(label.points or ()) for label in labels),
            seed=self.seed,
            steps=steps,
            minutes=round(self.budget.elapsed() / 60, 2),
            device=device,
            notes=self.notes,
            validation=scores,
            fingerprints=tuple(sorted({each.fingerprint for each in trained_on})),
        )

    def write_card(
        self,
        folder: Path,
        preprocessing: Preprocessing,
        verdict: Verdict,
        settings: dict[str, Any],
        history: Sequence[TrainingRun],
        keeps_scale: bool = True,
        parent: Card | None = None,
        **parts: Any,
    ) -> None:
        """For the graph and the weights in `folder`. It keeps the rest of its `parent`'s card."""
        photos = [each.photo for each in self.examples]
        paths, sizes = [each.path for each in photos], [each.size for each in photos]
        parent = parent or (self.parent.card if self.parent else None)
        card = (parent.derive if parent else Card)(
            method=self.method,
            licence=self.licence or _UNSTATED_LICENCE,
            subject=self.subject or (parent.subject if parent else None),
            preprocessing=preprocessing.model_copy(
                update={"metres_per_pixel": self._metres_per_pixel(preprocessing)}
            ),
            scale=TaughtScale.of(paths, sizes) if keeps_scale else None,
            gain=verdict.gain,
            range=verdict.calibration,
            classes=dict(verdict.classes),
            settings=settings,
            checksums=checksums_in(folder),
            history=tuple(history),
            **parts,
        )
        (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def _metres_per_pixel(self, preprocessing: Preprocessing) -> float | None:
        """As the model sees the median photo."""
        seen = []
        for photo in (each.photo for each in self.examples):
            if metres := _ground_resolution(photo.path) or self.ground_resolution:
                areas = math.prod(photo.size) / math.prod(preprocessing.input_size(photo.size))
                seen.append(metres / (preprocessing.factor or 1 / math.sqrt(areas)))
        return statistics.median(seen) if seen else None


def _ground_resolution(path: Path) -> float | None:
    if not begins_as_tiff(path):
        return None
    # GDAL takes time to load, which other photos need not wait for.
    from roughcount.inputs.photos.georeference import ground_resolution

    return ground_resolution(path)
