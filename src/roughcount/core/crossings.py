"""What has crossed a line."""

from typing import NamedTuple


class Crossings(NamedTuple):
    """People so far, each way. Records call them `in` and `out`."""

    entered: float
    left: float
