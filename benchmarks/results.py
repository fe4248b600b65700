"""Trains and scores the runs behind docs/results.md, and records them in results.csv.

    python benchmarks/results.py                  # every run that has no row yet
    python benchmarks/results.py 'sr2-*' --again  # these runs, replacing their rows
    python benchmarks/results.py --list

ROUGHCOUNT_DATA names the folder that holds the data. An interrupted run resumes.
"""

import argparse
import csv
import fnmatch
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from measuring import COMMAND, hardware, run_measured

from roughcount.counting.folder import ModelFolder
from roughcount.files import atomic_file

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks/results.csv"
WORK = ROOT / "runs"

CONVERSIONS = {"guess": ["--noise", "0.05"], "32": ["--tile", "32"]}
LABELS_SEEN = {"guess": "photo guesses (5%)", "32": "tile counts", "own": "photo guesses (20%)"}
DINO = "--backbone vit_small_patch14_dinov2.lvd142m"
CONVNEXT = "--backbone convnext_atto.d2_in1k"
EQUATION_5 = "--set contrastive_weight=1 --set stage_weight=0"


@dataclass(frozen=True)
class Run:
    name: str
    data: str
    """"a" or "b" for a part of ShanghaiTech, or a folder with guesses.csv and test.csv."""
    labels: str
    options: str | None
    """For `train`. `None` scores the bundled model instead."""
    also_tested_on: tuple[str, ...] = ()


RUNS = [
    Run("bundled", "a", "32", None, ("b", "empty_scenes", "bus_station")),
    *(Run(f"density-guess-{part}", part, "guess", f"{DINO} --minutes 25") for part in "ab"),
    *(Run(f"teach-{folder}", folder, "own", "") for folder in ("bus_station", "cells")),
    *(
        Run(f"{name}-{labels}-{part}", part, labels, f"{options} --minutes 20", ("b",) * transfer)
        for name, options in {
            "progrocc": "--method progrocc",
            "sr2": "--method sr2",
            "sr2-convnext": f"--method sr2 {CONVNEXT}",
        }.items()
        for labels in ("32", "guess")
        for part, transfer in (("a", labels == "32"), ("b", False))
    ),
    *(
        Run(f"short-{name}", "a", "32", f"{options} --minutes 10")
        for name, options in {
            "progrocc": "--method progrocc",
            "progrocc-no-adapter": "--method progrocc --set adapter=false",
            "progrocc-flat": "--method progrocc --set adapter=false --set decoding=flat",
            "progrocc-equation-5": f"--method progrocc {EQUATION_5}",
            "sr2": "--method sr2",
            "sr2-no-ranking": "--method sr2 --set ranking_weight=0",
            "sr2-no-reasoning": "--method sr2 --set reasoning=false",
        }.items()
    ),
]


def table(data: str, labels: str, split: str) -> Path:
    source = Path(os.environ["ROUGHCOUNT_DATA"])
    if data not in ("a", "b"):
        return source / data / ("guesses.csv" if split == "train" else "test.csv")
    folder = WORK / f"{data}-{labels}"
    if not (folder / "test.csv").exists():
        part = source / f"shanghaitech/part_{data.upper()}"
        subprocess.run(
            [*COMMAND, "convert", part, "--output", folder, *CONVERSIONS[labels]], check=True
        )
    return folder / f"{split}.csv"


def trained(run: Run) -> tuple[Path, dict[str, str]]:
    """The run's model, and what training it took."""
    if run.options is None:
        return ModelFolder.open().path, {}
    model, cost = WORK / run.name, WORK / f"{run.name}.json"
    if not cost.exists():
        arguments = [table(run.data, run.labels, "train"), "--output", model, "--overwrite"]
        seconds, megabytes = run_measured([*COMMAND, "train", *arguments, *run.options.split()])
        # The card's clock also holds the time before an interruption.
        minutes = max(seconds / 60, ModelFolder.open(model).card.history[-1].minutes)
        taken = {"minutes": f"{minutes:.1f}", "peak_mb": f"{megabytes:.0f}", "hardware": hardware()}
        cost.write_text(json.dumps(taken))
    return model, json.loads(cost.read_text())


def rows_of(run: Run) -> list[dict[str, str]]:
    model, cost = trained(run)
    rows = []
    for data in (run.data, *run.also_tested_on):
        command = [*COMMAND, "evaluate", table(data, run.labels, "test"), "--model", model]
        scores = json.loads(subprocess.check_output([*command, "--format", "json"]))
        rows.append(
            {
                "run": run.name,
                "labels_seen": LABELS_SEEN[run.labels],
                "train_options": run.options or "",
                **{name: cost.get(name, "") for name in ("minutes", "peak_mb", "hardware")},
                "tested_on": data,
                "photos": str(scores["photos"]),
                **{name: f"{scores[name]:.2f}" for name in ("mae", "rmse", "bias", "coverage")},
            }
        )
    return rows


def recorded() -> list[dict[str, str]]:
    return list(csv.DictReader(RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def record(name: str, new_rows: list[dict[str, str]]) -> None:
    order = [run.name for run in RUNS]
    rows = [row for row in recorded() if row["run"] != name] + new_rows
    with atomic_file(RESULTS) as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(new_rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(rows, key=lambda row: order.index(row["run"])))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"], help="names of runs, with wildcards")
    parser.add_argument("--again", action="store_true", help="also repeat runs that have a row")
    parser.add_argument("--list", action="store_true", help="only say which runs have a row")
    arguments = parser.parse_args()
    chosen = [run for run in RUNS if any(fnmatch.fnmatch(run.name, p) for p in arguments.patterns)]
    if not chosen or not (arguments.list or os.environ.get("ROUGHCOUNT_DATA")):
        sys.exit("Set ROUGHCOUNT_DATA, and name runs that --list shows.")
    for run in chosen:
        done = any(row["run"] == run.name for row in recorded())
        print(f"{run.name}: {'recorded' if done else 'not recorded'}", flush=True)
        if arguments.list or (done and not arguments.again):
            continue
        if done:
            (WORK / f"{run.name}.json").unlink(missing_ok=True)
        record(run.name, rows_of(run))


if __name__ == "__main__":
    main()
