"""How often each photo is drawn, where its table has a share of the training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roughcount.learning.split import Example


@dataclass(frozen=True, eq=False)
class Shares:
    chances: NDArray[np.float64]
    """Of each table."""
    members: list[list[int]]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Shares | None":
        """`None` if all photos are equally likely."""
        members: dict[tuple[str, float], list[int]] = {}
        for index, example in enumerate(examples):
            if example.share is None:
                return None
            members.setdefault((example.table, example.share), []).append(index)
        shares = np.array([share for _, share in members])
        return cls(shares / shares.sum(), list(members.values()))

    def table(self, random: np.random.Generator) -> list[int]:
        """The photos of one table, drawn by its share."""
        return self.members[random.choice(len(self.members), p=self.chances)]
