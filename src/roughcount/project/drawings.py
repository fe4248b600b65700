"""Zones and lines. A drawing belongs to its picture until the user shares it with others."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import shapely

from roughcount.analysis.zoning import same_shape
from roughcount.errors import InputError
from roughcount.inputs.zones import Zones, zones_in
from roughcount.project.catalogue import Catalogue
from roughcount.project.errors import Outdated
from roughcount.project.file_state import FileState
from roughcount.project.pictures import Pictures
from roughcount.project.shapes import Shape, shapes_of


class Drawings:
    """A drawing never changes. An edit makes a new one, so its key is also its version."""

    def __init__(self, catalogue: Catalogue, pictures: Pictures) -> None:
        self._catalogue, self._pictures = catalogue, pictures
        self._read: dict[str, tuple[Zones, dict[str, str]]] = {}

    def of(self, file: FileState) -> Zones | None:
        return self._drawing(file.drawing)[0] if file.drawing else None

    def shapes(self, file: FileState) -> list[Shape]:
        return shapes_of(*self._drawing(file.drawing)) if file.drawing else []

    def exclusions(self, file: FileState) -> list[object]:
        zones = self.of(file)
        return [each.points for each in zones.zones.values() if each.exclude] if zones else []

    def for_counting(self, file: FileState) -> Zones | None:
        """Only lines must be known as a video is counted, and with them what is left out."""
        zones = self.of(file)
        if not (zones and zones.lines and file.is_video):
            return None
        excluded = [each for each in zones.zones.values() if each.exclude]
        # Names have no bearing on the count.
        return Zones(
            size=zones.size,
            zones={f"zone {number}": each for number, each in enumerate(excluded)},
            lines={f"line {number}": each for number, each in enumerate(zones.lines.values())},
        )

    def sharers(self, file: FileState) -> list[FileState]:
        """All that have the file's drawing, itself among them."""
        if not file.drawing:
            return [file]
        return [each for each in self._catalogue.kept() if each.drawing == file.drawing]

    def draw(
        self, key: str, content: Any, replaces: str | None, name: str, ids: dict[str, str]
    ) -> str | None:
        """`content` is that of a zones file, and `replaces` the drawing that it was made from."""
        size = self._pictures.size(self._catalogue.get(key))
        zones = _checked(content, size, name)
        with self._catalogue.lock:
            file = self._catalogue.get(key)
            if file.drawing != replaces:
                raise Outdated("These zones were changed elsewhere. Here they are as they are now.")
            self._assign(self.sharers(file), drawing := self._new(zones, ids))
        return drawing

    def share(self, key: str, others: Iterable[FileState] | None) -> dict[str, int]:
        """With `others` of its shape, or else with all of its size. Their own zones are kept."""
        size, fitting, misfits = self._pictures.size(self._catalogue.get(key)), [], 0
        for other in self._catalogue.listed() if others is None else others:
            own = self._pictures.size_if_readable(other)
            if own == size or (own and others is not None and same_shape(own, size)):
                fitting.append(other.id)
            elif others is not None:
                misfits += 1
        with self._catalogue.lock:
            drawing = self._catalogue.get(key).drawing
            found = [x for x in map(self._catalogue.find, fitting) if x and x.drawing != drawing]
            self._assign(free := [each for each in found if not each.drawing], drawing)
        return {"shared": len(free), "have_their_own": len(found) - len(free), "misfits": misfits}

    def unshare(self, key: str, keep_on_others: bool) -> None:
        """Make the drawing the file's own. The others keep theirs, or are left without."""
        with self._catalogue.lock:
            file = self._catalogue.get(key)
            if keep_on_others and file.drawing:
                self._assign([file], self._new(*self._drawing(file.drawing)))
            else:
                self._assign([each for each in self.sharers(file) if each.id != key], None)

    def tidy(self, former: Iterable[FileState]) -> None:
        """Delete those drawings of the `former` files that nothing has any more."""
        used = {each.drawing for each in self._catalogue.kept()}
        with self._catalogue.store.transaction():
            for drawing in filter(None, {each.drawing for each in former} - used):
                self._catalogue.store.set_note(_note(drawing), None)
                self._read.pop(drawing, None)

    def _drawing(self, drawing: str) -> tuple[Zones, dict[str, str]]:
        if drawing not in self._read:
            content = self._catalogue.store.note(_note(drawing))
            ids = content.pop("ids", {})
            self._read[drawing] = Zones(**content), ids
        return self._read[drawing]

    def _new(self, zones: Zones, ids: dict[str, str]) -> str | None:
        if not (zones.zones or zones.lines or zones.ground):
            return None
        drawing = uuid.uuid4().hex[:12]
        with self._catalogue.store.transaction():
            self._catalogue.store.set_note(_note(drawing), zones_file(zones) | {"ids": ids})
        return drawing

    def _assign(self, files: list[FileState], drawing: str | None) -> None:
        self._catalogue.put(*(self._with(file, drawing) for file in files))
        self.tidy(files)

    def _with(self, old: FileState, drawing: str | None) -> FileState:
        new = old.but(drawing=drawing)
        if old.marks and old.is_checked and not self._still_hidden(old, new):
            # Nobody has checked the part that comes back into the count.
            marks = old.marks.model_copy(update={"checked": False})
            new = new.but(marks=marks, edits=old.edits + 1)
        return new if self.for_counting(new) == self.for_counting(old) else new.outdated()

    def _still_hidden(self, old: FileState, new: FileState) -> bool:
        return all(outline in self.exclusions(new) for outline in self.exclusions(old))


def zones_file(zones: Zones) -> dict[str, Any]:
    return {"size": zones.size, "zones": {}} | zones.model_dump(mode="json", exclude_defaults=True)


def _note(drawing: str) -> str:
    return f"drawing {drawing}"


def _checked(content: Any, size: tuple[int, int], source: str) -> Zones:
    """What a hand on a mouse can get wrong is said in its own terms."""
    if isinstance(content, dict) and "type" in content and "size" not in content:
        raise InputError("The page takes no GeoJSON zones. Give them to `roughcount count`.")
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for name, zone in content["zones"].items():
            if not shapely.Polygon(zone["points"]).is_valid:
                raise InputError(
                    f"The outline of “{name}” would cross itself or enclose nothing. "
                    "Its corners must go round it in order."
                )
    zones = zones_in(content, source)
    if not same_shape(zones.size, size):
        raise InputError(
            f"These zones were drawn on {zones.size[0]:g} x {zones.size[1]:g} pixels, and this "
            f"picture has another shape: {size[0]} x {size[1]}."
        )
    return zones
