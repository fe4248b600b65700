"""Which marks lie on true things."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from roughcount.core.marks import Points


def paired(
    marks: Points, truth: Points, reach: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which `marks`, and which of the `truth`, have a partner. The nearest pair off first."""
    near = KDTree(marks).sparse_distance_matrix(KDTree(truth), reach, output_type="ndarray")
    right, found = np.zeros(len(marks), dtype=bool), np.zeros(len(truth), dtype=bool)
    for mark, point, _ in near[np.argsort(near["v"], kind="stable")].tolist():
        if not right[mark] and not found[point]:
            right[mark] = found[point] = True
    return right, found
