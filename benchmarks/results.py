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
import statistics
import sys
from itertools import groupby
from pathlib import Path

import together
from measuring import COMMAND, hardware, run_measured
from runs import LABELS_SEEN, ROOT, RUNS, WORK, Run, table

import roughcount
from roughcount.counting.folder import ModelFolder
from roughcount.files import atomic_file

RESULTS = ROOT / "benchmarks/results.csv"


def family(run: Run) -> str:
    return run.follows or run.name


def trained(run: Run) -> tuple[Path, dict[str, str]]:
    """The run's model, and what training it took."""
    model, cost = WORK / run.name, WORK / f"{run.name}.json"
    if not cost.exists():
        shares = any(each.follows == family(run) for each in RUNS)
        encoded = WORK / f"{family(run)}.encoded"
        os.environ["ROUGHCOUNT_CACHE"] = str(encoded) if shares else ""
        # With the encoding already done, the time would say nothing.
        timed = not encoded.exists()
        arguments = [table(run.data, run.labels, "train"), "--output", model, "--overwrite"]
        seconds, megabytes = run_measured([*COMMAND, "train", *arguments, *run.options.split()])
        # The card's clock also holds the time before an interruption.
        minutes = max(seconds / 60, ModelFolder.open(model).card.history[-1].minutes)
        taken = {"minutes": f"{minutes:.1f}", "peak_mb": f"{megabytes:.0f}", "hardware": hardware()}
        cost.write_text(json.dumps(taken if timed else {}))
    return model, json.loads(cost.read_text())


def rows_of(run: Run, counter: roughcount.Counter, cost: dict[str, str]) -> list[dict[str, str]]:
    rows = []
    for data in (run.data, *run.also_tested_on):
        result = roughcount.evaluate(table(data, run.labels, "test"), counter)
        if result.failures:
            sys.exit("\n".join(result.failures.values()))
        scores = vars(result.scores) | {
            "mean_count": statistics.mean(each.label for each in result.predictions),
            "half_width": statistics.median(
                (each.high - each.low) / 2 / max(each.count, 1) for each in result.predictions
            ),
        }
        rows.append(
            {
                "run": run.name,
                "labels_seen": LABELS_SEEN[run.labels],
                "train_options": run.options,
                **{name: cost.get(name, "") for name in ("minutes", "peak_mb", "hardware")},
                "steps": str(counter.card.history[-1].steps),
                "tested_on": data,
                "photos": str(scores.pop("photos")),
                **{name: f"{value:.2f}" for name, value in scores.items()},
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
    done = {row["run"] for row in recorded()}
    for run in chosen:
        print(f"{run.name}: {'recorded' if run.name in done else 'not recorded'}", flush=True)
    owed = [run for run in chosen if arguments.again or run.name not in done]
    for _, members in groupby([] if arguments.list else owed, family):
        runs = list(members)
        for run in runs:
            if run.name in done:
                (WORK / f"{run.name}.json").unlink(missing_ok=True)
        models, costs = zip(*map(trained, runs), strict=True)
        for run, counter, cost in zip(runs, together.counters(models), costs, strict=True):
            record(run.name, rows_of(run, counter, cost))


if __name__ == "__main__":
    main()
