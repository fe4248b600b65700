"""`watch` on 720p cameras, and `summary` on a month of four. Linux only.

python benchmarks/watching.py cameras 4 --seconds 120
python benchmarks/watching.py month

Each prints its figures and adds them to watching.csv.
"""

import argparse
import csv
import http.server
import io
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
import numpy as np

from roughcount.analysis.tallies import QUARTER
from roughcount.inputs.drawn_scene import draw_scene
from roughcount.outputs.rows import Csv
from roughcount.pipeline.store import Store
from roughcount.pipeline.summary import roll_up

RESULTS = Path(__file__).with_name("watching.csv")
COMMAND = [sys.executable, "-m", "roughcount"]
RATE = 25


def recording() -> list[bytes]:
    """Two seconds of a slow pan over a drawn crowd, as H.264 at 2 Mbit/s in MPEG-TS."""
    scene = np.array(draw_scene(120, 0).image.resize((1400, 720)))
    with av.open(data := io.BytesIO(), "w", "mpegts") as container:
        stream = container.add_stream("libx264", RATE, options={"preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate, codec.max_b_frames = 1280, 720, 2_000_000, 0
        for step in range(2 * RATE):
            pixels = np.ascontiguousarray(scene[:, step : step + 1280])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())
    content = data.getvalue()
    size = math.ceil(len(content) / 20)
    return [content[start : start + size] for start in range(0, len(content), size)]


def cameras(number: int, seconds: int) -> dict[str, float]:
    tenths = recording()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            began = time.monotonic()
            with suppress(OSError):
                for sent in range(10**9):
                    self.wfile.write(tenths[sent % len(tenths)])
                    time.sleep(max(0, began + (sent + 1) / 10 - time.monotonic()))

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        address = f"http://127.0.0.1:{server.server_address[1]}"
        lines = [f"cameras.c{each}.source = '{address}/{each}'" for each in range(number)]
        (site := Path(folder, "site.toml")).write_text("\n".join(["store = 'a.db'", *lines]))
        process = subprocess.Popen([*COMMAND, "watch", site])
        time.sleep(15)
        samples, began = [], time.time()
        for _ in range(seconds + 1):
            fields = Path(f"/proc/{process.pid}/stat").read_text().split()
            cpu = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
            samples.append((time.time(), cpu, int(fields[23]) * os.sysconf("SC_PAGE_SIZE") / 1e6))
            time.sleep(1)
        process.terminate()
        process.wait()
        times, cpu, memory = zip(*samples, strict=True)
        with Store(Path(folder, "a.db"), read_only=True) as store:
            records = [each for name in store.states() for each in store.records(name)]
        clocks = [datetime.fromisoformat(each["clock"]) for each in records if each["count"]]
        counts = sum(began <= clock.timestamp() < times[-1] for clock in clocks)
    third = len(memory) // 3
    return {
        "counts a second, each camera": counts / number / (times[-1] - began),
        "cores used": (cpu[-1] - cpu[0]) / (times[-1] - began),
        "CPU seconds a count": (cpu[-1] - cpu[0]) / counts,
        "MB, first third": statistics.median(memory[:third]),
        "MB, last third": statistics.median(memory[-third:]),
        "load average": os.getloadavg()[0],
    }


def month() -> dict[str, float]:
    """A row a minute. A store is read from its quarters of an hour, whatever its rate."""
    start = datetime(2026, 10, 1, tzinfo=UTC)
    rows = Csv(["path", "clock", "count", "low", "high", "gate.count", "error"])
    with tempfile.TemporaryDirectory() as folder:
        lines = [rows.header()]
        with Store(Path(folder, "a.db")) as store, store.transaction():
            for camera in "abcd":
                store.set_state(camera, state := {"every": 60, "limits": {"gate": 30}})
                for minute in range(31 * 24 * 60):
                    clock, count = start + timedelta(minutes=minute), float(minute % 1440 // 15)
                    record = {"path": f"{camera}/a.jpg", "clock": clock.isoformat(), "count": count}
                    record["zones"] = {"gate": {"count": count / 2}}
                    store.add(camera, record, clock.timestamp())
                    lines.append(rows.row(record))
                roll_up(store, camera, state, QUARTER * int(clock.timestamp() // QUARTER))
                store.set_state(camera, state)
        Path(folder, "a.csv").write_text("".join(lines))
        return {
            "CPU seconds, store": cpu_seconds("summary", f"{folder}/a.db"),
            "CPU seconds, CSV": cpu_seconds("summary", f"{folder}/a.csv"),
            "CPU seconds, store with report": cpu_seconds(
                "summary", f"{folder}/a.db", "--report", f"{folder}/a.html"
            ),
        }


def cpu_seconds(*arguments: str) -> float:
    before = os.times()
    subprocess.run([*COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["cameras", "month"])
    parser.add_argument("number", type=int, nargs="?", default=4)
    parser.add_argument("--seconds", type=int, default=120)
    asked = parser.parse_args()
    figures = month() if asked.what == "month" else cameras(asked.number, asked.seconds)
    run = " ".join(sys.argv[1:])
    print(json.dumps(figures, indent=1))
    kept = list(csv.reader(RESULTS.read_text().splitlines()))[1:] if RESULTS.exists() else []
    rows = [row for row in kept if row[0] != run]
    rows += [[run, name, f"{value:.3g}"] for name, value in figures.items()]
    with RESULTS.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["run", "figure", "value"], *rows])


if __name__ == "__main__":
    main()
