"""The model that the project counts with, and those that it may switch to."""

import re
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from roughcount.counting.card import checksum
from roughcount.counting.folder import BUNDLED_NAME, CARD, ModelFolder, available_models
from roughcount.counting.model import Model
from roughcount.errors import ModelError
from roughcount.inputs.discovery import natural_key
from roughcount.project.catalogue import Catalogue

_PREFIX = "roughcount-model-"


class Models:
    """Every listed count is by the `current` model. A switch puts the others aside."""

    def __init__(self, catalogue: Catalogue, given: str | None) -> None:
        """`given` is `--model`. It overrules the last choice unless that was made under it."""
        self._catalogue, self._own = catalogue, catalogue.home.own
        self._known: dict[str, str] = {name: name for name in available_models()}
        self._notice: str | None = None
        kept = catalogue.store.note("model") or {}
        self._given = given if given in (None, *self._known) else str(Path(given or "").resolve())
        self._counted_with: str = kept.get("identity", "")
        first = self._given or BUNDLED_NAME
        if given:
            self._offer(first)
        if kept and self._given in (None, kept["given"]):
            # Trained models go by name, so that the folder can be moved.
            chosen = self.sources().get(kept["name"], kept["source"])
            try:
                self._use(self._offer(chosen))
                return
            except ModelError as error:
                self._notice = f"{Path(first).name} is counting in place of {kept['name']}. {error}"
        self._use(self._offer(first))

    def sources(self) -> dict[str, str]:
        """What `Model.open` takes for each name."""
        # A folder with a suffix is the workspace of a training.
        found = [card.parent for card in self._own.glob(f"[!.]*/{CARD}") if not card.parent.suffix]
        found.sort(key=lambda path: natural_key(path.name))
        return self._known | {x.name: str(x) for x in found if x.name not in self._known}

    def notice(self) -> str | None:
        try:
            self.current_folder()
        except ModelError as error:
            return str(error)
        return self._notice

    def current_folder(self) -> Path:
        """A model goes on counting without its folder, but training needs that."""
        if ((folder := self.current.folder.path) / CARD).is_file():
            return folder
        for name, source in self.sources().items():
            with suppress(OSError):
                if self._counted_with.endswith(checksum(Path(source, CARD))):
                    raise ModelError(f"{self.name} has been renamed. Choose {name} at the top.")
        raise ModelError(f"The folder of {self.name} has gone. Choose another model at the top.")

    def switch(self, name: str) -> None:
        if name not in (sources := self.sources()):
            raise ModelError(f"There is no model {name!r}. Choose from: {', '.join(sources)}.")
        self._use(name)
        self._notice = None

    def unused_path(self, name: str = "") -> Path:
        """Such as roughcount-model-2, or with a `name` roughcount-model-logs."""
        stem = "-".join(re.findall(r"[^\W_]+", name))[:40]
        numbered = (f"{stem}-{number}".lstrip("-") for number in count(2 if stem else 1))
        paths = (self._own / f"{_PREFIX}{end}" for end in chain([stem], numbered) if end)
        return next(path for path in paths if not path.exists())

    def _offer(self, source: str) -> str:
        """The name under which the model is listed. Another folder may have its own name."""
        for name in (Path(source).name, source):
            if self.sources().get(name, source) == source:
                break
        if source not in self.sources().values():
            ModelFolder.open(source)
            self._known[name] = source
        return name

    def _use(self, name: str) -> None:
        source, catalogue = self.sources()[name], self._catalogue
        model = Model.open(source)
        identity = f"{model.name} {checksum(model.folder.path / CARD)}"
        note = {"name": name, "source": source, "given": self._given, "identity": identity}
        with catalogue.lock:
            if identity != self._counted_with:
                counted = [x for x in catalogue.kept() if x.state != "offered" or x.earlier]
                old = self._counted_with
                catalogue.put(*(x.switched(old, identity) for x in counted if not x.is_sent))
            with catalogue.store.transaction():
                catalogue.store.set_note("model", note)
            self.name, self.current, self._counted_with = name, model, identity
            catalogue.changed()
