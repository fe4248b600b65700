"""`/health` and Prometheus's `/metrics`. What is not being measured is left out, and is never 0."""

import json
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from http.server import ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from roughcount.core.findings import parts
from roughcount.core.limits import WHOLE_PICTURE
from roughcount.errors import RoughcountError
from roughcount.pipeline.watch.camera_log import CameraLog
from roughcount.pipeline.watch.keeper import Keeper
from roughcount.pipeline.watch.outbox import Outbox
from roughcount.pipeline.watch.status import Status

_HELP = {
    "count": "People in the zone",
    "count_low": "The lower end of the count's 90% range",
    "count_high": "The upper end of the count's 90% range",
    "per_m2": "People per square metre in the zone",
    "peak_per_m2": "People per square metre at the densest spot",
    "limit": "A level of a limit",
    "alarm_level": "How many of the limit's levels are passed",
    "crossings_total": "People across the line since midnight",
    "line_watched": "Whether the line is being watched",
    "camera_up": "Whether the camera is being counted",
    "last_row_timestamp_seconds": "When the camera's last row was taken",
    "rows_total": "Rows since the start",
    "events_waiting": "Events that the receiver has not taken yet",
    "store_up": "Whether the store can be written",
    "rows_lost_total": "Rows that could not be kept",
}
_OF_ZONES = {"count": "count", "count_low": "low", "count_high": "high", "per_m2": "per_m2"}

_Sample = tuple[str, dict[str, str], float]


class Monitor(Collector):
    def __init__(self, logs: Sequence[CameraLog], keeper: Keeper, outbox: Outbox) -> None:
        self._logs, self._keeper, self._outbox = logs, keeper, outbox

    def health(self) -> dict[str, Any]:
        """Its status is "ok", "degraded", or "down" when no camera is being counted."""
        cameras = [log.status() for log in self._logs]
        sound = all(each.counting for each in cameras) and not self._keeper.fault
        return {
            "status": "ok" if sound else "degraded" if any(x.counting for x in cameras) else "down",
            "cameras": {
                each.name: {
                    "state": each.state,
                    "reason": each.reason,
                    "clock": each.record and each.record["clock"],
                }
                for each in cameras
            },
            "store": self._keeper.fault or "ok",
            "events_waiting": self._waiting(),
        }

    def collect(self) -> Iterator[Metric]:
        metrics = {
            name: Metric(
                f"roughcount_{name.removesuffix('_total')}",
                words,
                "counter" if name.endswith("_total") else "gauge",
            )
            for name, words in _HELP.items()
        }
        for name, labels, value in self._samples():
            metrics[name].add_sample(f"roughcount_{name}", labels, float(value))
        return iter(metrics.values())

    def _waiting(self) -> dict[str, int]:
        return {channel: len(self._outbox.waiting(channel)) for channel in self._outbox.channels}

    def _samples(self) -> Iterator[_Sample]:
        for log in self._logs:
            status = log.status()
            for name, labels, value in [("rows_total", {}, log.row_count), *_of_camera(status)]:
                yield name, {"camera": status.name, **labels}, value
        for channel, events in self._waiting().items():
            yield "events_waiting", {"receiver": channel}, events
        yield "store_up", {}, not self._keeper.fault
        yield "rows_lost_total", {}, self._keeper.lost_rows


def _of_camera(status: Status) -> Iterator[_Sample]:
    yield "camera_up", {}, status.counting
    for zone, limit in status.limits.items():
        yield "alarm_level", {"zone": zone}, status.levels[zone]
        for level, threshold in enumerate(limit.levels, 1):
            unit = "per_m2" if limit.per_m2 else "count"
            yield "limit", {"zone": zone, "level": str(level), "unit": unit}, threshold
    if not (record := status.record):
        return
    yield "last_row_timestamp_seconds", {}, datetime.fromisoformat(record["clock"]).timestamp()
    for line, totals in record.get("lines", {}).items():
        yield "line_watched", {"line": line}, status.counting and "gap" not in totals
        for way in ("in", "out"):
            if totals[way] is not None:
                yield "crossings_total", {"line": line, "direction": way}, totals[way]
    if not status.counting:
        return
    if "peak_per_m2" in record:
        yield "peak_per_m2", {}, record["peak_per_m2"]
    for name, part in parts(record).items():
        zone = f"{name} (zone)" if name == WHOLE_PICTURE else name or WHOLE_PICTURE
        yield from ((x, {"zone": zone}, part[key]) for x, key in _OF_ZONES.items() if key in part)


@contextmanager
def serving(monitor: Monitor, host: str, port: int) -> Iterator[None]:
    metrics = CollectorRegistry()
    metrics.register(monitor)
    ProcessCollector(registry=metrics)

    class Handler(MetricsHandler):
        registry, timeout = metrics, 10

        def do_GET(self) -> None:
            path = urlsplit(self.path).path
            if path == "/metrics":
                super().do_GET()
            elif path == "/health":
                health = monitor.health()
                self.send_response(503 if health["status"] == "down" else 200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(health).encode())
            else:
                self.send_error(404, "There are /health and /metrics")

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            """A client that hangs up is no news."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        reason = str(error.strerror).lower()
        raise RoughcountError(f"Port {port} on {host} cannot be used: {reason}.") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
