"""Building a `density` network and its preprocessing, new or from a parent."""

import numpy as np
import torch
from PIL import Image

from roughcount.counting.model import Model
from roughcount.counting.preprocessing import Preprocessing
from roughcount.learning.closer_look import has_small_heads, is_reduced
from roughcount.learning.context import ENCODER, Context
from roughcount.learning.data.crops import cut
from roughcount.learning.encoders import Encoder
from roughcount.learning.methods.density.network import DensityNetwork, fit_projection
from roughcount.learning.methods.density.overview import OverviewNetwork
from roughcount.learning.methods.density.rectifiers import sharpen
from roughcount.learning.methods.density.settings import Settings
from roughcount.learning.split import Example

SAMPLED_PHOTOS = 48
_SAMPLED_SIDE = 320
_CHECKED_FOR_ZOOM = 8


def build_network(context: Context, settings: Settings, sized: bool) -> DensityNetwork:
    """It tells the sizes of things if its parent does or, without one, if labels are `sized`."""
    assert settings.levels and settings.width and settings.hidden and settings.members
    download = settings.pretrained and not context.parent_stores(ENCODER)
    encoder = Encoder(settings.backbone, settings.levels, download, settings.tile)
    shape = (settings.width, settings.hidden, settings.members)
    sizes = context.parent_stores("log_size.") if context.parent else sized
    if settings.overview and settings.tile:
        network: DensityNetwork = OverviewNetwork(encoder, *shape, settings.tile, sizes)
    else:
        network = DensityNetwork(encoder, *shape, sizes)
    if context.parent:
        # The parent has weights for the blocks that only its child leaves out.
        for block in skipped_by_parent(context):
            encoder.skip(block)
        context.load_parent(network)
    for block in settings.skip:
        encoder.skip(block)
    if starts_with_relu(context):
        sharpen(encoder, 1.0)
    return network.to(context.device)


def skipped_by_parent(context: Context) -> tuple[str, ...]:
    parent = context.parent.card.settings if context.parent else {}
    return Settings.model_validate({"skip": parent.get("skip", ())}).skip


def starts_with_relu(context: Context) -> bool:
    return bool(context.parent and context.parent.card.settings.get("relu"))


def preprocessing_for(
    context: Context, network: DensityNetwork, settings: Settings
) -> Preprocessing:
    assert settings.min_megapixels and settings.max_megapixels
    parent = context.parent and context.parent.card.preprocessing
    preprocessing = (parent.derive if parent else Preprocessing)(
        min_pixels=round(1e6 * min(settings.min_megapixels, settings.max_megapixels)),
        max_pixels=round(1e6 * settings.max_megapixels),
        multiple=settings.tile or network.stride,
        tiled=settings.tile is not None and not settings.overview,
        glance=settings.glance,
        dewarps=settings.general,
    )
    if settings.max_enlargement:
        preprocessing = preprocessing.derive(max_enlargement=settings.max_enlargement)
    if settings.general:
        return preprocessing.derive(zooms=not preprocessing.tiled)
    if preprocessing.zooms and _would_zoom(context, preprocessing):
        context.progress.note(
            "These photos lose small things when they are reduced. The new model learns to make "
            "up for that, so it will not also zoom in."
        )
        return preprocessing.derive(zooms=False)
    return preprocessing


def _would_zoom(context: Context, preprocessing: Preprocessing) -> bool:
    assert context.parent
    reduced = [x.photo for x in context.examples if is_reduced(preprocessing, x.photo.size)]
    if not reduced:
        return False
    parent = Model.open(context.parent.path).with_preprocessing(**dict(preprocessing))
    sample = reduced[:: -(-len(reduced) // _CHECKED_FOR_ZOOM)]
    return any(has_small_heads(parent.encode(each.path)) for each in sample)


def as_tiles(view: torch.Tensor, preprocessing: Preprocessing) -> tuple[torch.Tensor, int]:
    """A view as the encoder takes it, tile by tile or whole, and its number of rows of tiles."""
    if not preprocessing.tiled:
        return view[None], 1
    return cut(view, preprocessing.multiple), len(view) // preprocessing.multiple


@torch.no_grad()
def initialise(
    context: Context,
    network: DensityNetwork,
    preprocessing: Preprocessing,
    examples: list[Example],
    whitening: float,
) -> None:
    """Fit the projection to a piece of each of some photos, and start at their mean density."""
    random = np.random.default_rng(context.seed)
    side = preprocessing.multiple * max(1, _SAMPLED_SIDE // preprocessing.multiple)
    samples, overviews = [], []
    chosen = random.permutation(len(examples))[:SAMPLED_PHOTOS].tolist()
    for index in context.progress.track("Preparing the encoder", chosen):
        view, _ = preprocessing.read(examples[index].photo.path)
        top, left = (random.integers(max(0, length - side) + 1) for length in view.shape[:2])
        piece = torch.from_numpy(view[None, top : top + side, left : left + side].copy())
        if isinstance(network, OverviewNetwork):
            whole = np.array(Image.fromarray(view).resize((network.tile, network.tile)))[None]
            samples.append(network.levels(network.cut(piece.to(context.device))[1:]).flatten(0, 2))
            overviews.append(network.levels(torch.tensor(whole).to(context.device)).flatten(0, 2))
        else:
            tiles, _ = as_tiles(piece[0].to(context.device), preprocessing)
            samples.append(network.joined(tiles).flatten(0, 2))
    projection = network.projection
    if isinstance(network, OverviewNetwork):
        projection = network.of_tiles
        fit_projection(network.of_overview, torch.cat(overviews), whitening)
    assert isinstance(projection, torch.nn.Linear)
    fit_projection(projection, torch.cat(samples), whitening)

    cells = 0.0
    for example in examples:
        labelled = sum(region.width * region.height for region in example.total.regions)
        view_pixels = np.prod(preprocessing.input_size(example.photo.size))
        cells += labelled / np.prod(example.photo.size) * view_pixels / network.stride**2
    network.heads.start_at(sum(example.total.count for example in examples) / cells)
