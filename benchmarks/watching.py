"""What counting a fixed camera costs, and what reuse does to its counts. Linux only.

    python benchmarks/watching.py reuse VTEST.AVI
    python benchmarks/watching.py night VTEST.AVI
    python benchmarks/watching.py cameras VTEST.AVI --number 4

vtest.avi is in OpenCV's samples, and in Debian's opencv-doc. `reuse` counts it once a second, and
every third of those frames again: with nothing remembered, and as a photo. `night` darkens one
frame, adds a sensor's noise, and lets the light fade over an hour. `cameras` serves the video to
`watch` in real time, and needs an idle machine.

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
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import av
import numpy as np
from PIL import Image

import roughcount
from roughcount.counting.glance import reduced
from roughcount.counting.steady import SteadyCounter
from roughcount.inputs.video.decoding import Video
from roughcount.inputs.video.frames import sampled
from roughcount.pipeline.store import Store

RESULTS = Path(__file__).with_name("watching.csv")
COMMAND = [sys.executable, "-m", "roughcount"]
RATE = 10


def reuse(vtest: Path, seconds: int) -> dict[str, float]:
    model = roughcount.load().model
    counter, began = SteadyCounter(model), time.process_time()
    with Video(vtest) as video:
        images = [frame.image() for frame in sampled(video.frames(until=seconds), 1)]
    counts = np.array([counter.count(image).count for image in images])
    cpu = time.process_time() - began
    once = model.with_preprocessing(zooms=False)
    again = []
    for image in images[2::3]:
        view = once.read(image)
        glance = reduced(view.pixels, once.card.preprocessing.glance, once.graph.side)
        afresh = once.with_preprocessing(glance=None).count(replace(view, pixels=glance))
        again.append((afresh.count, model.count(view).count))
    figures = {
        "CPU seconds a count": cpu / len(images),
        "tiles encoded a count": counter.tiles.encoded / len(images),
    }
    for name, other in zip(("nothing remembered", "a photo"), np.transpose(again), strict=True):
        moved = 100 * (counts[2::3] / other - 1)
        figures[f"mean % from {name}"] = abs(moved).mean()
        figures[f"most % from {name}"] = abs(moved).max()
        figures[f"bias % from {name}"] = moved.mean()
    return figures


def night(vtest: Path) -> dict[str, float]:
    """A count each ten seconds. The people in the frame stand still, so that drift would show."""
    with Video(vtest) as video:
        scene = np.array(next(video.frames()).image(), np.float32)
    model, random, cpu, moved = roughcount.load().model, np.random.default_rng(0), 0.0, []
    counter, lights = SteadyCounter(model), np.linspace(0.35, 0.25, 360)

    def dark(light: float) -> Image.Image:
        noise = random.normal(0, 4, (*scene.shape[:2], 1))
        return Image.fromarray((scene * light + noise).clip(0, 255).astype(np.uint8))

    for step, light in enumerate(lights, 1):
        image, began = dark(light), time.process_time()
        count = counter.count(image).count
        cpu += time.process_time() - began
        if step % 60 == 0:
            moved.append((count, SteadyCounter(model).count(image).count))
    kept, afresh = np.transpose(moved)
    return {
        "CPU seconds a count": cpu / len(lights),
        "tiles encoded a count": counter.tiles.encoded / len(lights),
        "bias % from nothing remembered": 100 * (kept.mean() / afresh.mean() - 1),
        "mean % from nothing remembered": 100 * abs(kept / afresh - 1).mean(),
        "% that noise alone moves a count": 100 * abs(np.diff(afresh)).mean() / afresh.mean(),
    }


def recording(vtest: Path) -> list[bytes]:
    """Its first 30 seconds as H.264 at 2 Mbit/s in MPEG-TS, a frame at a time."""
    with av.open(data := io.BytesIO(), "w", "mpegts") as container, Video(vtest) as video:
        stream = container.add_stream("libx264", RATE, options={"preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate, codec.max_b_frames = 768, 576, 2_000_000, 0
        for frame in video.frames(until=30):
            container.mux(stream.encode(av.VideoFrame.from_image(frame.image())))
        container.mux(stream.encode())
    content = data.getvalue()
    size = math.ceil(len(content) / (30 * RATE))
    return [content[start : start + size] for start in range(0, len(content), size)]


def cameras(vtest: Path, number: int, seconds: int) -> dict[str, float]:
    tenths = recording(vtest)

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["reuse", "night", "cameras"])
    parser.add_argument("vtest", type=Path)
    parser.add_argument("--number", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=30)
    asked = parser.parse_args()
    run = asked.what
    if run == "cameras":
        run, figures = f"{asked.number} cameras", cameras(asked.vtest, asked.number, asked.seconds)
    else:
        figures = night(asked.vtest) if run == "night" else reuse(asked.vtest, asked.seconds)
    print(json.dumps(figures, indent=1))
    kept = list(csv.reader(RESULTS.read_text().splitlines()))[1:] if RESULTS.exists() else []
    rows = [row for row in kept if row[0] != run]
    rows += [[run, name, f"{value:.3g}"] for name, value in figures.items()]
    with RESULTS.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["run", "figure", "value"], *rows])


if __name__ == "__main__":
    main()
