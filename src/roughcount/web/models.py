"""The model that the page counts with, and those that it may switch to."""

from pathlib import Path

from roughcount.counting.folder import CARD
from roughcount.errors import ModelError
from roughcount.inputs.discovery import natural_key
from roughcount.pipeline.counter import Counter, load

_PREFIX = "roughcount-model-"


class Models:
    """The model that the server started with, and those trained into the served folder."""

    def __init__(self, first: Counter, folder: Path | None) -> None:
        self._first, self._folder = first.folder.path.resolve(), folder
        self.counter = first

    @property
    def current(self) -> str:
        return self.counter.folder.path.resolve().name

    def paths(self) -> dict[str, Path]:
        cards = self._folder.glob(f"{_PREFIX}*/{CARD}") if self._folder else ()
        trained = sorted((card.parent for card in cards), key=lambda path: natural_key(path.name))
        return {path.name: path for path in [*trained, self._first]}

    def switch(self, name: str) -> None:
        if name not in self.paths():
            raise ModelError(f"There is no model {name!r}. Choose from: {', '.join(self.paths())}.")
        self.counter = load(self.paths()[name])

    def unused_path(self) -> Path:
        assert self._folder is not None
        number = 1
        while (path := self._folder / f"{_PREFIX}{number}").exists():
            number += 1
        return path
