"""`roughcount.train`. Everything that can be checked without PyTorch is checked first."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from roughcount.core.labels import class_names
from roughcount.counting.folder import WEIGHTS, ModelFolder, ModelSource
from roughcount.errors import TrainingError
from roughcount.inputs.label_table import Tables, table_paths
from roughcount.learning import gathering
from roughcount.learning.budget import Budget
from roughcount.learning.heads import settings as teaching
from roughcount.learning.request import DEFAULT_METHOD, Request, TrainingResult
from roughcount.learning.things.marked import has_points
from roughcount.learning.workspace import check_output
from roughcount.progress import Progress

__all__ = ["TrainingResult", "train"]

_LONGEST_SUBJECT = 40
_PYTORCH_PACKAGES = ("torch", "timm", "accelerate", "onnxscript")


def train(
    labels: Tables,
    output: str | os.PathLike[str],
    *,
    method: str | None = None,
    from_model: ModelSource = None,
    backbone: str | None = None,
    val: Tables | None = None,
    unlabelled: Tables | None = None,
    shares: Mapping[str | os.PathLike[str], float] | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    where: Mapping[str, str] | None = None,
    overwrite: bool = False,
    licence: str | None = None,
    notes: str = "",
    subject: str | None = None,
    ground_resolution: float | None = None,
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
    if subject is not None and not (
        subject.strip() and subject.isprintable() and len(subject) <= _LONGEST_SUBJECT
    ):
        raise TrainingError(
            f"A subject is one line of 1 to {_LONGEST_SUBJECT} characters, such as seals."
        )
    if ground_resolution is not None and not 0 < ground_resolution < math.inf:
        raise TrainingError(f"A ground resolution is in metres above 0, not {ground_resolution}.")
    output = Path(output).resolve()
    check_output(output, overwrite)
    parent = _open_parent(from_model, method, output)
    settings = {**(settings or {}), **({"backbone": backbone} if backbone else {})}
    options = {"--preset": preset, "--unlabelled": unlabelled, "--share": shares}
    method = _choose_method(method, parent, [x for x in options if options[x]], settings)

    tables, folders = table_paths(labels), table_paths(unlabelled or [])
    share = gathering.shares_by_source(tables + folders, shares or {})
    examples = gathering.from_tables(tables, where, progress)
    validation = gathering.from_tables(table_paths(val), where, progress) if val else []
    if method != teaching.METHOD and len(names := class_names(x.photo for x in examples)) > 1:
        progress.note(f"{method} learns the sum of the classes. Plain train learns each of them.")
        examples, validation = (gathering.as_one_class(x, names) for x in (examples, validation))
    # A base or a parent asks for a head on that model's own map.
    by_points = method == teaching.METHOD and not (parent or settings) and has_points(examples)
    gathering.check_examples(examples, validation, by_points)
    labelled = {each.fingerprint for each in examples + validation}
    others = [
        x for x in gathering.without_labels(folders, progress) if x.fingerprint not in labelled
    ]
    examples, others = (
        [replace(x, share=share.get(x.table)) for x in y] for y in (examples, others)
    )

    request = Request(
        tables=tables,
        examples=examples,
        validation=validation,
        unlabelled=others,
        output=output,
        method=method,
        parent=parent,
        preset=preset,
        settings=settings,
        budget=budget,
        seed=seed,
        overwrite=overwrite,
        licence=licence,
        notes=notes,
        subject=subject and subject.strip(),
        ground_resolution=ground_resolution,
    )
    if by_points:
        from roughcount.learning.things.run import teach_from_points

        return teach_from_points(request, progress)
    if method == teaching.METHOD:
        from roughcount.learning.heads.run import teach

        return teach(request, progress)
    from roughcount.learning.run import run

    return run(request, progress)


def _choose_method(
    method: str | None, parent: ModelFolder | None, options: list[str], settings: Mapping[str, Any]
) -> str:
    """A head is fitted on a shipped model, unless something asks for what only PyTorch does."""
    own = teaching.Settings.model_fields.keys()
    method = method or (parent.card.method if parent else None)
    needs = [f"the setting {name}" for name in settings if name not in own]
    needs += options
    needs += ["a run in several processes"] * (os.environ.get("WORLD_SIZE", "1") != "1")
    if method == teaching.METHOD or (method is None and (not needs or "base" in settings)):
        if needs:
            raise TrainingError(
                f"A head is fitted without PyTorch, so {needs[0]} does not apply to it. "
                f"Its settings are: {', '.join(own)}."
            )
        if teaching.Settings.read(settings).base and parent:
            raise TrainingError("Give a model to continue from or a base, not both.")
        return teaching.METHOD
    cause = "--from" if parent else "--method" if method else needs[0]
    advice = f" Plain train needs none, and has the settings: {', '.join(own)}."
    require_pytorch(f"With {cause}, training", advice)
    return method or DEFAULT_METHOD


def require_pytorch(subject: str, advice: str = "") -> None:
    if not all(find_spec(package) for package in _PYTORCH_PACKAGES):
        raise TrainingError(
            f"{subject} needs the extra roughcount[train], which brings PyTorch. "
            f'In the project\'s folder, run: pip install ".[train]".{advice}'
        )


def _open_parent(source: ModelSource, method: str | None, output: Path) -> ModelFolder | None:
    if source is None:
        return None
    parent = ModelFolder.open(source)
    parent.verified(WEIGHTS)
    if parent.card.preprocessing.factor:
        raise TrainingError(
            f"{source} was fitted to all its points or examples at once, and cannot be continued. "
            "Train again on the old and the new tables together."
        )
    if method is not None and method != parent.card.method:
        raise TrainingError(
            f"{source} is a {parent.card.method} model, so {method} cannot continue from it."
        )
    if parent.path.resolve() == output:
        raise TrainingError(f"{source} is the model to continue from. Choose another output.")
    return parent
