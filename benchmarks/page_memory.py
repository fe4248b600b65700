"""The server's memory, in MB, when 32 photos of 12 megapixels are sent at once. Needs Linux.

python benchmarks/page_memory.py [MODEL]
"""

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


def memory(process: subprocess.Popen) -> str:
    status = Path(f"/proc/{process.pid}/status").read_text()
    peak, now = (int(re.search(rf"{x}:\s*(\d+)", status)[1]) // 1024 for x in ("VmHWM", "VmRSS"))
    return f"peak {peak}, now {now}"


def main() -> None:
    draw_scene(40).image.resize((4000, 3000)).save(photo := io.BytesIO(), "JPEG", quality=92)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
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
                for at_once in (1, 32):
                    with ThreadPoolExecutor(at_once) as pool:
                        sent = [photo.getvalue()] * at_once
                        list(pool.map(lambda body: direct.open(address, body).read(), sent))
                    print(f"{at_once} at once: {memory(server)} ({hardware()})")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
