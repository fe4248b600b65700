"""Following a moving camera, and choosing the few frames that show all that it saw."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image

from roughcount.analysis.totals import homography as geometry
from roughcount.analysis.totals.best_view import sharpness
from roughcount.analysis.totals.homography import Homography
from roughcount.analysis.totals.registration import Grey, levelled, pictures_agree, size_of

FOLLOW_INTERVAL = 0.1
FOLLOW_SIDE = 480

_FEWEST_TRACKS = 10
_LEAST_OVERLAP = 0.35
_MOST_MISSED = 0.02
_MOST_ZOOM = 1.6
_MOST_COMPARED = 120
_GLIMPSE_SECONDS = 0.35
_STILL_SECONDS = 3.0
_STILL_OVERLAP = 0.8


@dataclass(frozen=True, eq=False)
class Keyframe:
    number: int
    """Among the frames that the `Pan` was given, from 0."""
    from_previous: Homography | None
    """From the keyframe before, unless the camera's way between them is unknown."""
    glimpse: bool
    """It could not be followed for more than a moment, as in a jerk of the camera."""


@dataclass
class _Take:
    """Frames that follow one another without a cut. A pose leads to one from the first."""

    first: int
    start: float
    end: float = 0.0
    poses: list[Homography] = field(default_factory=list)
    sharpness: list[float] = field(default_factory=list)


class Pan:
    """Takes a video's frames in order, reduced to `FOLLOW_SIDE`. It keeps no pixels."""

    def __init__(self) -> None:
        self._takes: list[_Take] = []
        self._last: Grey | None = None
        self._frames, self._time = 0, 0.0

    def add(self, time: float, image: Image.Image | None) -> None:
        """`None` stands for a frame that shows nothing."""
        grey = levelled(image) if image else None
        if self._last is not None:
            self._takes[-1].end = time
        if grey is not None:
            step = None if self._last is None else _step(self._last, grey)
            if step is None:
                self._takes.append(_Take(self._frames, time))
            take = self._takes[-1]
            take.poses.append(np.eye(3) if step is None else step @ take.poses[-1])
            take.sharpness.append(sharpness(grey))
            take.end = time + (time - self._time)
        self._last, self._frames, self._time = grey, self._frames + 1, time

    @property
    def stands_still(self) -> bool:
        """Whether the camera showed one view throughout, for long enough that people passed."""
        takes = [take for take in self._takes if take.end - take.start >= _GLIMPSE_SECONDS]
        return sum(take.end - take.start for take in takes) >= _STILL_SECONDS and all(
            min(geometry.overlap(pose)) > _STILL_OVERLAP
            for take in takes
            for pose in take.poses[:: 1 + len(take.poses) // _MOST_COMPARED]
        )

    def keyframes(self) -> list[Keyframe]:
        chosen, last_glimpse = [], -np.inf
        for take in self._takes:
            if take.end - take.start < _GLIMPSE_SECONDS:
                if take.start - last_glimpse >= _GLIMPSE_SECONDS:
                    last_glimpse = take.start
                    chosen.append(Keyframe(take.first + int(np.argmax(take.sharpness)), None, True))
                continue
            before = None
            for key in _covering(take):
                link = None if before is None else _between(take, before, key)
                chosen.append(Keyframe(take.first + key, link, False))
                before = key
        return chosen


def _step(before: Grey, after: Grey) -> Homography | None:
    """How most of the picture moved. A fuller model would bend to fit the people who walk."""
    corners = cv2.goodFeaturesToTrack(before, 200, 0.01, max(before.shape) / 30)
    if before.shape != after.shape or corners is None or len(corners) < _FEWEST_TRACKS:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=(15, 15), maxLevel=4
    )
    tracked = found.ravel() > 0
    if tracked.sum() < _FEWEST_TRACKS:
        return None
    matrix, fits = cv2.estimateAffinePartial2D(
        corners[tracked], moved[tracked], None, cv2.RANSAC, 2
    )
    if matrix is None or fits.sum() < _FEWEST_TRACKS:
        return None
    step = geometry.from_pixels(np.vstack([matrix, (0, 0, 1)]), size_of(before), size_of(after))
    return step if pictures_agree(before, after, step, np.empty((0, 2))) else None


def _covering(take: _Take) -> list[int]:
    """Split the take until neighbours overlap, and show all that the frames between them do."""
    keys = {0, len(take.poses) - 1}
    pending = [(0, len(take.poses) - 1)]
    while pending:
        first, last = pending.pop()
        between = np.arange(first + 1, last, 1 + (last - first) // _MOST_COMPARED)
        if not len(between):
            continue
        missed = np.array([_missed(take, each, (first, last)) for each in between.tolist()])
        if missed.max() > _MOST_MISSED:
            candidates = between[missed >= missed.max() - _MOST_MISSED / 2]
        elif min(geometry.overlap(_between(take, first, last))) < _LEAST_OVERLAP:
            # Halfway by what the camera saw, since it may have rested at either end.
            shared = np.array(
                [
                    min(min(geometry.overlap(_between(take, end, each))) for end in (first, last))
                    for each in between.tolist()
                ]
            )
            candidates = between[shared >= 0.8 * shared.max()]
        else:
            continue
        split = int(max(candidates, key=lambda each: take.sharpness[each]))
        keys.add(split)
        pending += [(first, split), (split, last)]
    return sorted(keys)


def _missed(take: _Take, frame: int, keys: tuple[int, int]) -> float:
    """The share of a frame that the keys do not show, or show far smaller."""
    seen = np.zeros(len(geometry.SAMPLE), bool)
    for key in keys:
        there, growth = geometry.project(_between(take, frame, key), geometry.SAMPLE)
        seen |= geometry.inside(there) & (growth > 1 / _MOST_ZOOM)
    return 1 - float(seen.mean())


def _between(take: _Take, source: int, target: int) -> Homography:
    return take.poses[target] @ np.linalg.inv(take.poses[source])
