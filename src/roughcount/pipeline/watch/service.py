"""`watch`: cameras that run unattended, into a store and on to whoever asked for their events."""

import math
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from roughcount.core.text import printable
from roughcount.files import sole_writer
from roughcount.outputs.alerts.mqtt import Publisher
from roughcount.pipeline.threads import side_by_side
from roughcount.pipeline.watch.camera_log import CameraLog, retire
from roughcount.pipeline.watch.cameras import Site
from roughcount.pipeline.watch.delivery import Courier
from roughcount.pipeline.watch.keeper import Keeper, recall
from roughcount.pipeline.watch.outbox import Outbox
from roughcount.progress import Progress


def watch(site: Site, progress: Progress, duration: float = math.inf) -> None:
    """Until `duration` seconds have passed, or Ctrl-C."""
    cameras = [replace(x, settings=replace(x.settings, duration=duration)) for x in site.cameras]
    names = [camera.name for camera in cameras]
    channels = [name for name, x in (("webhook", site.webhook), ("mqtt", site.broker)) if x]
    with ExitStack() as stack:
        with suppress(OSError):  # A disk that takes no lock takes no rows, and the keeper says so.
            stack.enter_context(sole_writer(site.store))
        past = recall(site.store, channels)
        former = [n for n, state in past.states.items() if n not in names and "every" in state]
        keeper = Keeper(site.store, site.keep_days, progress)
        outbox = Outbox(channels, past, keeper)
        logs = [
            CameraLog(x, past.states.get(x.name, {}), keeper, outbox, progress) for x in cameras
        ]
        if site.port:
            from roughcount.pipeline.watch.monitoring import Monitor, serving

            stack.enter_context(serving(Monitor(logs, keeper, outbox), site.host, site.port))
            progress.note(f"/health and /metrics are on {site.host}, port {site.port}.")
        stack.enter_context(keeper)
        publisher = None
        if site.broker:
            watched = {camera.name: camera.settings for camera in cameras}
            publisher = stack.enter_context(Publisher(site.broker, progress, watched, former))
            stack.enter_context(Courier("mqtt", publisher.send, outbox, progress))
        if site.webhook:
            stack.enter_context(Courier("webhook", site.webhook.send, outbox, progress))
        for name in former:
            retire(name, past.states[name], keeper, outbox)
        progress.note(f"Watching {printable(', '.join(names))}.")
        for camera in cameras:
            for note in camera.settings.zones.notes if camera.settings.zones else ():
                progress.warn(printable(f"{camera.name}: {note}"))
        stop = threading.Event()
        rows = side_by_side([log.rows(stop) for log in logs], stop)
        for record, state in stack.enter_context(closing(rows)):
            if publisher:
                publisher.show(record, state)
