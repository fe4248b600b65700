"""The frozen encoder's output for each photo, on disk so that memory does not grow with photos."""

import shutil
import time

import numpy as np
import torch

from roughcount.counting.preprocessing import Preprocessing
from roughcount.errors import TrainingError
from roughcount.files import atomic_file
from roughcount.learning.job import Job
from roughcount.learning.memo import Encode, remembering
from roughcount.learning.methods.density.assembly import SAMPLED_PHOTOS, as_batch, stitch
from roughcount.learning.methods.density.network import DensityNetwork
from roughcount.learning.split import Example

# The share of a time budget that encoding is planned to take, and the share at which it stops.
_PLANNED_SHARE = 0.7
_LAST_SHARE = 0.85
# Fewer photos at this share of the area teach more than all of them at less.
_WORTHWHILE_AREA = 0.4
_ENOUGH_PHOTOS = 50
_FEWEST_PHOTOS = 20


class FeatureCache:
    def __init__(self, job: Job, network: DensityNetwork, name: str) -> None:
        """`name` holds whatever shapes the encoder's output, besides its weights."""
        self._job = job
        self._network = network
        self._joined = remembering(network.joined, name, network.encoder.state_dict().values())
        self._folder = job.workspace.path / "features"

    def __getitem__(self, example: Example) -> torch.Tensor:
        """Shape (rows, columns, width), float32."""
        stored = np.load(self._folder / f"{example.fingerprint}.npy")
        return torch.from_numpy(stored).to(self._job.device).float()

    def affordable_area(self, preprocessing: Preprocessing, examples: list[Example]) -> float:
        """The share of the usual area at which the time budget can encode the photos."""
        if self._job.budget.minutes is None:
            return 1.0
        side = preprocessing.multiple if preprocessing.tiled else 16 * preprocessing.multiple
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
        job = self._job
        self._folder.mkdir(exist_ok=True)
        files = [self._folder / f"{each.fingerprint}.npy" for each in examples]
        reserve = 60 * (job.budget.minutes or 0) * (1 - _LAST_SHARE)
        for done, example in enumerate(job.progress.track("Encoding photos", examples)):
            if files[done].exists():
                continue
            if done >= required + _FEWEST_PHOTOS and job.budget.remaining() < reserve:
                return done
            view, _ = preprocessing.read(example.photo.path)
            tiles = as_batch(view, preprocessing, job.device)
            cells = stitch(torch.cat([self._embed(row, self._joined) for row in tiles]), len(tiles))
            if shutil.disk_usage(self._folder).free < 100 * cells.nbytes:
                raise TrainingError(
                    f"The disk is nearly full after encoding {done} of {len(examples)} photos into "
                    f"{self._folder}. Free some space and repeat the command."
                )
            with atomic_file(files[done]) as scratch:
                np.save(scratch, cells.numpy())
            job.save_clock()
        return len(examples)

    @torch.no_grad()
    def _embed(self, pixels: torch.Tensor, join: Encode) -> torch.Tensor:
        with self._job.mixed_precision():
            joined = join(pixels)
        cells: torch.Tensor = self._network.projection(joined.float())
        return cells.half().cpu()
