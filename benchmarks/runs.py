"""The runs behind docs/results.md, and the label tables that they train and are tested on."""

import os
from dataclasses import dataclass
from pathlib import Path

from roughcount.inputs.conversion import convert

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "runs"

CONVERSIONS = {
    "32": {"tile": 32},
    "224": {"tile": 224, "noise": 0.05, "guesses": 10},
    "384": {"tile": 384},
    "guess": {"noise": 0.05},
}
LABELS_SEEN = {
    "32": "tile counts",
    "224": "ten guesses (5%) at 224-pixel tiles",
    "384": "counts of 384-pixel tiles",
    "guess": "photo guesses (5%)",
}
DINO = "--backbone vit_small_patch14_dinov2.lvd142m"
CLIP = (
    "--backbone vit_base_patch16_clip_quickgelu_224.openai --set levels=[3,5,7] --set tile=224 "
    "--set min_megapixels=0.75 --set max_megapixels=0.75"
)
PROGROCC = "--method progrocc"
OWN_LOSS = "contrastive_weight=1 stage_weight=0"


@dataclass(frozen=True)
class Run:
    name: str
    data: str
    """The part of ShanghaiTech."""
    labels: str
    options: str
    """For `train`."""
    follows: str | None = None
    """The run whose frozen encoder's outputs this one reuses."""
    seen: str | None = None
    """What reached the model, if that is less than its table holds."""
    teacher: str | None = None
    """The run whose model shares the labels out over small tiles."""


def _rough(name: str, percent: int, changes: str = "") -> Run:
    """ProgRoCC with the paper's kind of labels."""
    settings = [f"window_noise={percent / 100}", *changes.split()]
    options = " --set ".join([f"{PROGROCC} --epochs 12", *settings])
    follows = None if name == "equation-5" else "papers-progrocc-equation-5"
    seen = f"ten guesses ({percent}%) at 224-pixel windows"
    return Run(f"papers-progrocc-{name}", "a", "32", options, follows, seen)


RUNS = [
    # This one is also the last row of Table 2, and the first of Table 3.
    _rough("equation-5", 5, OWN_LOSS),
    _rough("table-2-flat", 5, f"{OWN_LOSS} decoding=flat adapter=false"),
    _rough("table-2-progressive", 5, f"{OWN_LOSS} adapter=false"),
    *(_rough(f"table-3-{x}", x, OWN_LOSS) for x in (10, 15, 20, 30, 40, 50)),
    _rough("default", 5),
    Run("papers-progrocc-grid", "a", "224", f"{PROGROCC} --epochs 12"),
    Run("papers-sr2-dino", "a", "384", f"--method sr2 {DINO} --epochs 2", teacher="papers-density"),
    Run("papers-density", "a", "guess", CLIP),
]


def table(data: str, labels: str, split: str) -> Path:
    folder = WORK / f"{data}-{labels}"
    if not (folder / "test.csv").exists():
        source = Path(os.environ["ROUGHCOUNT_DATA"]) / f"shanghaitech/part_{data.upper()}"
        convert(source, folder, **CONVERSIONS[labels])
    return folder / f"{split}.csv"
