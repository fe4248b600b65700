"""The people whom a line follows, on one frame: a ring round each head, and its trail."""

from collections.abc import Iterable
from colorsys import hsv_to_rgb

import numpy as np
from PIL import Image, ImageDraw

from roughcount.core.tracks import TRAIL_SECONDS, Track

# Steps of this round the colour wheel keep neighbouring numbers apart.
_GOLDEN = 0.618


def draw_tracks(image: Image.Image, tracks: Iterable[Track], time: float, scale: float) -> None:
    """Where each was at `time`. `scale` is the image's pixels for one of the tracks'."""
    pen, width = ImageDraw.Draw(image), max(2, max(image.size) // 400)
    for track in tracks:
        if not track.times[0] <= time <= track.times[-1]:
            continue
        now = [np.interp(time, track.times, axis) for axis in track.points.T]
        past = track.points[(track.times > time - TRAIL_SECONDS) & (track.times < time)]
        path = np.vstack([past, now]) * scale
        colour = tuple(round(255 * x) for x in hsv_to_rgb(track.number * _GOLDEN % 1, 0.7, 1))
        pen.line(path.ravel().tolist(), colour, width, "curve")
        pen.circle(tuple(path[-1]), max(0.7 * track.size * scale, 2 * width), None, colour, width)
