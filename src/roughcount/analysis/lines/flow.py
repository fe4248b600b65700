"""Crossings in a crush: the count map is moved along the optical flow, and what crosses is summed.

Nobody is tracked, so it works where heads are too many and too small to tell apart.
"""

import math
from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roughcount.analysis.lines.heads import Floats
from roughcount.analysis.lines.line import Line
from roughcount.core.count_map import CountMap

# The flow is measured on a picture with this longest side. The lengths below are in its pixels.
_FLOW_SIDE = 800
_SWAY = 20.0
"""A shorter move is no crossing."""
_STRETCH = 32.0
_REACH = 128.0
"""How far from a line someone can be, and still get there before the next map."""
_SPILL = 6.0
"""About how far a head's count spills over its outline."""
_CELL = 4
_NOISE_LEVELS = 4.0
_LEAST_COUNT = 1e-5

Grey = NDArray[np.uint8]


class Flow:
    """For `lines` on a picture of `size`."""

    def __init__(self, lines: Mapping[str, Line], size: tuple[float, float]) -> None:
        scale = _FLOW_SIDE / max(size)
        self._size = (max(round(size[0] * scale), 32), max(round(size[1] * scale), 32))
        to_flow = np.divide(self._size, size)
        ends = {name: np.array([line.start, line.end]) * to_flow for name, line in lines.items()}
        self._gates = {name: _Gate(Line(*points)) for name, points in ends.items()}
        everywhere = np.concatenate(list(ends.values()))
        self._corner = (everywhere.min(axis=0) - _REACH).clip(min=0).astype(int)
        self._far_corner = np.minimum(everywhere.max(axis=0) + _REACH, self._size).astype(int)
        # Large patches, and the smoothing of the other presets, slow a head down to its background.
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._flow.setPatchSize(6)
        self._flow.setPatchStride(3)
        self._grey: Grey | None = None
        self._places, self._people = np.empty((0, 2)), np.empty(0)

    def add(self, image: Image.Image, count_map: CountMap) -> dict[str, Floats]:
        """How many went in and out at each line since the frame before."""
        grey, crossed = self._near_lines(image), {}
        if self._grey is not None and len(self._people):
            step = self._places, self._places + self._moves(self._grey, grey), self._people
            crossed = {name: gate.add(*step) for name, gate in self._gates.items()}
        self._grey = grey
        self._start_from(count_map)
        return crossed

    def _near_lines(self, image: Image.Image) -> Grey:
        grey = image.convert("L").resize(self._size, Image.Resampling.BILINEAR)
        (left, top), (right, bottom) = self._corner.tolist(), self._far_corner.tolist()
        return np.array(grey.crop((left, top, right, bottom)))

    def _start_from(self, count_map: CountMap) -> None:
        # A map's own cells are so large that a band would hold too many of them, or too few.
        cells = count_map.resampled(self._size[1] // _CELL, self._size[0] // _CELL).cells
        rows, columns = np.nonzero(cells > _LEAST_COUNT)
        places = (np.stack([columns, rows], axis=1) + 0.5) / cells.shape[::-1] * self._size
        near = ((places > self._corner) & (places < self._far_corner)).all(axis=1)
        self._places, self._people = places[near], cells[rows, columns][near].astype(np.float64)

    def _moves(self, before: Grey, after: Grey) -> Floats:
        """How far each of the places has moved."""
        flow = self._flow.calc(before, after, None)  # type: ignore[call-overload]
        # The part of a person's count that lies on still ground must move with the person.
        weights = _evidence_of_motion(before, after, flow)
        weighted = cv2.pyrDown(np.dstack([flow * weights[..., None], weights]))
        weighted = cv2.GaussianBlur(weighted, (0, 0), _SPILL / 2)
        columns, rows = ((self._places - self._corner) / 2).astype(int).T
        height, width = weighted.shape[:2]
        found = weighted[rows.clip(0, height - 1), columns.clip(0, width - 1)]
        return np.asarray(found[:, :2] / found[:, 2:], dtype=np.float64)


class _Gate:
    """One line, cut into short stretches so that people may pass each other in it.

    What crosses a stretch is held back until the people there have moved further one way than
    swaying or a shaking camera would take them. Until then, to and fro cancel.
    """

    def __init__(self, line: Line) -> None:
        self._line, self._length = line, line.length
        self._stretches = math.ceil(self._length / _STRETCH)
        self._held = np.zeros(self._stretches)
        self._slack = np.zeros(self._stretches)

    def add(self, before: Floats, after: Floats, people: Floats) -> Floats:
        (along, was), (_, now) = (self._line.place(each).T for each in (before, after))
        # Crossing takes the width of a band, so that several maps have a say in each person.
        crossed = (now.clip(-_SWAY, _SWAY) - was.clip(-_SWAY, _SWAY)) / (2 * _SWAY)
        inside = (along >= 0) & (along < self._length)
        inside &= (np.minimum(was, now) < _SWAY) & (np.maximum(was, now) > -_SWAY)
        stretch = (along[inside] / self._length * self._stretches).astype(int)

        def summed(values: Floats) -> Floats:
            return np.bincount(stretch, values[inside], self._stretches).astype(np.float64)

        self._held += summed(people * crossed)
        self._slack += summed(people * (now - was)) / (summed(people) + _LEAST_COUNT)
        passed = (np.abs(self._slack) > _SWAY / 2) & (self._slack * self._held > 0)
        ways = np.outer((1, -1), self._held[passed]).clip(min=0).sum(axis=1)
        self._held[passed] = 0
        self._slack = self._slack.clip(-_SWAY / 2, _SWAY / 2)
        return np.asarray(ways)


def _evidence_of_motion(before: Grey, after: Grey, flow: NDArray[np.float32]) -> Floats:
    """1 where nothing changed, and far more where the flow explains a change."""
    rows, columns = np.indices(before.shape, dtype=np.float32)
    followed = cv2.remap(
        after,
        columns + flow[..., 0],
        rows + flow[..., 1],
        cv2.INTER_LINEAR,
        None,
        cv2.BORDER_REPLICATE,
    )
    change, unexplained = (
        cv2.blur(cv2.absdiff(before, each).astype(np.float32) ** 2, (5, 5))
        for each in (after, followed)
    )
    return np.asarray(1 + (change / (unexplained + _NOISE_LEVELS**2)) ** 2)
