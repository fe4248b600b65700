"""DETR-ResNet-50 (Carion et al., Apache-2.0), which screens photos for people."""

import torch
from PIL import Image
from transformers import AutoImageProcessor, DetrForObjectDetection

NAME = "facebook/detr-resnet-50"


class Detector:
    def __init__(self, shortest_edge: int = 800) -> None:
        size = {"shortest_edge": shortest_edge, "longest_edge": round(shortest_edge * 1333 / 800)}
        self._processor = AutoImageProcessor.from_pretrained(NAME, size=size)
        self._model = DetrForObjectDetection.from_pretrained(NAME).eval()
        self._model.to(memory_format=torch.channels_last)

    @torch.no_grad()
    def scores(self, image: Image.Image) -> torch.Tensor:
        """How sure each of its 100 queries is of a person."""
        inputs = self._processor(images=image, return_tensors="pt")
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        with torch.autocast("cpu", torch.bfloat16, enabled=native):
            logits = self._model(**inputs).logits[0]
        return logits.float().softmax(dim=-1)[:, self._model.config.label2id["person"]]
