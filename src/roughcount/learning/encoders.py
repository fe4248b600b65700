"""Pretrained timm encoders, as a list of feature maps over uint8 pixels."""

import logging
import math
import re
from collections.abc import Sequence
from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import nn

from roughcount.errors import TrainingError

# timm warns about every classifier weight that a feature extractor leaves unused.
logging.getLogger("timm").setLevel(logging.ERROR)

_TUNED_SHARE = 1 / 3
_CLIP = "vit_base_patch16_clip_quickgelu_224.openai"


class Normalise(nn.Module):
    """(batch, height, width, 3) uint8 to (batch, 3, height, width) standardised float32."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(3, 1, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.deviation


def level_strides(backbone: str) -> list[int]:
    """The stride of each level that `backbone` offers. All are equal in a vision transformer."""
    if not timm.is_model(backbone):
        raise TrainingError(
            f"{backbone!r} is not a timm encoder. Try vit_small_patch14_dinov2.lvd142m or "
            "convnext_atto.d2_in1k; timm.list_pretrained() names them all."
        )
    model: Any = _create(backbone, pretrained=False)
    return [level["reduction"] for level in model.feature_info.info]


class Encoder(nn.Module):
    """Gives one (batch, channels, rows, columns) map for each of `levels`.

    `tile` is the input side of an encoder that needs a fixed one.
    """

    def __init__(
        self, backbone: str, levels: Sequence[int], pretrained: bool, tile: int | None = None
    ) -> None:
        super().__init__()
        options = {"img_size": tile} if tile else {}
        model: Any = _create(backbone, pretrained, out_indices=tuple(levels), **options)
        self.normalise = Normalise(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
        self.model: nn.Module = model
        self.channels: list[int] = model.feature_info.channels()
        self.strides: list[int] = model.feature_info.reduction()
        self._attentions = [(m, m.fused_attn) for m in model.modules() if hasattr(m, "fused_attn")]
        self._check_shapes(backbone, tile or 3 * max(self.strides))

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        # In bfloat16 on a CPU, two plain products take half the time of the fused kernel.
        for module, usual in self._attentions:
            module.fused_attn = usual and not torch.is_autocast_enabled("cpu")
        return list(self.model(self.normalise(pixels)))

    def skip(self, block: str) -> None:
        """Leave out a residual block, such as `stages_0.blocks.1`."""
        found = dict(self.model.named_modules())
        blocks = [name for name in found if re.search(r"\bblocks\.\d+$", name)]
        if block not in blocks:
            raise TrainingError(
                f"There is no block {block!r} to skip. Choose from: {', '.join(blocks)}."
            )
        self.model.set_submodule(block, nn.Identity())

    def freeze_slow_parts(self) -> None:
        """A transformer's first blocks, or large depthwise kernels, whose gradients are dear."""
        if isinstance(transformer := getattr(self.model, "model", None), VisionTransformer):
            transformer.requires_grad_(False)
            transformer.blocks[
                -math.ceil(_TUNED_SHARE * len(transformer.blocks)) :
            ].requires_grad_()
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module.groups > 1 and module.kernel_size[0] > 3:
                module.weight.requires_grad_(False)
                if module.bias is not None:
                    module.bias.requires_grad_(False)

    def train(self, mode: bool = True) -> "Encoder":
        """Batch statistics stay frozen: a batch is a few photos, and counts must not mix."""
        return super().train(False)

    @torch.no_grad()
    def _check_shapes(self, backbone: str, side: int) -> None:
        unsuitable = TrainingError(
            f"{backbone} does not give feature maps that follow the photo's size. Use a "
            "convolutional encoder or a plain vision transformer."
        )
        try:
            maps = self.eval()(torch.zeros(1, side, side, 3, dtype=torch.uint8))
        except (AssertionError, RuntimeError) as error:
            raise unsuitable from error
        for each, channels, stride in zip(maps, self.channels, self.strides, strict=True):
            if each.shape[1:] != (channels, side // stride, side // stride):
                raise unsuitable


def _create(backbone: str, pretrained: bool, **options: Any) -> nn.Module:
    if backbone == _CLIP:
        # timm also reads the file of CLIP that ProgRoCC downloads, so one copy serves both.
        options["pretrained_cfg_overlay"] = {"hf_hub_filename": "open_clip_model.safetensors"}
    try:
        return timm.create_model(backbone, pretrained=pretrained, features_only=True, **options)
    except Exception as error:  # timm and the hub's client share no narrower base class.
        hint = " Its first use downloads it from huggingface.co." if pretrained else ""
        raise TrainingError(f"The encoder {backbone} cannot be loaded.{hint} ({error})") from error
