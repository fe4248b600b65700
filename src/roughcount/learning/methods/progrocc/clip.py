"""OpenAI's CLIP through open_clip: the image tower in two halves, and the table of prompts."""

from typing import Any

import open_clip
import torch
from open_clip.transformer import ResidualAttentionBlock, VisionTransformer
from torch import nn
from torch.nn import functional

from roughcount.errors import TrainingError
from roughcount.learning.encoders import Normalise
from roughcount.learning.methods.progrocc.estimation import PROMPTS


def load_clip(backbone: str, weights: str | None) -> Any:
    unsuitable = TrainingError(
        f"{backbone!r} is not one of open_clip's plain vision transformers, such as "
        "ViT-B-16-quickgelu."
    )
    config = open_clip.get_model_config(backbone) if backbone in open_clip.list_models() else None
    if not config or {"timm_model_name", "hf_model_name"} & {
        *config["vision_cfg"],
        *config["text_cfg"],
    }:
        raise unsuitable
    try:
        model = open_clip.create_model(backbone, pretrained=weights).eval()
    except Exception as error:  # open_clip and the hub's client share no narrower base class.
        raise TrainingError(
            f"CLIP {backbone} cannot be loaded. Its first use downloads it from huggingface.co. "
            f"({error})"
        ) from error
    tower = model.visual
    plain = isinstance(model, open_clip.CLIP) and isinstance(tower, VisionTransformer)
    if not plain or tower.attn_pool is not None or tower.pool_type != "tok":
        raise unsuitable
    if not isinstance(tower.transformer.resblocks[-1], ResidualAttentionBlock):
        raise unsuitable
    return model


@torch.no_grad()
def encode_prompts(model: Any, template: str, numbers: range = range(PROMPTS)) -> torch.Tensor:
    """Unit embeddings (numbers, length) of the template with each number filled in."""
    tokens = open_clip.tokenize([template.format(each) for each in numbers], model.context_length)
    # Attention is causal, so the padding after the end mark changes nothing and is left out.
    length = int(tokens.argmax(dim=1).max()) + 1
    positions, mask = model.positional_embedding, model.attn_mask
    model.positional_embedding = nn.Parameter(positions[:length])
    model.attn_mask = mask[:length, :length]
    try:
        batches = tokens[:, :length].to(positions.device).split(100)
        return torch.cat([model.encode_text(batch, normalize=True) for batch in batches]).float()
    finally:
        model.positional_embedding, model.attn_mask = positions, mask


class ImageTower(nn.Module):
    """`lower` runs the frozen blocks, whose output can be cached. `upper` runs the tuned ones.

    Only the first `depth` of the blocks are kept. The last ones know what a picture shows, and
    have forgotten how many.
    """

    def __init__(self, visual: Any, tuned_blocks: int, depth: float = 1.0) -> None:
        super().__init__()
        colours = visual.preprocess_cfg
        self.normalise = Normalise(colours["mean"], colours["std"])
        self.visual: Any = visual
        self.side: int = visual.image_size[0]
        blocks = visual.transformer.resblocks
        del blocks[max(1, round(depth * len(blocks))) :]
        self._first_tuned = max(0, len(blocks) - tuned_blocks)
        visual.requires_grad_(self._first_tuned == 0)
        for part in (*blocks[self._first_tuned :], visual.ln_post, visual.proj):
            part.requires_grad_(True)

    def lower(self, pixels: torch.Tensor) -> torch.Tensor:
        """(tiles, side, side, 3) uint8 to tokens (tiles, 1 + patches, width)."""
        visual = self.visual
        patches = visual.conv1(self.normalise(pixels)).flatten(2).transpose(1, 2)
        first = visual.class_embedding.expand(patches.shape[0], 1, -1)
        placed = torch.cat([first, patches], dim=1) + visual.positional_embedding
        tokens: torch.Tensor = visual.ln_pre(placed)
        for block in visual.transformer.resblocks[: self._first_tuned]:
            tokens = block(tokens)
        return tokens

    def upper(self, tokens: torch.Tensor) -> torch.Tensor:
        """Tokens to unit embeddings (tiles, length)."""
        *blocks, last = self.visual.transformer.resblocks[self._first_tuned :]
        for block in blocks:
            tokens = block(tokens)
        # Neighbouring prompts differ in the fourth digit of their cosine, so this is float32.
        with torch.autocast(tokens.device.type, enabled=False):
            pooled = self.visual.ln_post(_class_token_after(last, tokens.float()))
            return functional.normalize(pooled @ self.visual.proj, dim=-1)


def _class_token_after(block: Any, tokens: torch.Tensor) -> torch.Tensor:
    """`block(tokens)[:, 0]` at a hundredth of the cost, since only that token is read.

    With one query, the key projection can be applied to the query and the value projection to
    the attended mean, so no token is projected at all. The keys' bias cancels in the softmax.
    The norm's weights are applied in the same way, so that no token needs a gradient.
    """
    attention, norm = block.attn, block.ln_1
    standard = functional.layer_norm(tokens, norm.normalized_shape, eps=norm.eps)
    to_query, to_key, to_value = attention.in_proj_weight.unflatten(0, (3, attention.num_heads, -1))
    query_bias, _, value_bias = attention.in_proj_bias.unflatten(0, (3, attention.num_heads, -1))
    queries = torch.einsum("nw,hdw->nhd", norm(tokens[:, 0]), to_query) + query_bias
    probes = torch.einsum("nhd,hdw->nhw", queries, to_key) / to_key.shape[1] ** 0.5
    shares = ((probes * norm.weight) @ standard.transpose(1, 2)).softmax(dim=-1)
    attended = (shares @ standard) * norm.weight + norm.bias
    values = torch.einsum("nhw,hdw->nhd", attended, to_value) + value_bias
    first: torch.Tensor = tokens[:, 0] + block.ls_1(attention.out_proj(values.flatten(1)))
    change: torch.Tensor = block.ls_2(block.mlp(block.ln_2(first)))
    return first + change
