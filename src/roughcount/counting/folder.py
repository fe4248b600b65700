"""Opening a model folder, and refusing one that is damaged or from a newer release."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from roughcount.counting.card import FORMAT_VERSION, Card, checksum
from roughcount.counting.upgrade import upgraded
from roughcount.errors import ModelError

CARD = "card.json"
GRAPH = "model.onnx"
WEIGHTS = "weights.safetensors"
BRANCH = "branch.onnx"

BUNDLED_NAME = "bundled"
FAST_NAME = "fast"
_SHIPPED = {
    name: Path(__file__).parent.parent / "models" / name for name in (BUNDLED_NAME, FAST_NAME)
}

ModelSource = str | os.PathLike[str] | None


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    card: Card

    @classmethod
    def open(cls, model: ModelSource = None) -> "ModelFolder":
        """Open a folder. The text "bundled" or "fast" names a shipped one, and `None` the first."""
        model = BUNDLED_NAME if model is None else model
        path = _SHIPPED.get(model, Path(model)) if isinstance(model, str) else Path(model)
        if not path.is_dir():
            raise ModelError(
                f"{path} is not a model folder. Give a folder that `roughcount train` wrote, "
                f'"{BUNDLED_NAME}" or "{FAST_NAME}".'
            )
        return cls(path.absolute(), _read_card(path))

    @property
    def source(self) -> str | Path:
        """What opens it again. A shipped one is found on any machine."""
        return next((name for name, path in _SHIPPED.items() if path == self.path), self.path)

    def verified(self, name: str) -> Path:
        """The path of one of the model's files, once it matches the card's checksum."""
        file = self.path / name
        try:
            intact = checksum(file) == self.card.checksums.get(name)
        except OSError as error:
            raise _damaged(self.path, f"{name} cannot be read ({error.strerror})") from error
        if not intact:
            raise _damaged(self.path, f"{name} does not match its checksum in {CARD}")
        return file


def checksums_in(folder: Path) -> dict[str, str]:
    """Of the files that a card vouches for."""
    files = [folder / name for name in (GRAPH, WEIGHTS, BRANCH)]
    return {file.name: checksum(file) for file in files if file.exists()}


def available_models() -> list[str]:
    """The names of the shipped models: the accurate one, and the quick one."""
    return list(_SHIPPED)


def _read_card(folder: Path) -> Card:
    try:
        content = json.loads((folder / CARD).read_bytes())
    except FileNotFoundError as error:
        raise ModelError(f"{folder} is not a model folder: it has no {CARD}.") from error
    except OSError as error:
        raise _damaged(folder, f"{CARD} cannot be read ({error.strerror})") from error
    except (ValueError, RecursionError) as error:
        raise _damaged(folder, f"{CARD} is not valid JSON ({error})") from error
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int) or version < 1:
        raise _damaged(folder, f"{CARD} has no format version")
    if version > FORMAT_VERSION:
        raise ModelError(
            f"The model in {folder} has format version {version}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade to a newer roughcount to use it."
        )
    try:
        return Card.model_validate(upgraded(content))
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(str(part) for part in problem["loc"])
        raise _damaged(folder, f"in {CARD}, {field}: {problem['msg'].lower()}") from error


def _damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(f"The model in {folder} is damaged: {cause}. Copy or train it again.")
