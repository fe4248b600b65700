"""The visual-language matching adapter: a memory of image and text embeddings that matched."""

import torch
from torch import nn
from torch.nn import functional


class Adapter(nn.Module):
    keys: torch.Tensor
    values: torch.Tensor
    changed_at: torch.Tensor
    """When each pair was last written, counted in updates. 0 marks an empty slot."""

    def __init__(self, pairs: int, length: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(pairs, length))
        self.register_buffer("values", torch.zeros(pairs, length))
        self.register_buffer("changed_at", torch.zeros(pairs, dtype=torch.long))

    def query(self, images: torch.Tensor) -> torch.Tensor:
        """Equation 6: the slot whose key is nearest to each unit vector in (tiles, length)."""
        return (images @ self.keys.T).masked_fill(self.changed_at == 0, -2.0).argmax(dim=1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Equation 9. An empty adapter holds zeros, so it leaves the direction unchanged."""
        return (images + self.values[self.query(images)]) / 2

    @torch.no_grad()
    def update(self, image: torch.Tensor, text: torch.Tensor, threshold: float, mix: float) -> None:
        """Learn from one tile's embedding and that of its label's prompt."""
        slot = self.query(image[None])[0]
        if self.changed_at[slot] > 0 and torch.dist(self.values[slot], text) < threshold:
            self.keys[slot] = functional.normalize(self.keys[slot] + image, dim=0)  # Equation 7
        else:
            slot = self.changed_at.argmin()
            self.keys[slot], self.values[slot] = image, mix * image + (1 - mix) * text  # Equation 8
        self.changed_at[slot] = self.changed_at.max() + 1

    def clear(self) -> None:
        for buffer in self.buffers():
            buffer.zero_()
