"""Trains and scores the runs behind docs/results.md, and records them in results.csv.

    python benchmarks/results.py                  # every run that has no row yet
    python benchmarks/results.py '*sr2*' --again  # these runs, replacing their rows
    python benchmarks/results.py --list

ROUGHCOUNT_DATA names the folder that holds the data. An interrupted run resumes.
"""

import argparse
import csv
import fnmatch
import json
import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path

from measuring import COMMAND, hardware, run_measured
from runs import LABELS_SEEN, ROOT, RUNS, WORK, Run, table

from roughcount.counting.folder import ModelFolder
from roughcount.files import atomic_file

RESULTS = ROOT / "benchmarks/results.csv"
COSTS = ("minutes", "cpu_minutes", "peak_mb", "hardware")


def cpu_minutes() -> float:
    """Of all the commands that have ended so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) / 60


def trained(run: Run) -> tuple[Path, dict[str, str]]:
    """The run's model, and what training it took."""
    model, cost = WORK / run.name, WORK / f"{run.name}.json"
    if not cost.exists():
        teachers = [f"--set=teacher={trained(x)[0]}" for x in RUNS if x.name == run.teacher]
        family = run.follows or run.name
        encoded = WORK / f"{family}.encoded"
        shares = any(each.follows == family for each in RUNS)
        os.environ["ROUGHCOUNT_CACHE"] = str(encoded) if shares else ""
        # With some of the work already done, the time would say nothing.
        timed = not encoded.exists() and not model.with_name(f"{run.name}.training").exists()
        arguments = [table(run.data, run.labels, "train"), "--output", model, "--overwrite"]
        arguments += [*run.options.split(), *teachers]
        before = cpu_minutes()
        seconds, megabytes = run_measured([*COMMAND, "train", *arguments])
        taken = f"{seconds / 60:.1f}", f"{cpu_minutes() - before:.1f}", f"{megabytes:.0f}"
        costs = dict(zip(COSTS, (*taken, hardware()), strict=True))
        cost.write_text(json.dumps(costs if timed else {}))
    return model, json.loads(cost.read_text())


def row_of(run: Run, model: Path, cost: dict[str, str]) -> dict[str, str]:
    counts = WORK / f"{run.name}.csv"
    command = [*COMMAND, "evaluate", table(run.data, run.labels, "test"), "--model", model]
    output = subprocess.check_output([*command, "--format", "json", "--predictions", counts])
    scores, photos = json.loads(output), list(csv.DictReader(counts.read_text().splitlines()))
    half_widths = [
        (float(each["high"]) - float(each["low"])) / 2 / max(float(each["count"]), 1)
        for each in photos
    ]
    return {
        "run": run.name,
        "labels_seen": run.seen or LABELS_SEEN[run.labels],
        "train_options": run.options + (f" --set teacher={run.teacher}" if run.teacher else ""),
        **{name: cost.get(name, "") for name in COSTS},
        "steps": str(ModelFolder.open(model).card.history[-1].steps),
        "tested_on": run.data,
        "photos": str(scores["photos"]),
        **{name: f"{scores[name]:.2f}" for name in ("mae", "rmse", "bias", "coverage")},
        "mean_count": f"{statistics.mean(float(each['label']) for each in photos):.2f}",
        "half_width": f"{statistics.median(half_widths):.2f}",
    }


def recorded() -> list[dict[str, str]]:
    return list(csv.DictReader(RESULTS.read_text().splitlines())) if RESULTS.exists() else []


def record(new: dict[str, str]) -> None:
    order = [run.name for run in RUNS]
    rows = [row for row in recorded() if row["run"] != new["run"]] + [new]
    with atomic_file(RESULTS) as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(new), lineterminator="\n")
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
    done = {row["run"] for row in recorded()}
    for run in chosen:
        print(f"{run.name}: {'recorded' if run.name in done else 'not recorded'}", flush=True)
    if arguments.list:
        return
    os.environ["ROUGHCOUNT_DATA"] = str(Path(os.environ["ROUGHCOUNT_DATA"]).resolve())
    for run in chosen:
        if run.name in done and not arguments.again:
            continue
        if run.name in done:
            (WORK / f"{run.name}.json").unlink(missing_ok=True)
        record(row_of(run, *trained(run)))


if __name__ == "__main__":
    main()
