"""`count --cluster`: the inputs are shared out over Ray Data, and come back in order."""

import json
import logging
import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from roughcount.counting.folder import CARD, WEIGHTS
from roughcount.counting.model import Model
from roughcount.errors import RoughcountError
from roughcount.inputs.discovery import Item, Kind
from roughcount.pipeline.batch.recorder import Recorder, Records
from roughcount.pipeline.pipeline import Pipeline
from roughcount.progress import Progress

# Ray reports usage to its makers unless this is set.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

try:
    import ray
    import ray.data
except ImportError as error:
    raise RoughcountError(
        "--cluster needs the extra roughcount[cluster], which brings Ray. "
        'In the project\'s folder, run: pip install ".[cluster]"'
    ) from error

_PHOTOS_IN_A_TASK = 16
_CONNECT_SECONDS = 5


class _Worker:
    """Counts on one core or one GPU. A task is a list of inputs, as JSON."""

    def __init__(self, recorder: Recorder, model: Any, device: str, directory: str) -> None:
        # Then paths, and the messages that quote them, are as the user typed them.
        with suppress(OSError):
            os.chdir(directory)
        self._recorder, self._model, self._device = recorder, model, device
        self._pipeline: Pipeline | None = None

    def __call__(self, task: dict[str, Any]) -> dict[str, str]:
        # An error in the constructor would only make Ray start the worker again.
        self._pipeline = self._pipeline or self._load()
        items = [Item(path, Kind(kind), error) for path, kind, error in json.loads(task["items"])]
        counted = self._recorder.records(self._pipeline, items)
        rows = [
            [record for _, record in records]
            for _, records in groupby(counted, lambda pair: id(pair[0]))
        ]
        return {"records": json.dumps(rows)}

    def _load(self) -> Pipeline:
        name, files = ray.get(self._model)
        with tempfile.TemporaryDirectory() as scratch:
            for file, content in files.items():
                Path(scratch, file).write_bytes(content)
            model = replace(Model.open(scratch, self._device, threads=1), name=name)
        return Pipeline(model, self._recorder.settings)


@contextmanager
def connected(address: str, device: str) -> Iterator[None]:
    """Join a cluster that is running. None is ever started, since it would open ports."""
    try:
        if address != "auto":
            # Ray would try a dead address for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise RoughcountError(
            f"No Ray cluster answers at {address} ({error}). Start one with `ray start --head`, "
            'and give its HOST:PORT, or "auto" on one of its machines.'
        ) from error
    try:
        if not _workers(device):
            raise RoughcountError(f"The cluster at {address} has no {_resource(device)}.")
        yield
    finally:
        ray.shutdown()


def records(
    recorder: Recorder, pipeline: Pipeline, device: str, progress: Progress, items: Sequence[Item]
) -> Records:
    """What `recorder.records` would give on this machine. Call it while `connected`."""
    tasks = list(_tasks(items))
    if not tasks:
        return
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    names = {CARD, *pipeline.model.card.checksums} - {WEIGHTS}
    files = {name: (pipeline.model.folder.path / name).read_bytes() for name in names}
    model = ray.put((pipeline.model.name, files))
    rows = [{"items": json.dumps([astuple(item) for item in task])} for task in tasks]
    results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
        _Worker,
        fn_constructor_args=(recorder, model, device, str(Path.cwd())),
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=min(_workers(device), len(tasks))),
        num_cpus=int(device == "cpu"),
        num_gpus=int(device == "cuda"),
    )
    try:
        for done, (task, result) in enumerate(zip(tasks, results.iter_rows(), strict=True), 1):
            progress.update("Counting", done / len(tasks))
            for item, counted in zip(task, json.loads(result["records"]), strict=True):
                yield from ((item, record) for record in counted)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise RoughcountError(f"The cluster could not finish: {cause}") from error


def _tasks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Some photos, or one video."""
    for is_video, neighbours in groupby(items, lambda item: item.kind is Kind.VIDEO):
        alike, size = list(neighbours), 1 if is_video else _PHOTOS_IN_A_TASK
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def _resource(device: str) -> str:
    return "GPU" if device == "cuda" else "CPU"


def _workers(device: str) -> int:
    return int(ray.cluster_resources().get(_resource(device), 0))
