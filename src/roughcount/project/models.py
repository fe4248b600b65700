"""The model that the project counts with, and those that it may switch to."""

from pathlib import Path

from roughcount.counting.card import checksum
from roughcount.counting.folder import BUNDLED_NAME, CARD, ModelFolder, available_models
from roughcount.counting.model import Model
from roughcount.errors import ModelError
from roughcount.inputs.discovery import natural_key
from roughcount.project.catalogue import Catalogue, afresh

_PREFIX = "roughcount-model-"


class Models:
    """Every listed count is by the `current` model: a switch takes the others away at once."""

    def __init__(self, catalogue: Catalogue, given: str | None) -> None:
        """`given` is `--model`. It overrules the last choice unless that was made under it."""
        self._catalogue, self._own = catalogue, catalogue.home.own
        self._known: dict[str, str] = {name: name for name in available_models()}
        self.notice: str | None = None
        kept = catalogue.store.note("model") or {}
        self._given = given if given in (None, *self._known) else str(Path(given or "").resolve())
        self._counted_with = kept.get("identity")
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
                self.notice = f"{Path(first).name} is counting in place of {kept['name']}. {error}"
        self._use(self._offer(first))

    def sources(self) -> dict[str, str]:
        """What `Model.open` takes for each name."""
        cards = self._own.glob(f"{_PREFIX}*/{CARD}")
        trained = [card.parent for card in cards if not card.parent.suffix]
        trained.sort(key=lambda path: natural_key(path.name))
        return self._known | {path.name: str(path) for path in trained}

    def switch(self, name: str) -> None:
        if name not in (sources := self.sources()):
            raise ModelError(f"There is no model {name!r}. Choose from: {', '.join(sources)}.")
        self._use(name)
        self.notice = None

    def unused_path(self) -> Path:
        number = 1
        while (path := self._own / f"{_PREFIX}{number}").exists():
            number += 1
        return path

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
                counted = [x for x in catalogue.kept() if x.state != "offered" and not x.is_sent]
                catalogue.put(*(afresh(entry, scale=None) for entry in counted))
            with catalogue.store.transaction():
                catalogue.store.set_note("model", note)
            self.name, self.current, self._counted_with = name, model, identity
            catalogue.changed()
