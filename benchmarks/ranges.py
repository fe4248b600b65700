"""Fits a model's range on the field benchmark's validation split, or checks the method.

    python -m benchmarks.ranges fit MODEL     # writes the range into the model's card
    python -m benchmarks.ranges check MODEL   # writes ranges.csv

The check leaves one whole set out of the fit at a time, and scores that set's test split.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.field import by_set, predictions, range_scores, record, rounded
from benchmarks.field_sets import cases
from roughcount.core.estimate import Estimate
from roughcount.counting.folder import CARD
from roughcount.counting.model import Model
from roughcount.learning.quantiles import Sample, fit_quantiles

RESULTS = Path(__file__).with_name("ranges.csv")
# Most of their labelled people cannot be seen in these copies, which would widen every range.
_NOT_FITTED = ("beaches",)


def samples(model: Model, split: str) -> list[Sample]:
    """An altered copy belongs to the scene that it comes from."""
    chosen = [each for each in cases(split) if split == "test" or each.set not in _NOT_FITTED]
    pairs = zip(predictions(model, chosen), chosen, strict=True)
    return [Sample(prediction, case.count, case.origin) for prediction, case in pairs]


def fit(model: Model) -> None:
    card = model.card.derive(range=fit_quantiles(samples(model, "validation")))
    (model.folder.path / CARD).write_text(card.model_dump_json(indent=1) + "\n")
    print(card.range.fewer, card.range.more, sep="\n")


def check(model: Model) -> None:
    validation, test = samples(model, "validation"), samples(model, "test")
    left_out = {
        scene: fit_quantiles([each for each in validation if each.scene != scene])
        for scene in dict.fromkeys(each.scene for each in test)
    }
    estimates = [Estimate(x.prediction.map, left_out[x.scene].interval(x.prediction)) for x in test]
    rows = []
    for name in (*by_set("test"), "all"):
        own = [index for index, case in enumerate(cases("test")) if name in (case.set, "all")]
        scores = range_scores([estimates[x] for x in own], np.array([test[x].truth for x in own]))
        rows.append(rounded({"model": model.name, "left_out": name, "photos": len(own)} | scores))
        print(*rows[-1].values(), sep="\t")
    record(RESULTS, list(rows[0]), rows)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("fit", "check"):
        sys.exit(__doc__)
    {"fit": fit, "check": check}[sys.argv[1]](Model.open(sys.argv[2]))
