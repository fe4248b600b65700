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
    "224": {"tile": 224, "noise": 0.05, "guesses": 10},
    "384": {"tile": 384},
    "guess": {"noise": 0.05},
    "guess20": {"noise": 0.2},
    "guess50": {"noise": 0.5},
}
LABELS_SEEN = {
    "32": "tile counts",
    "224": "ten guesses (5%) at 224-pixel tiles",
    "384": "counts of 384-pixel tiles",
    "guess": "photo guesses (5%)",
    "guess20": "photo guesses (20%)",
    "guess50": "photo guesses (50%)",
    "few25": "25 photo guesses (5%)",
    "few100": "100 photo guesses (5%)",
}
DINO = "--backbone vit_small_patch14_dinov2.lvd142m"
TRIAL = {"trial": (120, 50), "glance": (6, 5)}
"""Labels such as "32-trial" are this many training photos to learn from, and others to score."""
DISTILLED = "runs/convmlp_s.pth"
DISTIL = f"--output {DISTILLED} --epochs 1"
SR2 = "--method sr2"
CONVMLP = f"{SR2} --set checkpoint={DISTILLED}"
CLIP = (
    "--backbone vit_base_patch16_clip_quickgelu_224.openai --set levels=[3,5,7] --set tile=224 "
    "--set min_megapixels=0.75 --set max_megapixels=0.75"
)
PROGROCC = "--method progrocc"


@dataclass(frozen=True)
class Run:
    name: str
    data: str
    """"a" or "b" for a part of ShanghaiTech, or a folder with guesses.csv and test.csv."""
    labels: str
    options: str
    """For `train`."""
    follows: str | None = None
    """The run whose frozen encoder's outputs this one reuses."""
    seen: str | None = None
    """What reached the model, if that is less than its table holds."""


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


def _trials(first: Run, changes: dict[str, str], shared: bool = False) -> list[Run]:
    """`first`, and a run for each change of its settings."""
    follows = first.name if shared else None
    return [first] + [
        replace(
            first,
            name=f"{first.name}-{name}",
            options=" --set ".join([first.options, *change.split()]),
            follows=follows,
        )
        for name, change in changes.items()
    ]


def _like_the_papers() -> list[Run]:
    """On Part A, with the labels that each paper had. ProgRoCC's own ablations were on QNRF."""

    def rough(name: str, percent: int, changes: str = "", follows: str | None = None) -> Run:
        settings = [f"window_noise={percent / 100}", *changes.split()]
        options = " --set ".join([f"{PROGROCC} --epochs 12", *settings])
        seen = f"ten guesses ({percent}%) at 224-pixel windows"
        return Run(f"papers-progrocc-{name}", "a", "32", options, follows, seen)

    own_loss = "contrastive_weight=1 stage_weight=0"
    first = rough("equation-5", 5, own_loss)
    return [
        # This one is also the last row of Table 2, and the first of Table 3.
        first,
        rough("table-2-flat", 5, f"{own_loss} decoding=flat adapter=false", first.name),
        rough("table-2-progressive", 5, f"{own_loss} adapter=false", first.name),
        *(rough(f"table-3-{x}", x, own_loss, first.name) for x in (10, 15, 20, 30, 40, 50)),
        rough("default", 5, follows=first.name),
        Run("papers-progrocc-grid", "a", "224", f"{PROGROCC} --epochs 12"),
        Run("papers-sr2-dino", "a", "384", f"{SR2} {DINO} --epochs 1"),
        Run("papers-density", "a", "guess", f"{CLIP} --set views=[0.7,0.5,1.2]"),
    ]


RUNS = [
    *_guesses("a"),
    *_guesses("b"),
    *(Run(f"density-clip-guess-{part}", part, "guess", CLIP) for part in "ab"),
    Run("sr2-32-a", "a", "32", f"{SR2} --epochs 2"),
    Run("sr2-32-b", "b", "32", f"{SR2} --epochs 2"),
    Run("sr2-dino-32-a", "a", "32", f"{SR2} {DINO} --epochs 2"),
    Run("sr2-guess-a", "a", "guess", f"{SR2} --epochs 1"),
    Run("sr2-convmlp-32-a", "a", "32", f"{CONVMLP} --epochs 2"),
    Run("sr2-convmlp-32-b", "b", "32", f"{CONVMLP} --epochs 1"),
    Run("progrocc-32-a", "a", "32", f"{PROGROCC} --epochs 12"),
    Run("progrocc-32-b", "b", "32", f"{PROGROCC} --epochs 12 --set megapixels=0.17"),
    *_trials(
        Run("trial-sr2", "b", "32-trial", f"{SR2} --epochs 1"),
        {
            "l1": "region_weight=0",
            "l1-even": "region_weight=0 crowd_leaning=0",
            "wide-dilations": "fit_dilations=false",
            "no-ranking": "ranking_weight=0",
            "no-reasoning": "reasoning=false",
            "small": "megapixels=0.15",
            "convmlp": f"checkpoint={DISTILLED}",
            "convmlp-random": "backbone=convmlp_s",
        },
    ),
    *_trials(
        Run("trial-progrocc", "b", "32-trial", f"{PROGROCC} --epochs 20 --set megapixels=0.17"),
        {
            "equation-5": "contrastive_weight=0.2",
            "equation-5-slight": "contrastive_weight=0.03",
            "equation-5-alone": "contrastive_weight=1 stage_weight=0 prior_power=0",
            "no-adapter": "adapter=false",
            "flat": "adapter=false decoding=flat",
        },
        shared=True,
    ),
    *_like_the_papers(),
    *(
        Run(f"paper-{method}", "b", "32-glance", f"--method {method} --preset paper --epochs 1")
        for method in ("sr2", "progrocc")
    ),
]


def table(data: str, labels: str, split: str) -> Path:
    source = Path(os.environ["ROUGHCOUNT_DATA"])
    folder = WORK / f"{data}-{labels}"
    if labels.partition("-")[2] in TRIAL:
        if not (folder / "test.csv").exists():
            _hold_out(data, labels, folder)
    elif labels in ("few25", "few100"):
        if not (folder / "test.csv").exists():
            _derive(data, labels, folder)
    elif data not in ("a", "b"):
        return source / data / ("guesses.csv" if split == "train" else "test.csv")
    elif not (folder / "test.csv").exists():
        convert(source / f"shanghaitech/part_{data.upper()}", folder, **CONVERSIONS[labels])
    return folder / f"{split}.csv"


def _hold_out(data: str, labels: str, folder: Path) -> None:
    """Both tables from the training split, so that settings can be compared on them."""
    source, _, size = labels.partition("-")
    photos, (learned, scored) = read_labels([table(data, source, "train")]), TRIAL[size]
    order = np.random.default_rng(0).permutation(len(photos))
    write_labels([photos[each] for each in order[:learned]], folder / "train.csv")
    exact = read_labels([table(data, "32", "train")])
    write_labels([exact[each] for each in order[-scored:]], folder / "test.csv")


def _derive(data: str, labels: str, folder: Path) -> None:
    """Tables made from the plain guesses, in an order that no result chose."""
    random = np.random.default_rng(0)
    train, test = (read_labels([table(data, "guess", split)]) for split in ("train", "test"))
    train, test = ([each[i] for i in random.permutation(len(each))] for each in (train, test))
    write_labels(train[: int(labels.removeprefix("few"))], folder / "train.csv")
    write_labels(test, folder / "test.csv")
