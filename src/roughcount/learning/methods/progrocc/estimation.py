"""Progressive estimation: the stage labels, the losses, and Algorithm 1.

`similarities` always has shape (tiles, 1000): each tile's cosine with the prompt for 0 to 999.
"""

import torch
from torch.nn import functional

PROMPTS = 1000
PLACES = (100, 10, 1)


def stage_labels(counts: torch.Tensor, place: int) -> torch.Tensor:
    """The middle of the bin that holds each count: 123 gives 150, 125 and 123."""
    return counts // place * place + place // 2


def candidates(known: torch.Tensor, place: int) -> torch.Tensor:
    """The ten numbers (tiles, 10) that a stage chooses among, after the digits in `known`."""
    return known[:, None] + place * torch.arange(10, device=known.device) + place // 2


def decode_progressively(similarities: torch.Tensor) -> torch.Tensor:
    """Algorithm 1: hundreds, then tens, then units."""
    known = torch.zeros_like(similarities[:, 0], dtype=torch.long)
    for place in PLACES:
        known = known + place * similarities.gather(1, candidates(known, place)).argmax(dim=1)
    return known


def contrastive_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Equations 1 to 3: each tile against the prompts in its batch, and the reverse."""
    pairs = logits[:, labels]
    own = torch.arange(len(labels), device=labels.device)
    return (functional.cross_entropy(pairs, own) + functional.cross_entropy(pairs.T, own)) / 2


def progressive_contrastive_loss(logits: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Equation 5."""
    return torch.stack([contrastive_loss(logits, stage_labels(counts, p)) for p in PLACES]).sum()


def stage_loss(logits: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Cross-entropy over the ten prompts that each stage really chooses among.

    Equation 5 never pushes down a prompt that no tile in the batch carries, such as 950.
    """
    losses = []
    for place in PLACES:
        known = counts // (10 * place) * (10 * place)
        choices = logits.gather(1, candidates(known, place))
        losses.append(functional.cross_entropy(choices, counts // place % 10))
    return torch.stack(losses).sum()
