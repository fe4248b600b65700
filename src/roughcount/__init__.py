"""Count crowds, with an honest range, and learn a new scene from one rough guess per photo.

>>> import roughcount
>>> estimate = roughcount.load().count("square.jpg")
>>> estimate.count, estimate.low, estimate.high
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from roughcount.errors import InputError, ModelError, RoughcountError, TrainingError

if TYPE_CHECKING:
    from roughcount.counting.count_map import CountMap
    from roughcount.counting.counter import Counter, Estimate, load
    from roughcount.counting.evaluation import evaluate
    from roughcount.inputs.conversion import convert
    from roughcount.learning.training import train

__all__ = [
    "CountMap",
    "Counter",
    "Estimate",
    "InputError",
    "ModelError",
    "RoughcountError",
    "TrainingError",
    "convert",
    "evaluate",
    "load",
    "train",
]

# Imported on first use, so that `--help` starts at once and counting never loads PyTorch.
_HOMES = {
    "CountMap": "counting.count_map",
    "Counter": "counting.counter",
    "Estimate": "counting.counter",
    "convert": "inputs.conversion",
    "evaluate": "counting.evaluation",
    "load": "counting.counter",
    "train": "learning.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'roughcount' has no attribute {name!r}")
    return getattr(import_module(f"roughcount.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
