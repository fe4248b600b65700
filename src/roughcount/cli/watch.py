"""`roughcount watch`."""

import math
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from roughcount.cli.console import terminal_progress
from roughcount.cli.options import Device, Processor, option


def watch(
    cameras: Annotated[
        Path, typer.Argument(metavar="CAMERAS.toml", help="The cameras file.", show_default=False)
    ],
    duration: Annotated[float, option("Stop after this long.", metavar="SECONDS")] = math.inf,
    device: Device = Processor.CPU,
) -> None:
    """Count several cameras unattended, into a store, and send their events on.

    The least that a cameras file holds:

        store = "counts.db"

        cameras.gate.source = "rtsp://admin:${GATE_PASSWORD}@192.0.2.10/stream"
    """
    from roughcount.pipeline.watch import service
    from roughcount.pipeline.watch.cameras import read_site

    site = read_site(cameras, device.value)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Being told to stop is how it is meant to end.
    with suppress(KeyboardInterrupt), terminal_progress(bar=False) as progress:
        service.watch(site, progress, duration)
