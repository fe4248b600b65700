"""Count crowds, with an honest range, and learn a new scene from one rough guess per photo.

>>> import roughcount
>>> estimate = roughcount.load().count("square.jpg")
>>> estimate.count, estimate.low, estimate.high
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from roughcount.errors import InputError, ModelError, RoughcountError, TrainingError

if TYPE_CHECKING:
    from roughcount.analysis.lines.counter import LineCounter
    from roughcount.analysis.spot_checks.check import SpotCheck, SpotResult, spot_check
    from roughcount.analysis.totals.total import Total
    from roughcount.core.count_map import CountMap
    from roughcount.core.estimate import Estimate
    from roughcount.counting.folder import available_models
    from roughcount.inputs.conversion import convert
    from roughcount.learning.training import train
    from roughcount.pipeline.counter import Counter, load
    from roughcount.pipeline.evaluation import evaluate
    from roughcount.pipeline.totalling import total

__all__ = [
    "CountMap",
    "Counter",
    "Estimate",
    "InputError",
    "LineCounter",
    "ModelError",
    "RoughcountError",
    "SpotCheck",
    "SpotResult",
    "Total",
    "TrainingError",
    "available_models",
    "convert",
    "evaluate",
    "load",
    "spot_check",
    "total",
    "train",
]

# Imported on first use, so that `--help` starts at once and counting never loads PyTorch.
_HOMES = {
    "CountMap": "core.count_map",
    "Counter": "pipeline.counter",
    "Estimate": "core.estimate",
    "LineCounter": "analysis.lines.counter",
    "SpotCheck": "analysis.spot_checks.check",
    "SpotResult": "analysis.spot_checks.check",
    "Total": "analysis.totals.total",
    "available_models": "counting.folder",
    "convert": "inputs.conversion",
    "evaluate": "pipeline.evaluation",
    "load": "pipeline.counter",
    "spot_check": "analysis.spot_checks.check",
    "total": "pipeline.totalling",
    "train": "learning.training",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("roughcount")
    if name not in _HOMES:
        raise AttributeError(f"module 'roughcount' has no attribute {name!r}")
    return getattr(import_module(f"roughcount.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
