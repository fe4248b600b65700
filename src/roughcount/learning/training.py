"""`roughcount.train`. Everything that can be checked without PyTorch is checked first."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from roughcount.counting.card import Card
from roughcount.counting.folder import WEIGHTS, ModelFolder, ModelSource
from roughcount.errors import TrainingError
from roughcount.inputs.label_table import Tables, read_labels, table_paths
from roughcount.learning.budget import Budget
from roughcount.learning.split import Example, survey
from roughcount.learning.workspace import check_output
from roughcount.progress import Progress

_DEFAULT_METHOD = "density"
_FEWEST_PHOTOS = 3
_TRAINING_PACKAGES = ("torch", "timm", "accelerate", "onnxscript", "safetensors")
HOW_TO_INSTALL = (
    "Training needs the extra roughcount[train], which brings PyTorch. "
    'In the project\'s folder, run: pip install ".[train]"'
)


@dataclass(frozen=True)
class Request:
    """The checked arguments of `train`."""

    tables: list[Path]
    examples: list[Example]
    output: Path
    settings: Mapping[str, Any]
    budget: Budget
    seed: int
    validation: list[Example] = field(default_factory=list)
    method: str = _DEFAULT_METHOD
    parent: ModelFolder | None = None
    preset: str | None = None
    overwrite: bool = False
    licence: str | None = None
    notes: str = ""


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


def can_train() -> bool:
    return all(find_spec(package) for package in _TRAINING_PACKAGES)


def train(
    labels: Tables,
    output: str | os.PathLike[str],
    *,
    method: str | None = None,
    from_model: ModelSource = None,
    backbone: str | None = None,
    val: Tables | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    where: Mapping[str, str] | None = None,
    overwrite: bool = False,
    licence: str | None = None,
    notes: str = "",
    progress: Progress | None = None,
) -> TrainingResult:
    """Train on one or more label tables and write a model folder to `output`.

    The arguments are the options of `roughcount train`; `from_model` is its `--from`. Calling
    again with the same arguments resumes a run that was interrupted.
    """
    budget = Budget(minutes, epochs)
    progress = progress or Progress()
    if from_model is not None and backbone is not None:
        raise TrainingError("Give a model to continue from or a backbone, not both.")
    if seed < 0:
        raise TrainingError(f"The seed must be 0 or more, not {seed}.")
    if not can_train():
        raise TrainingError(HOW_TO_INSTALL)
    output = Path(output).resolve()
    check_output(output, overwrite)
    parent = _open_parent(from_model, method, output)

    tables = table_paths(labels)
    examples = survey(read_labels(tables, where), progress)
    validation = survey(read_labels(table_paths(val), where), progress) if val else []
    _check_examples(examples, validation)

    from roughcount.learning.run import run

    request = Request(
        tables=tables,
        examples=examples,
        validation=validation,
        output=output,
        method=method or (parent.card.method if parent else _DEFAULT_METHOD),
        parent=parent,
        preset=preset,
        settings={**(settings or {}), **({"backbone": backbone} if backbone else {})},
        budget=budget,
        seed=seed,
        overwrite=overwrite,
        licence=licence,
        notes=notes,
    )
    return run(request, progress)


def _open_parent(source: ModelSource, method: str | None, output: Path) -> ModelFolder | None:
    if source is None:
        return None
    parent = ModelFolder.open(source)
    parent.verified(WEIGHTS)
    if method is not None and method != parent.card.method:
        raise TrainingError(
            f"{source} is a {parent.card.method} model, so {method} cannot continue from it."
        )
    if parent.path.resolve() == output:
        raise TrainingError(f"{source} is the model to continue from. Choose another output.")
    return parent


def _check_examples(examples: list[Example], validation: list[Example]) -> None:
    if len(examples) < _FEWEST_PHOTOS:
        raise TrainingError(
            f"Training needs at least {_FEWEST_PHOTOS} photos and the labels name "
            f"{len(examples)}. A few dozen make a useful model."
        )
    if not any(label.high > 0 for each in examples for label in each.photo.labels):
        raise TrainingError("Every label is 0, so there is nothing to learn to count.")
    trained_on = {each.fingerprint for each in examples}
    if shared := [each.photo.path for each in validation if each.fingerprint in trained_on]:
        raise TrainingError(
            f"{len(shared)} of the validation photos, such as {shared[0]}, are also training "
            "photos. They would make the range too narrow. Remove them from one table."
        )
