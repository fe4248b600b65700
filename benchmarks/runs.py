"""The runs behind docs/results.md, and the label tables that they train and are tested on."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from roughcount.inputs.conversion import convert
from roughcount.inputs.label_table import read_labels
from roughcount.inputs.label_writer import write_labels

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "runs"

CONVERSIONS = {
    "32": {"tile": 32},
    "guess": {"noise": 0.05},
    "guess20": {"noise": 0.2},
    "guess50": {"noise": 0.5},
}
LABELS_SEEN = {
    "32": "tile counts",
    "guess": "photo guesses (5%)",
    "guess20": "photo guesses (20%)",
    "guess50": "photo guesses (50%)",
    "few25": "25 photo guesses (5%)",
    "few100": "100 photo guesses (5%)",
}
DINO = "--backbone vit_small_patch14_dinov2.lvd142m"
PROGROCC = "--method progrocc --epochs 12"
SR2_CONVNEXT = "--method sr2 --backbone convnext_atto.d2_in1k"


@dataclass(frozen=True)
class Run:
    name: str
    data: str
    """"a" or "b" for a part of ShanghaiTech, or a folder with guesses.csv and test.csv."""
    labels: str
    options: str
    """For `train`."""
    also_tested_on: tuple[str, ...] = ()
    follows: str | None = None
    """The run whose frozen encoder's outputs this one reuses."""


def _guesses(part: str) -> list[Run]:
    first = Run(f"density-guess-{part}", part, "guess", f"{DINO} --minutes 45")
    again = replace(first, follows=first.name)
    seeds = [
        replace(again, name=f"{first.name}-seed{seed}", options=f"{first.options} --seed {seed}")
        for seed in (1, 2)
    ]
    curves = [
        replace(again, name=f"density-{labels}-{part}", labels=labels)
        for labels in ("guess20", "guess50", "few25", "few100")
    ]
    return [first, *seeds, *(curves if part == "a" else ())]


RUNS = [
    *_guesses("a"),
    *_guesses("b"),
    Run("progrocc-32-a", "a", "32", PROGROCC),
    *(
        Run(f"progrocc-32-a-{name}", "a", "32", f"{PROGROCC} {options}", (), "progrocc-32-a")
        for name, options in {
            "no-adapter": "--set adapter=false",
            "flat": "--set adapter=false --set decoding=flat",
            "equation-5": "--set contrastive_weight=1 --set stage_weight=0",
        }.items()
    ),
    Run("progrocc-32-b", "b", "32", "--method progrocc --minutes 10 --set megapixels=0.15"),
    Run("sr2-32-a", "a", "32", "--method sr2 --minutes 20"),
    Run("sr2-32-b", "b", "32", "--method sr2 --minutes 8"),
    Run("sr2-convnext-32-a", "a", "32", f"{SR2_CONVNEXT} --minutes 6", ("b",)),
    Run("sr2-convnext-long-32-a", "a", "32", f"{SR2_CONVNEXT} --minutes 18"),
    Run("sr2-convnext-32-b", "b", "32", f"{SR2_CONVNEXT} --minutes 6"),
    *(
        Run(f"sr2-convnext-32-a-{name}", "a", "32", f"{SR2_CONVNEXT} --minutes 6 {options}")
        for name, options in {
            "no-ranking": "--set ranking_weight=0",
            "no-reasoning": "--set reasoning=false",
        }.items()
    ),
    *(
        Run(f"{method}-guess-{part}", part, "guess", f"--method {method} --minutes {minutes}")
        for method, minutes in (("progrocc", 20), ("sr2", 10))
        for part in "ab"
    ),
    Run("sr2-convnext-guess-a", "a", "guess", f"{SR2_CONVNEXT} --minutes 8"),
]


def table(data: str, labels: str, split: str) -> Path:
    source = Path(os.environ["ROUGHCOUNT_DATA"])
    folder = WORK / f"{data}-{labels}"
    if labels in ("few25", "few100"):
        if not (folder / "test.csv").exists():
            _derive(data, labels, folder)
    elif data not in ("a", "b"):
        return source / data / ("guesses.csv" if split == "train" else "test.csv")
    elif not (folder / "test.csv").exists():
        convert(source / f"shanghaitech/part_{data.upper()}", folder, **CONVERSIONS[labels])
    return folder / f"{split}.csv"


def _derive(data: str, labels: str, folder: Path) -> None:
    """Tables made from the plain guesses, in an order that no result chose."""
    random = np.random.default_rng(0)
    train, test = (read_labels([table(data, "guess", split)]) for split in ("train", "test"))
    train, test = ([each[i] for i in random.permutation(len(each))] for each in (train, test))
    write_labels(train[: int(labels.removeprefix("few"))], folder / "train.csv")
    write_labels(test, folder / "test.csv")
