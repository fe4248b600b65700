"""The path of one person through a video."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

TRAIL_SECONDS = 1.5
"""How much of a path is drawn behind a person."""


class Track(NamedTuple):
    number: int
    """The same for as long as the person is followed."""
    times: NDArray[np.float64]
    """When they were seen lately, in seconds."""
    points: NDArray[np.float64]
    """Where their head was then: (n, 2) as x, y in the picture's pixels."""
    size: float
    """How many pixels their head is across."""
