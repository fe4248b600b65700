"""Progressive estimation: the stage labels, the losses, and Algorithm 1.

`logits` always has shape (tiles, 1000): each tile's scaled cosine with the prompts for 0 to 999.
"""

from itertools import product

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


def log_prior(labels_seen: torch.Tensor, place: int) -> torch.Tensor:
    """How often each prompt's bin was the label, in logarithms. One that never was is ruled out.

    A contrastive loss teaches how much likelier a tile makes a prompt, and not how likely the
    prompt is. Without this, a rare one such as 950 wins.
    """
    in_bin = labels_seen.reshape(-1, place).sum(dim=1, keepdim=True)
    return in_bin.clamp(min=1e-30).log().expand(-1, place).flatten()


def decode_progressively(
    logits: torch.Tensor, labels_seen: torch.Tensor | None = None, power: float = 0.0
) -> torch.Tensor:
    """Algorithm 1: hundreds, then tens, then units. Each stage adds a `power` of its prior."""
    known = torch.zeros_like(logits[:, 0], dtype=torch.long)
    for place in PLACES:
        scores = logits if labels_seen is None else logits + power * log_prior(labels_seen, place)
        known = known + place * scores.gather(1, candidates(known, place)).argmax(dim=1)
    return known


def contrastive_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Equations 1 to 3: each tile against the prompts in its batch, and the reverse."""
    pairs = logits[:, labels]
    own = torch.arange(len(labels), device=labels.device)
    return (functional.cross_entropy(pairs, own) + functional.cross_entropy(pairs.T, own)) / 2


def progressive_contrastive_loss(logits: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """Equation 5."""
    return torch.stack([contrastive_loss(logits, stage_labels(counts, p)) for p in PLACES]).sum()


def stage_loss(logits: torch.Tensor, counts: torch.Tensor, spread: float = 0.0) -> torch.Tensor:
    """Cross-entropy over the ten prompts that each stage really chooses among.

    Equation 5 never pushes down a prompt that no tile in the batch carries, such as 950. With a
    `spread`, a label also credits its neighbours, and each stage also learns to make the best of
    the digits that the model itself chose: 105 that was put below 100 should be read as 99.
    """
    paths = [counts, decode_progressively(logits.detach())] if spread else [counts]
    losses = []
    for path, place in product(paths, PLACES):
        known = path // (10 * place) * (10 * place)
        choices = logits.gather(1, candidates(known, place))
        losses.append(functional.cross_entropy(choices, bin_shares(counts, known, place, spread)))
    return torch.stack(losses).sum() / len(paths)


def flat_loss(logits: torch.Tensor, counts: torch.Tensor, spread: float) -> torch.Tensor:
    """The same for the flat baseline, which chooses among all the prompts at once."""
    return functional.cross_entropy(logits, bin_shares(counts, 0 * counts, 1, spread, PROMPTS))


def bin_shares(
    counts: torch.Tensor, known: torch.Tensor, place: int, spread: float, bins: int = 10
) -> torch.Tensor:
    """How a normal curve about each count falls into bins of `place` that begin at `known`.

    Its deviation is `spread` times the count. The first and last bins take the tails.
    """
    edges = known[:, None] + place * torch.arange(1, bins, device=known.device) - 0.5
    below = torch.special.ndtr((edges - counts[:, None]) / (spread * counts[:, None] + 1e-3))
    return functional.pad(functional.pad(below, (1, 0), value=0.0), (0, 1), value=1.0).diff(dim=1)
