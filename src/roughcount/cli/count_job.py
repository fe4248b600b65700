"""All that decides the records of a `count` run, in a form that can go to another machine."""

import hashlib
import json
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roughcount.analysis.records import Record
from roughcount.counting.card import Card
from roughcount.inputs.discovery import Item
from roughcount.outputs.heatmap_folder import HeatmapFolder
from roughcount.pipeline.batch import Batch
from roughcount.pipeline.counter import Counter
from roughcount.progress import Progress

if TYPE_CHECKING:
    from roughcount.inputs.zones import Zones

Records = Generator[tuple[Item, Record], None, None]


@dataclass(frozen=True)
class CountJob:
    zones: "Zones | None"
    heatmaps: Path | None
    video: dict[str, Any]
    """The options of `Batch` that concern video."""

    def batch(self, counter: Counter, progress: Progress | None = None) -> Batch:
        zoning = None
        if self.zones:
            # Shapely takes time to load, which a count without zones need not wait for.
            from roughcount.analysis.zoning import Zoning

            zoning = Zoning(self.zones)
        return Batch(counter, zoning, progress=progress or Progress(), **self.video)

    def records(self, batch: Batch, items: Sequence[Item]) -> Records:
        """Closing the generator completes an overlay video that is under way."""
        with ExitStack() as stack:
            folder = None
            if self.heatmaps:
                folder = HeatmapFolder(self.heatmaps, self.zones, batch.every)
                stack.callback(folder.close)
            for item, record, frame in stack.enter_context(closing(batch.run(items))):
                yield item, folder.add(item, record, frame) if folder else record

    def signature(self, card: Card) -> str:
        """Equal for two runs only if they would give a file the same records."""
        settled = [version("roughcount"), card.model_dump_json(), repr(self)]
        return hashlib.sha256(json.dumps(settled).encode()).hexdigest()
