"""The pictures that heat maps are drawn on, and the names that they are saved under."""

import hashlib
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from roughcount.core.estimate import Estimate
from roughcount.core.heat import density_layer, heat_layer
from roughcount.inputs.cameras.addresses import redacted
from roughcount.inputs.photos import PhotoSource, open_photo

LONGEST_SIDE = 1600
MARK = ".heatmap"
DENSITY_MARK = ".density"


def heatmap_name(source: str, suffix: str, mark: str = MARK) -> str:
    """A file name that no other source shares, even one from another folder or another run."""
    # Even a hash of a password would let it be guessed.
    whole = redacted(source) if "://" in source else str(Path(source).resolve())
    digest = hashlib.sha256(os.fsencode(whole)).hexdigest()[:8]
    stem = "stream" if "://" in source else Path(source).stem[:48].lstrip(".")
    return f"{stem}-{digest}{mark}{suffix}"


def fitted(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    scale = min(1.0, longest_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def clear_heat(estimate: Estimate, size: tuple[int, int]) -> Image.Image:
    """The heat alone. Its blur would otherwise reach into the zones that are left out."""
    density = estimate.density if estimate.shows_density else None
    layer = density_layer(density.per_m2, size) if density else heat_layer(estimate.map, size)
    if outlines := estimate.outlines:
        for name in outlines.excluded:
            corners = np.multiply(outlines.zones[name], size) / outlines.size
            ImageDraw.Draw(layer).polygon(corners.ravel().tolist(), (0, 0, 0, 0))
    return layer


def preview(source: PhotoSource, longest_side: int = LONGEST_SIDE) -> Image.Image:
    """The upright photo, no larger than `longest_side`."""
    photo = open_photo(source, at_least=lambda size: fitted(size, longest_side))
    return photo.image.resize(fitted(photo.size, longest_side))
