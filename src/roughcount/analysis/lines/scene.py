"""An unbroken run of frames: tracking where people can be told apart, and the flow in a crush."""

import numpy as np
from PIL import Image

from roughcount.analysis.lines.flow import Flow
from roughcount.analysis.lines.heads import Floats, Pixels, find_heads, head_sizes
from roughcount.analysis.lines.line import Crowding, Line, neighbours
from roughcount.analysis.lines.passages import Passage
from roughcount.analysis.lines.tracker import Tracker
from roughcount.core.count_map import CountMap
from roughcount.core.estimate import Estimate

_FOLLOWED_HEADS = 20.0


class Scene:
    """All that is carried from frame to frame, and that a gap makes worthless."""

    def __init__(self, lines: dict[str, Line], size: tuple[int, int], tracker: Tracker) -> None:
        self.size, self._lines, self._tracker = size, lines, tracker
        tracker.people.clear()
        self.passages: dict[int, Passage] = {}
        self._crowding = {name: Crowding() for name in lines}
        self._flow: Flow | None = None
        self._before: Pixels | None = None

    def add(self, time: float, estimate: Estimate, image: Image.Image) -> list[tuple[str, Floats]]:
        """Lines that were crossed, each with how many went in and out."""
        count_map, sizes = estimate.map, head_sizes(estimate.map, estimate.sizes)
        # The step that ends here belongs to the method that saw its beginning.
        crushed = {name for name, each in self._crowding.items() if each.crush}
        cells, company = count_map.cells.astype(np.float64), neighbours(count_map, sizes)
        followed = np.zeros(count_map.shape, bool)
        for name, crowding in self._crowding.items():
            heads_away = self._lines[name].distances(count_map) / sizes
            crowding.update(cells, company, heads_away)
            followed |= (heads_away <= _FOLLOWED_HEADS) & (not crowding.crush)
        tracked = self._track(time, count_map.weighted(followed), sizes, np.asarray(image))
        flowed = self._flow.add(image, count_map) if self._flow else {}
        if not any(each.crush for each in self._crowding.values()):
            self._flow = None
        elif self._flow is None:
            self._flow = Flow(self._lines, self.size)
            self._flow.add(image, count_map)
        return [(name, ways) for name, ways in tracked if name not in crushed] + [
            (name, ways) for name, ways in flowed.items() if name in crushed
        ]

    def _track(
        self, time: float, count_map: CountMap, sizes: Floats, pixels: Pixels
    ) -> list[tuple[str, Floats]]:
        self._tracker.update(time, find_heads(count_map, sizes, pixels, self._before))
        arrived, self._before = self._before is not None, pixels
        self.passages = {
            each.number: self.passages.get(each.number)
            or Passage(each, self._lines, self.size, arrived)
            for each in self._tracker.people
        }
        return [
            (name, np.array([inwards, not inwards], float))
            for each in self.passages.values()
            for name, inwards in each.step()
        ]
