"""Teaches a packaged model which way up a picture is, by logistic regression on its features.

python -m recipes.orient bundled|fast FOLDER
"""

import sys

import numpy as np
import torch
from torch.nn import functional

from recipes import encode, train_bundled
from recipes.fitting import precision
from roughcount.counting.folder import CARD
from roughcount.counting.model import Model

_WINDOWS = 2400
_FEWEST_PEOPLE = 2
_RIDGE = 0.004


def encoded_features(numbers: list[int]) -> torch.Tensor:
    network = train_bundled.joined_members()
    with torch.no_grad(), precision():
        windows = (torch.load(encode.ENCODED / f"{each}.pt")[1][None].float() for each in numbers)
        return torch.cat([network.projection(each).float().mean(dim=(1, 2)) for each in windows])


def regression(features: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    mean, deviation = features.mean(dim=0), features.std(dim=0)
    layer = torch.nn.Linear(features.shape[1], 4)
    optimiser = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = functional.cross_entropy(layer((features - mean) / deviation), turns)
        value = value + _RIDGE * layer.weight.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    weights = layer.weight / deviation
    return torch.column_stack([weights, layer.bias - weights @ mean]).detach()


def main(name: str, folder: str) -> None:
    model = Model.open(folder)
    drawn = ((number, encode.numbered_window(number)) for number in range(_WINDOWS))
    # From above, every way is up.
    windows = {
        number: each
        for number, each in drawn
        if len(each.heads) >= _FEWEST_PEOPLE and each.source not in ("thermal", "from_above")
    }
    if name == "bundled":
        features = encoded_features(list(windows))
        turns = [each.turns for each in windows.values()]
    else:
        # It is quick enough to be shown each window at another turn.
        pictures = (np.rot90(each.pixels, number) for number, each in windows.items())
        features = torch.tensor(np.array([model.graph(each).features for each in pictures]))
        turns = [(each.turns + number) % 4 for number, each in windows.items()]
    rows = regression(features, torch.tensor(turns)).tolist()
    weights = tuple(tuple(float(f"{each:.4g}") for each in row) for row in rows)
    calibration = model.card.calibration.model_copy(update={"turn_weights": weights})
    card = model.card.model_copy(update={"calibration": calibration})
    (model.folder.path / CARD).write_text(card.model_dump_json(indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
