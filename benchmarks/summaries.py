"""`summary` on a month of four cameras with a row a minute, and the size of a store.

python benchmarks/summaries.py [FOLDER]

Prints its figures and writes summaries.csv. With a FOLDER, the store and reports stay there.
"""

import csv
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from roughcount.analysis.alarms import Alarms
from roughcount.core.findings import Record
from roughcount.outputs.rows import Csv
from roughcount.pipeline.history import watched_cameras
from roughcount.pipeline.store import Store

START = datetime(2026, 10, 1, tzinfo=UTC)
LIMITS = {"gate": 45}
CAMERAS = "abcd"
MINUTES = 31 * 24 * 60


def month(camera: str) -> Iterator[Record]:
    """Two rush hours a day, quiet weekends, and a day without rows."""
    alarms = Alarms(LIMITS, hold=5)
    for minute in range(MINUTES):
        clock, hour = START + timedelta(minutes=minute), minute % 1440 / 60
        if clock.day == 14:
            continue
        rush = sum(math.exp(-(((hour - peak) / 1.5) ** 2)) for peak in (8, 17))
        count = round(rush * (30 if clock.weekday() > 4 else 80 + 7 * (clock.day % 3)), 3)
        whole, gate = (
            {"count": each, "low": round(0.8 * each, 3), "high": round(1.2 * each + 1, 3)}
            for each in (count, count / 2)
        )
        record = {"path": camera, "time": 60 * minute, "clock": clock.isoformat(), **whole}
        record |= {"zones": {"gate": gate}, "model": "bundled"}
        events = [each.to_dict() for each in alarms.update(60 * minute, record)]
        yield record | ({"events": events} if events else {})


def fill(folder: Path) -> None:
    figures = ["count", "low", "high"]
    rows = Csv(["path", "time", "clock", *figures, *(f"gate.{x}" for x in figures), "events"])
    with Store(folder / "a.db") as store, (folder / "a.csv").open("w") as file:
        file.write(rows.header())
        with store.transaction():
            for camera in CAMERAS:
                store.set_state(camera, {"every": 60, "limits": LIMITS})
                for record in month(camera):
                    store.add(camera, record, datetime.fromisoformat(record["clock"]).timestamp())
                    file.write(rows.row(record))
            for history in watched_cameras(store).values():
                while history.roll_up():
                    pass


def cpu_seconds(*arguments: object) -> float:
    before = os.times()
    command = [sys.executable, "-m", "roughcount", "summary", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])


def megabytes(path: Path, keep_days: float = math.inf) -> float:
    with Store(path) as store:
        with store.transaction():
            before = (START + timedelta(minutes=MINUTES)).timestamp() - 86_400 * keep_days
            for history in watched_cameras(store).values():
                while keep_days < math.inf and history.thin(before):
                    pass
        store.compact()
    return path.stat().st_size / 1e6 / len(CAMERAS)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        fill(folder)
        store, day = folder / "a.db", ["--from=2026-10-20T06:00", "--to=2026-10-20T18:00"]
        figures = {
            "CPU seconds, store": cpu_seconds(store),
            "CPU seconds, store with report": cpu_seconds(store, "--report", folder / "a.html"),
            "CPU seconds, 12 hours of it by the minute with report": cpu_seconds(
                store, *day, "--by=minute", "--report", folder / "b.html"
            ),
            "CPU seconds, CSV": cpu_seconds(folder / "a.csv"),
            "MB a camera": megabytes(store),
            "MB a camera, sums only": megabytes(store, keep_days=0),
        }
    rows = [(name, f"{value:.3g}") for name, value in figures.items()]
    csv.writer(sys.stdout).writerows(rows)
    with Path(__file__).with_name("summaries.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("figure", "value"), *rows])


if __name__ == "__main__":
    main()
