"""The counter: what a Python program counts with."""

import io
import math
import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from roughcount.analysis.timeline import SnapshotAlarms
from roughcount.core.estimate import Estimate
from roughcount.core.limits import LimitSource, read_limits
from roughcount.counting.card import Card
from roughcount.counting.folder import ModelFolder, ModelSource
from roughcount.counting.model import Model
from roughcount.counting.scale import Scale
from roughcount.errors import InputError, ModelError
from roughcount.inputs.photos import PhotoSource, open_photo, rereadable
from roughcount.inputs.video.frames import Picture, is_picture
from roughcount.outputs.heatmaps import fitted, preview
from roughcount.pipeline.pipeline import Pipeline
from roughcount.pipeline.settings import Settings, ZonesSource, load_zones
from roughcount.pipeline.sources import find_items
from roughcount.progress import Progress

PathLike: TypeAlias = str | os.PathLike[str]
Boxes: TypeAlias = Iterable[Sequence[float]]

_KEPT_SIDE = 2048


class Counter:
    """Counts with one model. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # Kept alive, so that a correction finds its photo encoded.
        self._latest_like: Model | None = None

    def __repr__(self) -> str:
        return f"<Counter {self.model.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Counter, (self.model,)

    @property
    def folder(self) -> ModelFolder:
        return self.model.folder

    @property
    def card(self) -> Card:
        return self.model.card

    def count(
        self,
        photo: PhotoSource,
        *,
        bgr: bool = False,
        zones: ZonesSource = None,
        scale: Scale | None = None,
    ) -> Estimate:
        """Count a path, bytes, an open file, a PIL image, or a uint8 array in RGB or grey.

        Give `bgr=True` with a frame from OpenCV, whose colours come in the other order. `scale` is
        "keep" or "fit", for a picture of another size than the model was taught on.
        """
        if bgr and not isinstance(photo, np.ndarray):
            raise InputError(f"bgr=True is for an array, not for {type(photo).__name__}")
        if bgr and isinstance(photo, np.ndarray) and photo.ndim == 3:
            photo = np.ascontiguousarray(photo[..., ::-1])
        photo = rereadable(photo)
        estimate = Pipeline(self.model, Settings(load_zones(zones), scale=scale)).photo(photo)
        return _kept_small(estimate, photo)

    def like(
        self,
        photo: PhotoSource,
        boxes: Boxes | Mapping[str, Boxes],
        *,
        unlike: Boxes = (),
    ) -> "Counter":
        """A counter of the things in these `boxes` of `photo`, each as x, y, width, height.

        A mapping gives the boxes of each class. `unlike` shows what must not be counted. Once one
        box has shown the size, x, y is enough.
        """
        from roughcount.learning.things.exemplars import from_boxes
        from roughcount.learning.things.predictor import ExemplarPredictor

        named = boxes.items() if isinstance(boxes, Mapping) else [(None, boxes)]
        exemplars = [each for name, own in named for each in from_boxes(own, class_name=name)]
        exemplars += from_boxes(unlike, like=False)
        self._latest_like = model = ExemplarPredictor(self.model, photo).fit(exemplars)
        return Counter(model)

    def save(self, folder: PathLike, subject: str | None = None, overwrite: bool = False) -> None:
        """Write a counter from `like` as a model folder. `subject` names what it counts."""
        from roughcount.learning.things.model import FittedModel

        if not isinstance(self.model, FittedModel):
            raise ModelError(f"{self.model.name} is already a folder: {self.folder.path}")
        self.model.save(folder, subject, overwrite)

    def stream(
        self,
        sources: PathLike | Iterable[PathLike] | Iterable[Picture],
        *,
        rate: float | None = None,
        bgr: bool = False,
        zones: ZonesSource = None,
        every: float = 1.0,
        duration: float = math.inf,
        start: datetime | None = None,
        limits: Mapping[str, LimitSource] | None = None,
        hold: float = 5.0,
        ca_file: PathLike | None = None,
        scale: Scale | None = None,
    ) -> Generator[Estimate, None, None]:
        """An estimate for each row that `roughcount count` gives with these options.

        `sources` are photos, videos, folders or stream addresses. If one file or address is given
        and it fails, that raises `InputError`. In a folder or a list it gives an estimate with an
        `error`, and the rest go on.

        Or they are a program's own frames, as arrays or PIL images, `rate` a second. Each is taken
        only when it is needed, and its buffer may be used again. Without a rate, each is counted.
        """
        trusted = Path(ca_file) if ca_file else None
        settings = Settings(
            load_zones(zones), every, duration, start, read_limits(limits), hold, trusted, scale
        )
        alone = os.fspath(sources) if isinstance(sources, str | os.PathLike) else None
        several: Any = sources if alone is None and not is_picture(sources) else [sources]
        given = iter(several)
        first = list(islice(given, 1))
        if first and not isinstance(first[0], str | os.PathLike):
            rows = Pipeline(self.model, settings).frames(chain(first, given), rate, bgr)
            yield from (_kept_small(x, x.picture() if x.picture else None) for x in rows)
            return
        if first and (rate or bgr):
            raise InputError("rate and bgr are for frames. A video or a stream has its own.")
        items = find_items([*first, *given], Progress(), by_clock=bool(limits))
        snapshots = SnapshotAlarms(settings.limits, hold)
        with closing(Pipeline(self.model, settings).run(items)) as estimates:
            for item, estimate in estimates:
                if estimate.error and item.path == alone:
                    raise InputError(estimate.error)
                if estimate.time is None:
                    yield replace(estimate, events=tuple(snapshots.events(estimate.to_dict())))
                else:
                    yield _kept_small(estimate, estimate.picture() if estimate.picture else None)


def load(model: ModelSource = None, device: str = "cpu") -> Counter:
    """Load "bundled" (the default), "fast" or a model folder, on "cpu" or "cuda"."""
    return Counter(Model.open(model, device))


def _kept_small(estimate: Estimate, source: PhotoSource | None) -> Estimate:
    """Pixels are kept as a JPEG: a list of estimates stays small, and a buffer may be reused."""
    if not isinstance(source, np.ndarray | Image.Image):
        return estimate
    image = open_photo(source, at_least=partial(fitted, longest_side=_KEPT_SIDE // 2)).image
    image.save(encoded := io.BytesIO(), "JPEG", quality=90)
    return replace(estimate, picture=partial(preview, encoded.getvalue(), _KEPT_SIDE))
