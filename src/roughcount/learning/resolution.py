"""Whether the objects may have been too small to see at the size that training used."""

from collections.abc import Sequence

import numpy as np

from roughcount.counting.card import Validation
from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.split import Example

_AREA_STEP = 4
_WORTH_A_LOOK = 2.5
# A fixed camera's counts vary little, so a good model may hardly beat a constant. A model is poor
# only if its error is also this share of the mean count. Far larger photos get the stricter bar.
_POOR_SHARE_OF_CONSTANT = 0.4
_POOR_ERROR, _POOR_ERROR_IF_FAR_LARGER = 0.25, 0.15
_FAR_LARGER = 16


def closer_megapixels(
    examples: Sequence[Example], preprocessing: Preprocessing, scores: Validation
) -> float | None:
    """The next working size to try, if the model is poor and the photos hold more pixels."""
    own = float(np.median([np.prod(each.photo.size) for each in examples]))
    reduction = own / preprocessing.max_pixels
    tolerated = _POOR_ERROR_IF_FAR_LARGER if reduction >= _FAR_LARGER else _POOR_ERROR
    mean_count = float(np.mean([each.total.count for each in examples]))
    poor = scores.mae > max(tolerated * mean_count, _POOR_SHARE_OF_CONSTANT * scores.constant_mae)
    if not poor or reduction < _WORTH_A_LOOK:
        return None
    return min(own, _AREA_STEP * preprocessing.max_pixels) / 1e6
