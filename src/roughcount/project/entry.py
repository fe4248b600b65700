"""What is kept about one photo or video. It is the state of the file's source in the store."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from roughcount.counting.scale import Scale
from roughcount.inputs.discovery import Kind
from roughcount.project.home import SENT, UPLOADS


class Marks(BaseModel):
    model_config = ConfigDict(frozen=True)

    points: tuple[tuple[float, float], ...]
    checked: bool
    photo: str
    """The fingerprint of the photo that they were set on."""


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    """Its path below the folder."""
    title: str
    """What people call it. An upload keeps the name that it came with."""
    kind: Kind
    stamp: str = ""
    """Changes when the file does."""
    size: tuple[int, int] | None = None

    state: Literal["offered", "waiting", "counting", "done"] = "offered"
    asked: float = 0.0
    run: str = ""
    """Names one attempt to count. What a replaced attempt still finds is thrown away."""
    interval: float = 1.0
    scale: Scale | None = None
    rows: int = 0
    error: str | None = None
    kept_bytes: int = 0
    """Of its maps and pictures."""

    drawing: str | None = None
    marks: Marks | None = None
    edits: int = 0
    """How often the marks have changed."""

    def but(self, **changes: Any) -> "Entry":
        return self.model_copy(update=changes)

    def as_new(self) -> "Entry":
        """Without its counts, zones and marks."""
        return new_entry(self.name, self.kind, self.stamp, self.title).but(edits=self.edits + 1)

    @property
    def is_video(self) -> bool:
        return self.kind is Kind.VIDEO

    @property
    def is_upload(self) -> bool:
        return self.name.startswith(f"{UPLOADS}/")

    @property
    def is_sent(self) -> bool:
        """A program sent it to be counted once. The page does not list it."""
        return self.name.startswith(f"{SENT}/")

    @property
    def is_pending(self) -> bool:
        return self.state in ("waiting", "counting")

    @property
    def needs_scale(self) -> bool:
        """The model was taught on another size, and only the user knows how the two relate."""
        return "--scale keep" in (self.error or "")

    @property
    def is_checked(self) -> bool:
        return bool(self.marks and self.marks.checked)


def id_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def new_entry(name: str, kind: Kind, stamp: str = "", title: str | None = None) -> Entry:
    title = title or name.removeprefix(f"{UPLOADS}/")
    return Entry(id=id_of(name), name=name, title=title, kind=kind, stamp=stamp)


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size:x}-{status.st_mtime_ns:x}"
