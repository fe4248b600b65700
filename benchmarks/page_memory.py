"""The server's memory, in MB, when 12 photos of 12 megapixels are sent at once. Needs Linux.

python benchmarks/page_memory.py [MODEL]
"""

import csv
import io
import re
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import COMMAND, hardware

from roughcount.inputs.drawn_scene import draw_scene


def memory(process: subprocess.Popen) -> list[int]:
    """At its peak, and now."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return [int(re.search(rf"{x}:\s*(\d+)", status)[1]) // 1024 for x in ("VmHWM", "VmRSS")]


def main() -> None:
    draw_scene(40).image.resize((4000, 3000)).save(photo := io.BytesIO(), "JPEG", quality=92)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    rows = [["photos_at_once", "peak_mb", "then_mb", "hardware"]]
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *COMMAND,
            "serve",
            folder,
            "--port",
            "0",
            "--model",
            *(sys.argv[1:] or ["bundled"]),
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            address = (
                re.search(r"http://\S+", server.stderr.readline())[0] + "api/counts?name=a.jpg"
            )
            try:
                for at_once in (1, 12):
                    with ThreadPoolExecutor(at_once) as pool:
                        sent = [photo.getvalue()] * at_once
                        list(pool.map(lambda body: direct.open(address, body).read(), sent))
                    rows.append([at_once, *memory(server), hardware()])
            finally:
                server.terminate()
    with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    main()
