"""Times roughcount from JPEG file to result beside other networks, and writes speed.csv.

    python benchmarks/speed.py FOLDER [MODEL...]

FOLDER holds at least 100 JPEG photos of 1024 x 768. Each MODEL is a further model folder to time.
Every contender is a process of its own. The other networks count three photos, and `bundled`, whose
work depends on the photo, twenty. The rest of their 100 are taken at the same pace. With
ROUGHCOUNT_DATA and ROUGHCOUNT_FIELD, `bundled` also counts rooms, groups and a bus station.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import rivals
from measuring import COMMAND, hardware, peak_megabytes

HERE = Path(__file__).resolve().parent
PHOTOS, SOME_PHOTOS, FEW_PHOTOS = 100, 20, 3
OTHER_SETS = {
    "classrooms": ("ROUGHCOUNT_FIELD", "test-for-image/JPEGImages/PartA_*.jpg"),
    "groups": ("ROUGHCOUNT_FIELD", "test-for-image/JPEGImages/PartB_*.jpg"),
    "a bus station": ("ROUGHCOUNT_DATA", "bus_station/**/*.jpg"),
}


def contenders(photos: list[Path], models: list[str], scratch: str) -> Iterator[tuple]:
    """A name, an engine, and a command that prints a line for each photo."""
    for index, name in enumerate(rivals.NAMES):
        command, graph = [sys.executable, HERE / "rivals.py", name], f"{scratch}/{index}.onnx"
        yield name, "PyTorch", [*command, "torch", *photos[:FEW_PHOTOS]]
        subprocess.run([*command, graph], check=True, capture_output=True)
        yield name, "ONNX Runtime", [*command, graph, *photos[:FEW_PHOTOS]]
    for model in ("bundled", "fast", *models):
        chosen = photos if model == "fast" else photos[:SOME_PHOTOS]
        command = [*COMMAND, "count", "--format=jsonl", "--model", model, *chosen]
        yield Path(model).name, "roughcount", command
    for name, (variable, pattern) in OTHER_SETS.items():
        if found := sorted(Path(os.environ.get(variable, scratch)).glob(pattern)):
            chosen = found[:: len(found) // SOME_PHOTOS][:SOME_PHOTOS]
            yield f"bundled, {name}", "roughcount", [*COMMAND, "count", "--format=jsonl", *chosen]


def measure(command: list) -> tuple[float, float, float]:
    """Seconds to the first answer and for 100 photos, and peak megabytes."""
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    times = [time.monotonic() - started for _ in process.stdout]
    # The first two photos are counted side by side, and the pace begins after both.
    steady = times[1:] if len(times) > FEW_PHOTOS else times
    pace = (steady[-1] - steady[0]) / (len(steady) - 1)
    return times[0], times[-1] + (PHOTOS - len(times)) * pace, peak_megabytes(process)


def main(folder: str, *models: str) -> None:
    photos = sorted(Path(folder).glob("*.jpg"))[:PHOTOS]
    if len(photos) < PHOTOS:
        sys.exit(f"{folder} needs {PHOTOS} JPEG photos.")
    rows, times = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name, engine, command in contenders(photos, list(models), scratch):
            first, seconds, megabytes = measure(command)
            times.append(seconds)
            rows.append(
                {
                    "network": name,
                    "engine": engine,
                    "photos_per_second": f"{PHOTOS / seconds:.2f}",
                    "times_csrnet_in_pytorch": f"{times[0] / seconds:.1f}",
                    "times_csrnet_in_onnx": f"{times[1] / seconds:.1f}" if times[1:] else "",
                    "first_answer_seconds": f"{first:.2f}",
                    "peak_mb": f"{megabytes:.0f}",
                    "hardware": hardware(),
                }
            )
            print(*rows[-1].values(), sep="\t", flush=True)
    with (HERE / "speed.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
