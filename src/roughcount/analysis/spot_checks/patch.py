"""A patch: a rectangle of a picture, for a person to count."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from roughcount.core.labels import Region
from roughcount.core.text import running_time
from roughcount.errors import InputError
from roughcount.inputs.photos import open_photo, opened, orientation_in

_MARGIN = 0.15
_LEAST_SHOWN_SIDE = 900
_DIMMED = 0.45
_EDGE = (255, 221, 0)

_Corners = tuple[int, int, int, int]


@dataclass(frozen=True)
class Patch:
    path: str | None
    box: Region
    """x, y, width and height, in whole pixels of the upright picture."""
    size: tuple[int, int]
    """Of the whole picture."""
    index: int = 0
    """Which picture it is from: its place in the list of estimates, or in a total's `parts`."""
    time: float | None = None
    """Seconds into the video."""
    outline: str | None = None
    """Where a zone's edge crosses the box: the part of it to count, as WKT."""
    expected: float = 0.0
    """What the model counts here. Do not show it to the person who counts."""
    share: float = 1.0
    """In a total: how much of this patch is counted from this picture, and not from others."""
    share_variance: float = 0.0
    whole_picture: Callable[[], Image.Image] | None = field(default=None, compare=False, repr=False)
    """For a picture that is in no file."""

    def holds(self, x: float, y: float) -> bool:
        """Whether someone whose head is centred there belongs to this patch."""
        if not self.box.holds(x, y):
            return False
        return not self.outline or bool(shapely.intersects_xy(shapely.from_wkt(self.outline), x, y))

    @property
    def shown(self) -> Region:
        """The part of the whole picture that `picture` shows: the box and a margin."""
        x, y, width, height = self.box
        margin = math.ceil(_MARGIN * math.sqrt(width * height))
        left, top = max(0, x - margin), max(0, y - margin)
        right = min(self.size[0], x + width + margin)
        return Region(left, top, right - left, min(self.size[1], y + height + margin) - top)

    def picture(self, marked: bool = True) -> Image.Image:
        """The patch, enlarged. If `marked`, its edge is drawn and all beyond that is dimmed."""
        x, y, width, height = map(int, self.shown)
        scale = max(1.0, _LEAST_SHOWN_SIDE / max(width, height))
        image = self._pixels((x, y, x + width, y + height)).convert("RGB")
        image = image.resize(
            (round(width * scale), round(height * scale)), Image.Resampling.BICUBIC
        )
        return self._marked(image) if marked else image

    def _marked(self, image: Image.Image) -> Image.Image:
        x, y, width, height = self.box
        shape = shapely.from_wkt(self.outline) or shapely.box(x, y, x + width, y + height)
        scale = np.divide(image.size, self.shown[2:])
        shape = shapely.transform(shape, lambda points: (points - self.shown[:2]) * scale)
        inside = Image.new("1", image.size)
        edges = []
        for polygon in sorted(shapely.get_parts(shape), key=lambda each: -each.envelope.area):
            for place, ring in enumerate(shapely.get_rings(polygon)):
                edges.append(shapely.get_coordinates(ring).ravel().tolist())
                ImageDraw.Draw(inside).polygon(edges[-1], fill=place == 0)
        image = Image.composite(image, image.point(lambda level: level * _DIMMED), inside)
        for edge in edges:
            ImageDraw.Draw(image).line(edge, _EDGE, width=max(2, max(image.size) // 450))
        return image

    def _pixels(self, corners: _Corners) -> Image.Image:
        path = Path(self.path) if self.path and Path(self.path).is_file() else None
        if path and self.time is None:
            with opened(path) as (picture, tags):
                # A mosaic is too large to be read whole.
                if not isinstance(picture, Image.Image) and orientation_in(tags) == 1:
                    self._check_size(picture.size)
                    return picture.read(corners)
            self._check_size((whole := open_photo(path).image).size)
            return whole.crop(corners)
        kept = self.whole_picture() if self.whole_picture else None
        if path and not (kept and kept.size == self.size):
            kept = _frame_at(path, self.time or 0)
        if kept is None:
            raise InputError(f"{self.path}: no such file" if self.path else "the picture is gone")
        left, top, right, bottom = np.multiply(corners, 2 * [*np.divide(kept.size, self.size)])
        size = corners[2] - corners[0], corners[3] - corners[1]
        box = left, top, min(right, kept.width), min(bottom, kept.height)
        return kept.resize(size, Image.Resampling.BICUBIC, box)

    def _check_size(self, size: tuple[int, int]) -> None:
        if size != self.size:
            raise InputError(f"{self.path} has changed since it was counted")


def _frame_at(path: Path, time: float) -> Image.Image:
    from roughcount.inputs.video.decoding import Video

    with Video(path) as video:
        for frame in video.frames():
            if frame.time >= time - 1e-3:
                return frame.image()
    raise InputError(f"{path} has no frame at {running_time(time)}")
