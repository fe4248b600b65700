"""Turns a trained network into a model folder, whose range `benchmarks.ranges` then fits.

python -m recipes.package bundled|fast FOLDER
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from recipes import encode, train_bundled, train_fast
from recipes.places import FIRST_MODEL
from recipes.smoothing import smooth
from recipes.windows import SOURCES, draw_window, photos_of
from roughcount.counting.card import Card, TrainingRun, Validation, checksum, fingerprint
from roughcount.counting.folder import CARD, GRAPH, WEIGHTS, ModelFolder
from roughcount.counting.preprocessing import Preprocessing
from roughcount.counting.ranges import Calibration
from roughcount.learning import export
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.quantise import quantise

NOTES = (
    "The places of heads in the training splits of ShanghaiTech A and B (Zhang, Zhou, Chen, Gao "
    "and Ma, CVPR 2016; BSD-2-Clause), Hard Hat and Face Mask (CC0), COCO train2017 (Lin et al.; "
    "CC BY 4.0), BAV classroom (CC BY 4.0) and HIT-UAV (Suo et al.; CC BY 4.0); photos without "
    "people (model-labelled); and scenes composed from these. docs/models.md has the credits."
)
# `fast` starts from a specialist in dense crowds. This step back keeps more of that (WiSE-FT).
_BACK_TO_THE_START = 0.15


def samples(side: int, number: int) -> list[np.ndarray]:
    return [draw_window(np.random.default_rng([2, i]), side, 1e6).pixels for i in range(number)]


def bundled() -> tuple[torch.nn.Module, dict, Settings, Preprocessing]:
    network = train_bundled.joined_members()
    states = [torch.load(each.checkpoint) for each in train_bundled.MEMBERS]
    state = {name: sum(each[name] for each in states) for name in ("step", "cpu_seconds")}
    settings = Settings(
        backbone=encode.BACKBONE,
        levels=encode.LEVELS,
        tile=encode.TILE,
        width=network.heads.hidden.in_features,
        hidden=encode.HIDDEN,
        min_megapixels=encode.AREA / 1e6,
        max_megapixels=encode.AREA / 1e6,
        overview=True,
    )
    sizes = {"min_pixels": encode.AREA, "max_pixels": encode.AREA, "max_enlargement": 3.0}
    return network, state, settings, Preprocessing(**sizes, multiple=encode.TILE, zooms=True)


def fast() -> tuple[torch.nn.Module, dict, Settings, Preprocessing]:
    pupil, state = train_fast.Pupil(), torch.load(train_fast.CHECKPOINT)
    pupil.load_state_dict(state["network"])
    weights = pupil.network.state_dict()
    for name, start in load_file(FIRST_MODEL / WEIGHTS).items():
        weights[name].lerp_(start.float(), _BACK_TO_THE_START)
    first = ModelFolder.open(FIRST_MODEL).card
    return pupil.network, state, Settings(**first.settings), first.preprocessing


def main(name: str, folder: Path) -> None:
    network, state, settings, preprocessing = {"bundled": bundled, "fast": fast}[name]()
    settings = settings.model_copy(
        update={"members": network.heads.members, "int8": True}
    ).completed()
    folder.mkdir(parents=True, exist_ok=True)
    export.round_to_stored_precision(network.eval())
    # Label tables hold no sizes, so a model trained from this one could not keep them right.
    log_size, network.log_size = network.log_size, None
    export.write_weights(network, folder / WEIGHTS, public_encoder=bool(settings.frozen))
    network.log_size = log_size
    if settings.frozen:
        smooth(network, lambda: network.encoder(torch.from_numpy(np.stack(samples(280, 24)))))
    with tempfile.TemporaryDirectory() as scratch:
        export.write_graph(network, preprocessing, Path(scratch) / GRAPH)
        quantise(Path(scratch) / GRAPH, folder / GRAPH, samples(384, 96))

    sets = [*SOURCES, *(["unlabelled"] if name == "fast" else [])]
    photos = [photo for each in sets for photo in photos_of(each)]
    run = TrainingRun(
        method="density",
        tables=tuple(sets),
        photos=len(photos),
        photo_guesses=0,
        photo_counts=sum(not len(photo.heads) for each in SOURCES for photo in photos_of(each)),
        region_labels=sum(len(photo.heads) for photo in photos),
        seed=0,
        steps=state["step"],
        minutes=round(state["cpu_seconds"] / 60, 1),
        device="cpu",
        notes=NOTES + (" Also the maps of `bundled`." if name == "fast" else ""),
        validation=Validation(photos=0, mae=0, rmse=0, bias=0, constant_mae=0),
        fingerprints=tuple(sorted({fingerprint(photo.path) for photo in photos})),
    )
    origin = "DINOv2-small (Apache-2.0)" if settings.frozen else "timm's convnext_atto (Apache-2.0)"
    card = Card(
        method="density",
        licence=f"MIT. Derived from {origin}.",
        preprocessing=preprocessing,
        calibration=Calibration(offset=1, half_width=1, photos=0),
        settings=settings.model_dump(mode="json"),
        checksums={each: checksum(folder / each) for each in (GRAPH, WEIGHTS)},
        history=(*(ModelFolder.open(FIRST_MODEL).card.history if name == "fast" else ()), run),
    )
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
