"""What was counted from uploads, kept for a while so that zones need no second count."""

import shutil
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from roughcount.core.estimate import Estimate
from roughcount.inputs.discovery import discover
from roughcount.outputs.heatmaps import LONGEST_SIDE, preview
from roughcount.pipeline.counter import Counter
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import AnyZones, Settings

MOST_ROWS = 10_000
_MOST_KEPT_CELLS = 50_000_000
_FRAME_SIDE = 960


@dataclass
class Upload:
    id: str
    name: str
    folder: Path
    counter: Counter
    every: float
    estimates: list[Estimate] = field(default_factory=list)

    @property
    def file(self) -> Path:
        """The user's name never reaches the disk. Only its suffix, which says what the file is."""
        suffix = Path(self.name).suffix
        return self.folder / f"upload{suffix if suffix[1:].isalnum() and len(suffix) < 9 else ''}"

    @property
    def cells(self) -> int:
        return sum(each.map.cells.size for each in self.estimates)

    def picture(self, row: int) -> Path:
        return self.folder / f"{row}.jpg"

    def count(self) -> Iterator[Estimate]:
        """Count the file, keep a small picture of each row, and delete the file."""
        try:
            for _, estimate in self._pipeline().run(list(discover([self.file]))):
                error = estimate.error and estimate.error.replace(str(self.file), self.name)
                if len(self.estimates) == MOST_ROWS:
                    error = f"{self.name}: stopped after {MOST_ROWS:,} counts"
                if error:
                    estimate = Estimate.without_count(error=error)
                elif estimate.picture:
                    side = LONGEST_SIDE if estimate.time is None else _FRAME_SIDE
                    image = preview(estimate.picture(), side)
                    image.save(self.picture(len(self.estimates)), quality=85)
                self.estimates.append(replace(estimate, path=self.name, picture=None))
                yield self.estimates[-1]
                if error:
                    return
        finally:
            self.file.unlink(missing_ok=True)

    def with_zones(self, zones: AnyZones) -> list[Estimate]:
        return list(self._pipeline(zones).rezoned(list(self.estimates)))

    def _pipeline(self, zones: AnyZones = None) -> Pipeline:
        return Pipeline(self.counter.model, Settings(zones, self.every))


class Uploads:
    """The oldest uploads are forgotten once all of them take too much memory."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._uploads: dict[str, Upload] = {}
        self._lock = threading.Lock()

    def add(self, name: str, counter: Counter, every: float) -> Upload:
        key = uuid.uuid4().hex
        upload = Upload(key, name, self._scratch / key, counter, every)
        upload.folder.mkdir()
        with self._lock:
            while sum(each.cells for each in list(self._uploads.values())) > _MOST_KEPT_CELLS:
                self.remove(next(iter(self._uploads)))
            self._uploads[key] = upload
        return upload

    def get(self, key: str) -> Upload | None:
        return self._uploads.get(key)

    def remove(self, key: str) -> None:
        if upload := self._uploads.pop(key, None):
            shutil.rmtree(upload.folder, ignore_errors=True)
