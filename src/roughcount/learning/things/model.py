"""A fitted head on the encoder of a model that is already loaded, until it is saved."""

import hashlib
import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors.numpy import save

from roughcount.counting.card import Card
from roughcount.counting.cutting import cut, parse
from roughcount.counting.folder import (
    BUNDLED_NAME,
    CARD,
    GRAPH,
    WEIGHTS,
    ModelFolder,
    ModelSource,
    checksums_in,
)
from roughcount.counting.graph import INPUT, JOINED, TILE_FEATURES, TILES, TiledGraph
from roughcount.counting.model import Model
from roughcount.errors import ModelError
from roughcount.files import cannot_write
from roughcount.learning.things.sheets import KeptTiles
from roughcount.learning.things.stage import Stage
from roughcount.learning.workspace import Workspace, check_output

METHOD = "things"
_NAME = "examples"


@dataclass(frozen=True)
class _Unsaved(ModelFolder):
    """Its `path` is that of the model whose encoder it uses."""

    @property
    def source(self) -> str:
        return _NAME


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(Model):
    base: Model
    head: Stage
    tiles: KeptTiles | None = field(default=None, repr=False)
    """Those of the photo that it was fitted on, which is likely to be counted next."""

    @classmethod
    def of(
        cls, base: Model, head: Stage, card: Card, tiles: KeptTiles | None = None
    ) -> "FittedModel":
        graph = encoder_of(base).with_head(head.session(base.device))
        if tiles:
            graph = graph.with_encoder(tiles.only_reading().around)
        own = hashlib.sha256(pickle.dumps(head)).hexdigest()
        folder = _Unsaved(base.folder.path, card.derive(checksums={GRAPH: own}))
        return cls(folder, graph, _NAME, base.device, base=base, head=head, tiles=tiles)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self.base.folder.source, self.device, self.head, self.card)

    def save(
        self, folder: str | os.PathLike[str], subject: str | None = None, overwrite: bool = False
    ) -> None:
        """Write a model folder that stands alone. `subject` names what it counts."""
        output = Path(folder).resolve()
        check_output(output, overwrite)
        workspace = Workspace(output)
        try:
            with workspace.claimed(METHOD, overwrite):
                write_graph(self.base, self.head, workspace.staged)
                card = self.card.derive(
                    subject=subject or self.card.subject,
                    checksums=checksums_in(workspace.staged),
                )
                (workspace.staged / CARD).write_text(card.model_dump_json(indent=1) + "\n", "utf-8")
                workspace.publish(output)
        except OSError as error:
            raise cannot_write(output, error) from error


def encoder_of(model: Model) -> TiledGraph:
    if not isinstance(model.graph, TiledGraph):
        raise ModelError(
            f"The features of {model.name} know only what it was trained to count. To count from "
            f'examples, use "{BUNDLED_NAME}".'
        )
    return model.graph


def write_graph(base: Model, head: Stage, folder: Path) -> None:
    """One ordinary graph, which holds the weights: the encoder of `base`, and then `head`."""
    path = base.folder.verified(GRAPH)
    model = cut(parse(path.read_bytes(), path), [INPUT], [TILES, TILE_FEATURES, JOINED])
    own = head.model().graph
    model.graph.node.extend(own.node)
    model.graph.initializer.extend(own.initializer)
    model.graph.output.extend(own.output)
    folder.mkdir(exist_ok=True)
    (folder / GRAPH).write_bytes(model.SerializeToString())
    (folder / WEIGHTS).write_bytes(save({}))


def _reopened(base: ModelSource, device: str, head: Stage, card: Card) -> FittedModel:
    return FittedModel.of(Model.open(base, device), head, card)
