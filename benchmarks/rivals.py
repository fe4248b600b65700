"""The networks that people count with today, with random weights, which is enough for timing.

python benchmarks/rivals.py NAME torch PHOTO...        # prints a count for each photo
python benchmarks/rivals.py NAME GRAPH.onnx PHOTO...   # the same in ONNX Runtime
python benchmarks/rivals.py NAME GRAPH.onnx            # writes that graph
"""

import os
import sys
import warnings

import numpy as np
from PIL import Image

NAMES = ("CSRNet", "VGG19 (DM-Count)", "ViT-B (TransCrowd)")
TILE = 384


def build(name: str):
    from torch import nn

    def head(widths: list[int], dilation: int) -> list[nn.Module]:
        layers = []
        for inputs, outputs in zip([512, *widths], widths, strict=False):
            layers += [nn.Conv2d(inputs, outputs, 3, 1, dilation, dilation), nn.ReLU(inplace=True)]
        return [*layers, nn.Conv2d(widths[-1], 1, 1)]

    if name == "ViT-B (TransCrowd)":
        import timm

        return timm.create_model("vit_base_patch16_384", num_classes=1).eval()
    from torchvision.models import vgg

    if name == "CSRNet":
        front = vgg.make_layers(vgg.cfgs["D"])[:23]
        return nn.Sequential(front, *head([512, 512, 512, 256, 128, 64], dilation=2)).eval()
    front = vgg.make_layers(vgg.cfgs["E"])[:36]
    doubled = nn.UpsamplingBilinear2d(scale_factor=2)
    return nn.Sequential(front, doubled, *head([256, 128], dilation=1)).eval()


def prepared(name: str, image: Image.Image) -> np.ndarray:
    tiled = name == "ViT-B (TransCrowd)"
    image = image.convert("RGB").resize((3 * TILE, 2 * TILE) if tiled else image.size)
    pixels = (np.array(image, np.float32) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    batch = pixels.reshape(2, TILE, 3, TILE, 3).swapaxes(1, 2) if tiled else pixels
    planes = batch.reshape(-1, *batch.shape[-3:]).transpose(0, 3, 1, 2)
    return np.ascontiguousarray(planes, np.float32)


def runner(name: str, engine: str):
    if engine == "torch":
        import torch

        network = build(name).requires_grad_(False)
        return lambda batch: network(torch.from_numpy(batch)).numpy()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(engine)
    return lambda batch: session.run(None, {"pixels": batch})[0]


def export(name: str, graph: str) -> None:
    import torch

    example = torch.from_numpy(prepared(name, Image.new("RGB", (1024, 768))))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(build(name), (example,), graph, input_names=["pixels"], verbose=False)


if __name__ == "__main__":
    name, engine, *photos = sys.argv[1:]
    if not photos:
        sys.exit(export(name, engine))
    run = runner(name, engine)
    for photo in photos:
        print(run(prepared(name, Image.open(photo))).sum(), flush=True)
