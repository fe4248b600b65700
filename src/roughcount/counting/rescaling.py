"""Counting a picture whose size is not the one that its model was taught on."""

import math
import os
from dataclasses import replace
from pathlib import Path

from PIL import Image

from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate
from roughcount.counting.card import Card
from roughcount.counting.model import Model
from roughcount.counting.scale import Scale, with_area_of
from roughcount.counting.windows import count_in_windows
from roughcount.errors import InputError
from roughcount.inputs.photos import PhotoSource, Size, open_photo
from roughcount.progress import Progress


def choose_scale(card: Card, photo: PhotoSource, size: Size, asked: Scale | None) -> Scale | None:
    """`None` if the picture is counted as it comes. Raises `InputError` if only its user knows."""
    taught = card.scale
    if taught is None or (asked != "keep" and taught.is_usual(size)):
        return "keep" if asked == "keep" else None
    if asked:
        return None if size == taught.size else asked
    # Only a model that knows people of every size zooms.
    any_scale = card.preprocessing.zooms
    if (found := taught.recognise(photo, any_scale)) or any_scale:
        return found
    name = f"{os.fspath(photo)}: " if isinstance(photo, str | os.PathLike) else ""
    raise InputError(
        f"{name}the model was taught on {taught.size[0]} x {taught.size[1]} pixels, and this "
        f"picture has {size[0]} x {size[1]}. Give --scale keep if things are as many pixels across "
        "as in the taught photos, or --scale fit if it is such a view at another resolution."
    )


def kept_factor(card: Card) -> tuple[float, float]:
    """The model's pixels for each of a picture's, across and down, at the scale it was taught."""
    if card.scale is None:
        return 1.0, 1.0
    size = card.scale.size
    seen = card.preprocessing.input_size(size)
    if card.preprocessing.zooms and seen[0] < size[0]:
        return 1.0, 1.0  # It zoomed into those photos wherever reducing them had lost people.
    return seen[0] / size[0], seen[1] / size[1]


def count_at_scale(
    model: Model,
    photo: PhotoSource,
    size: Size,
    scale: Scale | None,
    progress: Progress | None = None,
) -> Estimate:
    """`scale` is what `choose_scale` gave. The estimate is in the picture's own pixels."""
    if scale == "keep":
        across, down = kept_factor(model.card)
        seen = math.ceil(size[0] * across), math.ceil(size[1] * down)
        image = open_photo(photo, lambda _: seen).image
        factor = across * size[0] / image.width, down * size[1] / image.height
        name = Path(photo).name if isinstance(photo, str | os.PathLike) else "the picture"
        estimate = count_in_windows(model, image, factor, progress, f"Counting {name}")
    elif scale == "fit" and model.card.scale:
        seen = with_area_of(size, model.card.scale.size)
        image = open_photo(photo, lambda _: seen).image.resize(seen, Image.Resampling.LANCZOS)
        estimate = model.count(image)
    else:
        return model.count(photo)
    marks = None if estimate.marks is None else estimate.marks * size / image.size
    return replace(estimate, map=CountMap(estimate.map.cells, size), marks=marks)
