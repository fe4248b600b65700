"""The folder that `--heatmaps` names: a picture for each photo, and a video for each video."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from roughcount.analysis.records import Record
from roughcount.files import atomic_file
from roughcount.inputs.discovery import Item, Kind
from roughcount.outputs.heatmaps import annotation, heatmap_name, overlaid, preview

if TYPE_CHECKING:
    from roughcount.inputs.zones import Zones
    from roughcount.outputs.overlay_video import OverlayVideo


class HeatmapFolder:
    def __init__(self, folder: Path, zones: "Zones | None", every: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._zones, self._every = folder, zones, every
        self._video: OverlayVideo | None = None
        self._item: Item | None = None
        self._time = 0.0

    def add(self, item: Item, record: Record, frame: Image.Image | None) -> Record:
        """Draw the record, and return it with the name of the file."""
        if item is not self._item:
            self.close()
        self._item = item
        if record.error:
            return record
        target = self._folder / heatmap_name(item.path, ".jpg" if frame is None else ".mp4")
        if frame is None:
            image = preview(item.path)
            picture = overlaid(image, annotation(record.estimate, image.size, self._zones))
            with atomic_file(target) as scratch:
                picture.save(scratch, quality=90)
        else:
            from roughcount.outputs.overlay_video import OverlayVideo

            source = Path(item.path) if item.kind is Kind.VIDEO else None
            self._video = self._video or OverlayVideo(target, source, frame.size, self._zones)
            self._video.add(record, frame)
            self._time = record.time or 0.0
        return replace(record, heatmap=str(target))

    def close(self) -> None:
        video, self._video = self._video, None
        if video:
            video.close(self._time + self._every)
