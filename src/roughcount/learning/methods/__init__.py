"""The methods. Each is a folder here whose `METHOD` describes it, and is found by its name."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError

from roughcount.errors import TrainingError

if TYPE_CHECKING:
    from roughcount.learning.context import Context
    from roughcount.learning.learner import Learner


class TileSettings(BaseModel):
    """Of a method that learns from tiles. Coarser labels reach it through a teacher's maps."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    teacher: str | None = None
    teacher_backbone: str = "convnext_atto.d2_in1k"
    share_tiles: bool = True
    augment: bool = True
    clip_gradients: bool = True


@dataclass(frozen=True)
class Method:
    settings: type[BaseModel]
    """Has a default for every field, and a field called `backbone`."""
    start: Callable[["Context", Any], "Learner"]
    """Builds the network and prepares the data, given the context and the settings."""
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    formerly: Mapping[str, Any] = field(default_factory=dict)
    """The shape of the network in a model whose card is older than these settings."""

    def resolve(
        self, inherited: Mapping[str, Any], preset: str | None, chosen: Mapping[str, Any]
    ) -> BaseModel:
        """The defaults, under a parent's settings, under a preset, under the user's own."""
        if preset is not None and preset not in self.presets:
            known = ", ".join(self.presets) or "none"
            raise TrainingError(f"There is no preset {preset!r}. This method has: {known}.")
        if unknown := sorted(set(chosen) - set(self.settings.model_fields)):
            known = ", ".join(self.settings.model_fields)
            raise TrainingError(f"There is no setting {unknown[0]!r}. This method has: {known}.")
        if inherited:
            inherited = {**self.formerly, **inherited}
        try:
            return self.settings(**{**inherited, **self.presets.get(preset or "", {}), **chosen})
        except ValidationError as error:
            problems = [
                f"Setting {'.'.join(map(str, each['loc']))}: {each['msg']}."
                for each in error.errors()
            ]
            raise TrainingError("\n".join(problems)) from error


def find_method(name: str) -> Method:
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]
    if name not in names:
        raise TrainingError(f"There is no method {name!r}. Choose from: {', '.join(names)}.")
    method: Method = import_module(f"{__name__}.{name}").METHOD
    return method
