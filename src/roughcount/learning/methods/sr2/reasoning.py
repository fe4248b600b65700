"""Scale reasoning: a graph whose nodes are one feature map seen at several dilations."""

from collections.abc import Sequence

import torch
from timm.layers.norm import LayerNorm2d
from torch import nn
from torch.nn import functional

_CHANNEL_SHARE = 32
_FEWEST_CHANNELS = 4


class ConvGRU(nn.Module):
    """Equation 6: a gated recurrent unit whose weights are 3x3 convolutions."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(2 * channels, 2 * channels, 3, padding=1)
        self.candidate = nn.Conv2d(2 * channels, channels, 3, padding=1)

    def forward(self, state: torch.Tensor, message: torch.Tensor) -> torch.Tensor:
        update, reset = self.gates(torch.cat([message, state], dim=1)).sigmoid().chunk(2, dim=1)
        candidate = torch.tanh(self.candidate(torch.cat([message, reset * state], dim=1)))
        mixed: torch.Tensor = (1 - update) * state + update * candidate
        return mixed


class ScaleGraph(nn.Module):
    def __init__(self, inputs: int, channels: int, dilations: Sequence[int], rounds: int) -> None:
        super().__init__()
        self.rounds = rounds
        self.nodes = nn.ModuleList(  # Equation 3
            nn.Sequential(
                nn.Conv2d(inputs, channels, 3, padding=rate, dilation=rate),
                nn.GELU(),
                nn.Conv2d(channels, channels, 1),
            )
            for rate in dilations
        )
        self.edge = nn.Conv2d(channels, channels, 3, padding=1)
        self.update = ConvGRU(channels)
        self.merge = nn.Conv2d(len(dilations) * channels, channels, 3, padding=1)

    def messages(self, nodes: list[torch.Tensor]) -> list[torch.Tensor]:
        """Equations 4 and 5: what each node receives from the others, gated by their edges."""
        return [
            torch.stack(
                [
                    torch.sigmoid(self.edge(sender - receiver)) * sender
                    for sent_by, sender in enumerate(nodes)
                    if sent_by != index
                ]
            ).sum(dim=0)
            for index, receiver in enumerate(nodes)
        ]

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        nodes = [node(maps) for node in self.nodes]
        for _ in range(self.rounds):
            nodes = [self.update(*pair) for pair in zip(nodes, self.messages(nodes), strict=True)]
        return functional.gelu(self.merge(torch.cat(nodes, dim=1)))


class ScaleReasoning(nn.Module):
    """A graph on each level, from coarse to fine, each also reading the one before.

    On the coarsest map alone, a dilation of 16 would see nothing but padding.
    """

    def __init__(self, channels: Sequence[int], dilations: Sequence[int], rounds: int) -> None:
        super().__init__()
        coarse_first = list(reversed(channels))
        widths = [max(_FEWEST_CHANNELS, each // _CHANNEL_SHARE) for each in coarse_first]
        self.norms = nn.ModuleList(LayerNorm2d(each) for each in coarse_first)
        self.graphs = nn.ModuleList(
            ScaleGraph(level + previous, width, dilations, rounds)
            for level, previous, width in zip(coarse_first, [0, *widths], widths, strict=False)
        )
        self.readout = nn.Conv2d(sum(widths), channels[-1], 1)

    def forward(self, levels: list[torch.Tensor]) -> torch.Tensor:
        """Equation 7: the relation map, in the shape of the last of `levels`."""
        relations: list[torch.Tensor] = []
        for level, norm, graph in zip(reversed(levels), self.norms, self.graphs, strict=True):
            coarser = [functional.interpolate(each, level.shape[2:]) for each in relations[-1:]]
            relations.append(graph(torch.cat([norm(level), *coarser], dim=1)))
        rows = levels[-1].shape[2]
        pooled = [functional.avg_pool2d(each, each.shape[2] // rows) for each in relations]
        relation_map: torch.Tensor = self.readout(torch.cat(pooled, dim=1))
        return relation_map
