"""The frozen encoder's output for each photo, on disk so that memory does not grow with photos."""

import shutil
import time
from collections.abc import Sequence
from itertools import count, product, takewhile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from roughcount.counting.preprocessing import Preprocessing
from roughcount.errors import TrainingError
from roughcount.files import atomic_file
from roughcount.inputs.photos import open_photo
from roughcount.learning.job import Job
from roughcount.learning.memo import Encode, remembering
from roughcount.learning.methods.density.assembly import SAMPLED_PHOTOS, as_batch, stitch
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.methods.density.overview import OverviewNetwork
from roughcount.learning.split import Example

# The share of a time budget that encoding is planned to take, and the share at which it stops.
_PLANNED_SHARE = 0.7
_LAST_SHARE = 0.85
# Fewer photos at this share of the area teach more than all of them at less.
_WORTHWHILE_AREA = 0.4
_ENOUGH_PHOTOS = 50
_FEWEST_PHOTOS = 20
_PROBE_SIDE = 256


class FeatureCache:
    def __init__(self, job: Job, network: DensityNetwork, name: str) -> None:
        """`name` holds whatever shapes the encoder's output, besides its weights."""
        self._job = job
        self._network = network
        # An overview network's `joined` has weights besides the encoder's.
        fixed = network if isinstance(network, OverviewNetwork) else network.encoder
        self._joined = remembering(network.joined, name, fixed.state_dict().values())
        self._folder = job.workspace.path / "features"

    def read(self, example: Example, view: int = 0) -> torch.Tensor:
        """Shape (rows, columns, width), float32. View 0 is the photo as it will be counted."""
        return torch.from_numpy(np.load(self._file(example, view))).to(self._job.device).float()

    def further_views(self, example: Example) -> list[int]:
        """Those for which there was time."""
        return list(takewhile(lambda view: self._file(example, view).exists(), count(1)))

    def affordable_area(self, preprocessing: Preprocessing, examples: list[Example]) -> float:
        """The share of the usual area at which the time budget can encode the photos."""
        if self._job.budget.minutes is None:
            return 1.0
        side = preprocessing.multiple * max(1, _PROBE_SIDE // preprocessing.multiple)
        probe = torch.zeros(1, side, side, 3, dtype=torch.uint8, device=self._job.device)
        timings = []
        for _ in range(4):
            started = time.monotonic()
            self._embed(probe, self._network.joined)
            timings.append(time.monotonic() - started)
        affordable = _PLANNED_SHARE * self._job.budget.remaining() * side**2 / min(timings)
        affordable -= min(len(examples), SAMPLED_PHOTOS) * side**2

        share = 1.0
        while share > 0.05:
            smaller = preprocessing.at_area(share)
            needed = examples if share > _WORTHWHILE_AREA else examples[:_ENOUGH_PHOTOS]
            if sum(np.prod(smaller.input_size(each.photo.size)) for each in needed) <= affordable:
                break
            share *= 0.9
        return share

    def fill(self, preprocessing: Preprocessing, examples: list[Example], required: int) -> int:
        """Encode photos in order until time runs short, and return how many are done.

        The first `required` are encoded whatever the time.
        """
        self._folder.mkdir(exist_ok=True)
        for done, example in enumerate(self._job.progress.track("Encoding photos", examples)):
            if self._file(example, 0).exists():
                continue
            if done >= required + _FEWEST_PHOTOS and self._has_spent(_LAST_SHARE):
                return done
            self._store(preprocessing, example, 0, 1.0)
        return len(examples)

    def add_views(
        self, preprocessing: Preprocessing, examples: list[Example], zooms: Sequence[float]
    ) -> None:
        """Encode the photos again at each of `zooms` times the size, while there is time."""
        work = list(product(enumerate(zooms, start=1), examples))
        for (view, zoom), example in self._job.progress.track("Encoding other sizes", work):
            if self._has_spent(_PLANNED_SHARE):
                return
            if not self._file(example, view).exists():
                self._store(preprocessing, example, view, zoom)

    def _has_spent(self, share: float) -> bool:
        budget = self._job.budget
        return budget.remaining() < 60 * (budget.minutes or 0) * (1 - share)

    def _file(self, example: Example, view: int) -> Path:
        return self._folder / f"{example.fingerprint}-{view}.npy"

    def _store(
        self, preprocessing: Preprocessing, example: Example, view: int, zoom: float
    ) -> None:
        """Odd views are encoded in a mirror, and their cells are turned back."""
        step, mirrored = preprocessing.multiple, view % 2
        width, height = (
            max(1, round(zoom * side / step)) * step
            for side in preprocessing.input_size(example.photo.size)
        )
        image = open_photo(example.photo.path, at_least=lambda _: (width, height)).image
        pixels = np.array(image.resize((width, height), Image.Resampling.BICUBIC))
        tiles = as_batch(pixels[:, ::-1] if mirrored else pixels, preprocessing, self._job.device)
        cells = stitch(torch.cat([self._embed(row, self._joined) for row in tiles]), len(tiles))
        if shutil.disk_usage(self._folder).free < 100 * cells.nbytes:
            raise TrainingError(
                f"The disk is too full to encode more photos into {self._folder}. Free some "
                "space and repeat the command."
            )
        with atomic_file(self._file(example, view)) as scratch:
            np.save(scratch, (cells.flip(1) if mirrored else cells).numpy())
        self._job.save_clock()

    @torch.no_grad()
    def _embed(self, pixels: torch.Tensor, join: Encode) -> torch.Tensor:
        with self._job.mixed_precision():
            joined = join(pixels)
        cells: torch.Tensor = self._network.projection(joined.float())
        return cells.half().cpu()
