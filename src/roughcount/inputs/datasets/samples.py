"""What every benchmark reader returns, and the file handling that they share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roughcount.errors import InputError
from roughcount.inputs.discovery import is_junk, natural_key
from roughcount.inputs.suffixes import PHOTO_SUFFIXES

_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Points:
    """One (x, y) in pixels for each object: shape (objects, 2)."""

    xy: NDArray[np.float64]
    sizes: tuple[float, ...] | None = None
    """How many pixels each is across, if the benchmark says."""


@dataclass(frozen=True)
class Density:
    """A map of shape (rows, columns) that spans the photo and sums to its count."""

    cells: NDArray[np.float64]


Annotation: TypeAlias = Points | Density


@dataclass(frozen=True)
class Sample:
    """A photo, its annotation file, and the function that reads that file."""

    photo: Path
    annotation_file: Path
    reader: Callable[[Path], Annotation]

    def annotation(self) -> Annotation:
        with reading(self.annotation_file):
            return self.reader(self.annotation_file)


@dataclass(frozen=True)
class Benchmark:
    """A dataset, or one part of it, with its samples under `train`, `val` and `test`.

    Parts are `mixable` if they count the same kind of thing. A `note` is for the user.
    """

    name: str
    folder: Path
    splits: dict[str, list[Sample]]
    mixable: bool = True
    note: str | None = None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read an annotation file into an `InputError` that names it."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except KeyError as error:
        raise InputError(f"{path}: damaged, or in another format (it lacks {error})") from error
    except Exception as error:  # SciPy, NumPy and json each have their own ways to fail.
        raise InputError(f"{path}: damaged, or in another format ({error})") from error


def report_problems(problems: list[str]) -> None:
    """Raise one `InputError` for all the files that failed, if any did."""
    if problems:
        heading = f"{len(problems):,} of the files cannot be read:"
        raise InputError("\n  ".join([heading, *problems[:_PROBLEMS_SHOWN]]))


def as_points(values: ArrayLike) -> Points:
    """Check a list of (x, y), which may be empty."""
    xy = np.asarray(values, dtype=np.float64)
    if xy.size and (xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all()):
        raise ValueError("expected a list of x, y positions")
    return Points(xy.reshape(-1, 2))


def load_matlab(path: Path, variable: str) -> Any:
    from scipy.io import loadmat

    with path.open("rb") as file:
        variables = loadmat(file)
    if variable not in variables:
        raise ValueError(f"it has no variable {variable!r}")
    return variables[variable]


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in natural order and without system clutter."""
    found = (path for path in folder.iterdir() if not is_junk(path.name))
    return sorted(found, key=lambda path: natural_key(path.name))


def subfolder(folder: Path, *names: str) -> Path | None:
    """The folder inside `folder` that has one of the lower-case `names`, in any letter case."""
    matches = (path for path in entries(folder) if path.name.lower() in names and path.is_dir())
    return next(matches, None)


def photos_in(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.suffix.lower() in PHOTO_SUFFIXES]


def paired(
    photos: Path, annotations: Path, pattern: str, reader: Callable[[Path], Annotation]
) -> list[Sample]:
    """A sample for each photo, whose stem fills the `{}` in its annotation's name `pattern`.

    An annotation without its photo is an error, since the split would silently be smaller.
    """
    samples = [
        Sample(photo, annotations / pattern.format(photo.stem), reader)
        for photo in photos_in(photos)
    ]
    expected = {sample.annotation_file for sample in samples}
    orphans = [
        path
        for path in entries(annotations)
        if path.match(pattern.format("*")) and path not in expected
    ]
    if orphans:
        others = f" and {len(orphans) - 1:,} more annotation files" if orphans[1:] else ""
        raise InputError(f"{photos} has no photo for {orphans[0].name}{others}")
    return samples
