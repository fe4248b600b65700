"""The folder that `--heatmaps` names: a picture for each photo, and a video for each video."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from roughcount.core.estimate import Estimate
from roughcount.files import atomic_file
from roughcount.inputs.discovery import Item, Kind
from roughcount.outputs.heatmaps import heatmap_name

if TYPE_CHECKING:
    from roughcount.outputs.overlay_video import OverlayVideo


class HeatmapFolder:
    def __init__(self, folder: Path, every: float, duration: float, blur: bool) -> None:
        self._folder, self._every, self._duration, self._blur = folder, every, duration, blur
        self._videos: dict[str | None, OverlayVideo] = {}
        self._closing = ExitStack()
        self._item: Item | None = None

    def add(self, item: Item, estimate: Estimate) -> Path | None:
        """Draw the estimate, and say in which file."""
        # A file is over when the next input begins. Streams run side by side.
        if self._item and item is not self._item and self._item.kind is not Kind.STREAM:
            self.close()
        self._item = item
        if estimate.picture is None:
            return None
        if estimate.time is None:
            target = self._folder / heatmap_name(item.path, ".jpg")
            with atomic_file(target) as scratch:
                estimate.plot(self._blur).save(scratch, quality=90)
            return target
        if estimate.path not in self._videos:
            self._videos[estimate.path] = self._start_video(item, estimate)
        self._videos[estimate.path].add(estimate)
        return self._videos[estimate.path].target

    def close(self) -> None:
        """Complete the videos that are under way."""
        self._videos.clear()
        self._closing.close()

    def _start_video(self, item: Item, first: Estimate) -> "OverlayVideo":
        from roughcount.outputs.overlay_video import OverlayVideo

        source = Path(item.path) if item.kind is Kind.VIDEO else None
        name = heatmap_name(str(first.path), ".mp4")
        if first.live:
            # The rows of a restarted stream are appended, so the earlier video must stay too.
            started = f"{first.clock:%Y%m%d-%H%M%S}-{len(self._videos) + 1}"
            name = name.replace("stream", f"stream-{started}", 1)
        video = OverlayVideo(
            self._folder / name, source, first.map.size, self._every, self._duration, self._blur
        )
        self._closing.callback(video.close)
        return video
