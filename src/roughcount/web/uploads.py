"""What was counted from uploads, kept for a while so that zones need no second count."""

import shutil
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from roughcount.analysis.records import Record
from roughcount.analysis.timeline import Timeline
from roughcount.analysis.zoning import Zoning
from roughcount.inputs.discovery import discover
from roughcount.outputs.heatmaps import preview
from roughcount.pipeline.batch import Batch
from roughcount.pipeline.counter import Counter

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
    records: list[Record] = field(default_factory=list)

    @property
    def file(self) -> Path:
        """The user's name never reaches the disk. Only its suffix, which says what the file is."""
        suffix = Path(self.name).suffix
        return self.folder / f"upload{suffix if suffix[1:].isalnum() and len(suffix) < 9 else ''}"

    @property
    def cells(self) -> int:
        return sum(each.estimate.map.cells.size for each in self.records if each.estimate)

    def picture(self, row: int) -> Path:
        return self.folder / f"{row}.jpg"

    def count(self) -> Iterator[Record]:
        """Count the file, keep a small picture of each row, and delete the file."""
        batch = Batch(self.counter, every=self.every)
        try:
            for _, record, frame in batch.run(list(discover([self.file]))):
                if len(self.records) == MOST_ROWS:
                    record = Record("", error=f"{self.name}: stopped after {MOST_ROWS:,} counts")
                if record.error is None:
                    image = preview(frame, _FRAME_SIDE) if frame else preview(self.file)
                    image.save(self.picture(len(self.records)), quality=85)
                error = record.error and record.error.replace(str(self.file), self.name)
                self.records.append(replace(record, path=self.name, error=error))
                yield self.records[-1]
                if error:
                    return
        finally:
            self.file.unlink(missing_ok=True)

    def with_zones(self, zoning: Zoning | None) -> Iterator[Record]:
        timeline = Timeline(self.every)
        for record in list(self.records):
            if zoning and record.estimate:
                estimate, zones = zoning.apply(record.estimate, self.name)
                record = replace(record, estimate=estimate, zones=zones)
            yield record if record.time is None else timeline.add(record)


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
