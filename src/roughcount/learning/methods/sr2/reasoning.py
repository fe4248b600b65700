"""Scale reasoning: a graph whose nodes are one feature map seen at several dilations."""

from collections.abc import Sequence

import torch
from timm.layers.norm import LayerNorm2d
from torch import nn
from torch.nn import functional

_CHANNEL_SHARE = 32
_FEWEST_CHANNELS = 4


def fitted(dilations: Sequence[int], cells: int) -> tuple[int, ...]:
    """Halved together, until every cell of a map this wide has a real neighbour at each."""
    while max(dilations) > max(1, cells // 2):
        dilations = [max(1, each // 2) for each in dilations]
    return tuple(dilations)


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

    def messages(self, nodes: torch.Tensor) -> torch.Tensor:
        """Equations 4 and 5: what each of `nodes` (n, batch, ...) receives from the others."""
        # An edge is linear in its two nodes, so one convolution of each node serves all edges.
        ends = functional.conv2d(nodes.flatten(0, 1), self.edge.weight, padding=1).view_as(nodes)
        assert self.edge.bias is not None
        bias = self.edge.bias.to(ends.dtype)[:, None, None]
        received = [
            torch.sigmoid(ends.roll(step, 0) - ends + bias) * nodes.roll(step, 0)
            for step in range(1, len(self.nodes))
        ]
        return sum(received[1:], received[0])

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        nodes = torch.stack([node(maps) for node in self.nodes])
        for _ in range(self.rounds):
            updated = self.update(nodes.flatten(0, 1), self.messages(nodes).flatten(0, 1))
            nodes = updated.view_as(nodes)
        return functional.gelu(self.merge(torch.cat(nodes.unbind(), dim=1)))


class ScaleReasoning(nn.Module):
    """A graph on each level, from coarse to fine, each also reading the one before."""

    def __init__(
        self, channels: Sequence[int], dilations: Sequence[Sequence[int]], rounds: int
    ) -> None:
        super().__init__()
        coarse_first = list(reversed(channels))
        widths = [max(_FEWEST_CHANNELS, each // _CHANNEL_SHARE) for each in coarse_first]
        self.norms = nn.ModuleList(LayerNorm2d(each) for each in coarse_first)
        self.graphs = nn.ModuleList(
            ScaleGraph(level + previous, width, rates, rounds)
            for level, previous, width, rates in zip(
                coarse_first, [0, *widths], widths, reversed(dilations), strict=False
            )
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
