"""From inputs to their records and heat maps, in a form that can go to another machine."""

import hashlib
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import roughcount
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.counting.card import Card
from roughcount.errors import InputError
from roughcount.inputs.discovery import Item
from roughcount.outputs.heatmap_folder import HeatmapFolder
from roughcount.outputs.heatmaps import DENSITY_MARK, heatmap_name
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import Settings

Records = Generator[tuple[Item, Record], None, None]


@dataclass(frozen=True)
class Recorder:
    settings: Settings
    heatmaps: Path | None = None
    points: bool = False
    maps: Path | None = None

    def records(self, pipeline: Pipeline, items: Sequence[Item]) -> Records:
        """Closing the generator completes an overlay video that is under way."""
        with ExitStack() as stack:
            folder = None
            if self.heatmaps:
                run = self.settings
                folder = HeatmapFolder(self.heatmaps, run.every, run.duration, run.blur)
                stack.callback(folder.close)
            for item, estimate in stack.enter_context(closing(pipeline.run(items))):
                record = estimate.to_dict(self.points)
                try:
                    if folder and (heatmap := folder.add(item, estimate)):
                        record["heatmap"] = str(heatmap)
                    if self.maps and estimate.georeference:
                        record |= _write_maps(estimate, item, self.maps)
                except InputError as error:  # The file went away after it was counted.
                    record = {"path": record["path"], "error": str(error)}
                yield item, record

    def signature(self, model: str, card: Card) -> str:
        """Equal for two runs only if they would give a file the same records."""
        settled = repr((roughcount.__version__, model, card.model_dump_json(), self))
        return hashlib.sha256(settled.encode()).hexdigest()


def _write_maps(estimate: Estimate, item: Item, folder: Path) -> Record:
    from roughcount.outputs.maps import write_density, write_marks

    write_density(estimate, density := folder / heatmap_name(item.path, ".tif", DENSITY_MARK))
    write_marks(estimate, marks := folder / heatmap_name(item.path, ".geojson", ".marks"))
    return {"density": str(density), "marks": str(marks)}
