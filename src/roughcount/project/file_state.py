"""What is kept about one photo or video. It is the state of the file's source in the store."""

import hashlib
import uuid
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from roughcount.counting.scale import Scale
from roughcount.inputs.discovery import Kind
from roughcount.project.home import FRAMES, SENT, UPLOADS


class Marks(BaseModel):
    model_config = ConfigDict(frozen=True)

    points: tuple[tuple[float, float], ...]
    checked: bool
    photo: str
    """The fingerprint of the photo that they were set on."""


class Example(BaseModel):
    """A box round a thing, or a tap, which has no width: a mark that was added or removed."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    box: tuple[float, float, float, float]
    like: bool = True
    kind: int = Field(default=0, ge=0)
    """Its class's place among the `classes`."""


class Examples(BaseModel):
    """What someone has shown on a photo, to have something else counted."""

    model_config = ConfigDict(frozen=True)

    classes: tuple[Annotated[str, Field(max_length=40)], ...] = Field(min_length=1, max_length=10)
    """Their names, which may be blank."""
    items: tuple[Example, ...] = Field(max_length=2000)
    photo: str = ""
    """The fingerprint of the photo that they were set on."""

    @model_validator(mode="after")
    def _has_the_classes(self) -> Self:
        if any(each.kind >= len(self.classes) for each in self.items):
            raise ValueError("an example has no class")
        return self

    @property
    def has_box(self) -> bool:
        return any(each.like and each.box[2] for each in self.items)

    @property
    def class_names(self) -> list[str]:
        """One kind of thing has none."""
        names = [name or f"class {number}" for number, name in enumerate(self.classes, 1)]
        return names if len(names) > 1 else []


class Counts(BaseModel):
    """What one model has made of a file."""

    model_config = ConfigDict(frozen=True)

    state: Literal["offered", "waiting", "counting", "done"] = "offered"
    run: str = ""
    """Names one attempt to count. What a replaced attempt still finds is thrown away."""
    source: str | None = None
    """The source in the store that holds the estimates, if that is not the file's own."""
    scale: Scale | None = None
    rows: int = 0
    error: str | None = None
    needs_scale: bool = False
    """The model was taught on another size, and only the user knows how the two relate."""
    kept_bytes: int = 0
    """Of its maps and pictures."""


class FileState(Counts):
    """Its own counts are by the model in use."""

    id: str
    name: str
    """Its path below the folder."""
    title: str
    """What people call it. An upload keeps the name that it came with."""
    kind: Kind
    stamp: str = ""
    """Changes when the file does."""
    size: tuple[int, int] | None = None

    asked: float = 0.0
    interval: float = 1.0
    earlier: dict[str, Counts] = {}
    """By other models, for when one of them is chosen again."""

    drawing: str | None = None
    marks: Marks | None = None
    edits: int = 0
    """How often the marks have changed."""
    examples: Examples | None = None
    example_edits: int = 0

    def but(self, **changes: Any) -> "FileState":
        return self.model_copy(update=changes)

    def afresh(self, **changes: Any) -> "FileState":
        """Without its counts by the model in use, and waiting for new ones."""
        run = uuid.uuid4().hex[:8]
        counts = Counts(state="waiting", run=run, source=f"{run} of {self.id}", scale=self.scale)
        return self.but(**dict(counts) | changes)

    def switched(self, old: str, new: str) -> "FileState":
        """Under another model. `old` and `new` tell the two apart."""
        earlier = dict(self.earlier)
        if self.state == "done":
            earlier[old] = Counts(**{name: getattr(self, name) for name in Counts.model_fields})
        if counts := earlier.pop(new, None):
            return self.but(**dict(counts), earlier=earlier)
        return self if self.state == "offered" else self.afresh(scale=None, earlier=earlier)

    def outdated(self) -> "FileState":
        """After a change that no model's counts outlive."""
        return self.but(earlier={}) if self.state == "offered" else self.afresh(earlier={})

    def as_new(self) -> "FileState":
        """Without its counts, zones, marks and examples."""
        new = new_file(self.name, self.kind, self.stamp, self.title)
        return new.but(edits=self.edits + 1, example_edits=self.example_edits + 1)

    @property
    def is_video(self) -> bool:
        return self.kind is Kind.VIDEO

    @property
    def is_upload(self) -> bool:
        return self.name.startswith(f"{UPLOADS}/")

    @property
    def is_copy(self) -> bool:
        """The page put it into the folder, and so may delete it."""
        return self.name.startswith((f"{UPLOADS}/", f"{FRAMES}/", f"{SENT}/"))

    @property
    def is_sent(self) -> bool:
        """A program sent it to be counted once. The page does not list it."""
        return self.name.startswith(f"{SENT}/")

    @property
    def is_pending(self) -> bool:
        return self.state in ("waiting", "counting")

    @property
    def sources(self) -> set[str]:
        """In the store, of all its estimates."""
        return {each.source or self.name for each in (self, *self.earlier.values()) if each.rows}

    @property
    def is_checked(self) -> bool:
        return bool(self.marks and self.marks.checked)


def id_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def new_file(name: str, kind: Kind, stamp: str = "", title: str | None = None) -> FileState:
    title = title or name.removeprefix(f"{UPLOADS}/")
    return FileState(id=id_of(name), name=name, title=title, kind=kind, stamp=stamp)


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size:x}-{status.st_mtime_ns:x}"
