"""Totals of several photos or a pan. Each is kept with its report, under the model that made it."""

import shutil
import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from roughcount.analysis.spot_checks.check import SpotResult
from roughcount.analysis.totals.total import Part, Total
from roughcount.core.text import rounded
from roughcount.counting.model import Model
from roughcount.files import write_text
from roughcount.inputs.zones import Zones
from roughcount.outputs.total_text import caveats, detail_rows, group_title, picture_rows
from roughcount.pipeline.counter import Counter
from roughcount.pipeline.packed_totals import packed_total, unpacked_total
from roughcount.pipeline.settings import ZonesSource
from roughcount.project.catalogue import Catalogue
from roughcount.project.drawings import Drawings, zones_file
from roughcount.project.errors import Missing
from roughcount.project.file_state import FileState
from roughcount.project.models import Models
from roughcount.project.tasks import Task, TaskRunner

_NOTE = "totals"
_REPORT, _PACKED = "report.html", "total.npz"


class Totals:
    def __init__(
        self, catalogue: Catalogue, tasks: TaskRunner, models: Models, drawings: Drawings
    ) -> None:
        self._catalogue, self._tasks, self._models = catalogue, tasks, models
        self._drawings = drawings
        self._folder = catalogue.home.hidden / "totals"
        self._totals: dict[str, dict[str, Any]] = catalogue.store.note(_NOTE) or {}
        for key in [key for key, each in self._totals.items() if each["state"] == "running"]:
            self._fail(key, "The server stopped before this total was made.")

    def listed(self) -> list[dict[str, Any]]:
        def progress(key: str) -> dict[str, Any]:
            task = self._tasks.find(key)
            return {"stage": task.stage, "fraction": task.fraction} if task else {}

        with self._catalogue.lock:
            return [{"id": key, **x, **progress(key)} for key, x in reversed(self._totals.items())]

    def start(
        self, files: Sequence[FileState], different_people: bool, replaces: str | None = None
    ) -> str:
        """Totals are made one by one. The one that it `replaces` goes once this one is made."""
        with self._catalogue.lock:
            asked = {"files": [each.id for each in files], "different_people": different_people}
            for key, each in self._totals.items():
                if each["state"] == "running" and asked.items() <= each.items():
                    return key
            key, model = uuid.uuid4().hex[:12], self._models.current
            self._totals[key] = asked | {
                "state": "running",
                "titles": [each.title for each in files],
                "model": model.name,
                "made": datetime.now().astimezone().isoformat(timespec="seconds"),
            }
            self._save()
        work = partial(self._make, key, files, model, different_people, replaces)
        self._tasks.start(key, work, partial(self._fail, key), lane="totals")
        return key

    def add_up(self, key: str) -> str:
        """Make the total again, now that its groups are known to show different people."""
        return self.start(self.files(key), different_people=True, replaces=key)

    def files(self, key: str) -> list[FileState]:
        if not (total := self._totals.get(key)):
            raise Missing("This total is no longer there.")
        self._catalogue.scan()
        files = list(map(self._catalogue.find, total["files"]))
        if gone := [title for title, file in zip(total["titles"], files, strict=True) if not file]:
            raise Missing(f"No longer in the folder: {', '.join(gone)}. The total is as it was.")
        return list(filter(None, files))

    def total(self, key: str) -> Total:
        """With its pictures' paths as they are now, since the folder may have moved."""
        if not (packed := self.file(key, _REPORT).with_name(_PACKED)).exists():
            raise Missing("An earlier release made this total. Tick its files and make it again.")
        return _with_paths(unpacked_total(packed.read_bytes()), self._catalogue.home.path)

    def report(self, key: str, check: SpotResult | None, blur: bool) -> str:
        from roughcount.outputs.reports.total import total_html

        if check or blur:
            return total_html(self.total(key), check=check, blur=blur)
        return self.file(key, _REPORT).read_text(encoding="utf-8")

    def file(self, key: str, name: str) -> Path:
        if key in self._totals and (path := self._folder / key / name).is_file():
            return path
        raise Missing("This total is no longer there.")

    def remove(self, keys: Collection[str]) -> None:
        with self._catalogue.lock:
            for key in self._totals.keys() & keys:
                self._tasks.cancel(key)
                del self._totals[key]
                shutil.rmtree(self._folder / key, ignore_errors=True)
            self._save()

    def showing(self, files: Sequence[FileState]) -> list[str]:
        """The totals whose reports hold pictures of these files."""
        keys = {each.id for each in files}
        return [each["id"] for each in self.listed() if keys.intersection(each["files"])]

    def _make(
        self,
        key: str,
        files: Sequence[FileState],
        model: Model,
        different_people: bool,
        replaces: str | None,
        task: Task,
    ) -> None:
        from roughcount.pipeline.totalling import total

        drawn_on, zones = self._zones(files)
        found = total(
            [self._catalogue.path(each) for each in files],
            Counter(model),
            different_people=different_people,
            zones=zones,
            scale=next((each.scale for each in files if each.scale), None),
            progress=task,
        )
        task.update("Writing the report", 1.0)
        self._write(key, found)
        with self._catalogue.lock:
            if replaces and key in self._totals:
                self.remove([replaces])
            self._finish(key, self._described(found, files, drawn_on))

    def _zones(self, files: Sequence[FileState]) -> tuple[FileState | None, ZonesSource]:
        """Those of the first photo that has any. `total` carries them over to the others."""
        for file in files:
            if not file.is_video and (zones := self._zones_of(file)):
                return file, zones_file(zones) | {"picture": str(self._catalogue.path(file))}
        return None, None

    def _zones_of(self, file: FileState) -> Zones | None:
        return zones if (zones := self._drawings.of(file)) and zones.zones else None

    def _fail(self, key: str, error: str) -> None:
        self._finish(key, {"error": self._catalogue.home.relative(error)})

    def _write(self, key: str, total: Total) -> None:
        from roughcount.outputs.reports.joined_picture import joined_picture
        from roughcount.outputs.reports.total import total_html

        write_text(self._folder / key / _REPORT, total_html(total))
        named = _with_paths(total, self._catalogue.home.name_of)
        (self._folder / key / _PACKED).write_bytes(packed_total(named))
        for number, group in enumerate(total.groups):
            joined = joined_picture(group, total.parts.index(group.parts[0]) + 1)
            joined.save(self._folder / key / f"{number}.jpg", quality=88)

    def _described(
        self, total: Total, files: Sequence[FileState], drawn_on: FileState | None
    ) -> dict[str, Any]:
        short, figures = self._catalogue.home.relative, total.to_dict()
        notes = [*caveats(total, remedy="say so below"), *total.left_out]
        if drawn_on:
            notes.append(f"The zones of {drawn_on.title} were carried over to the other pictures.")
        if unused := [x.title for x in files if x is not drawn_on and self._zones_of(x)]:
            notes.append(f"Not used: the zones of {', '.join(unused)}.")
        if any(each.marks for each in files):
            notes.append("A total does not use your marks.")
        text = None
        if total.count is not None:  # Rounded as in the report.
            largest = max(part.added for part in total.parts)
            count, low, high = rounded(figures["count"], figures["low"], figures["high"], largest)
            text = {"count": f"{count:,}", "range": f"{low:,} to {high:,}"}
        groups = [
            {
                "title": group_title(total, group),
                "rows": [list(map(short, row)) for row in picture_rows(total, group)],
            }
            for group in total.groups
        ]
        return {x: figures[x] for x in ("count", "low", "high", "classes") if x in figures} | {
            "text": text,
            "groups": groups,
            "zone_rows": detail_rows(total)[len(total.classes) :],
            "notes": list(map(short, notes)),
        }

    def _finish(self, key: str, outcome: dict[str, Any]) -> None:
        with self._catalogue.lock:
            if key in self._totals:
                self._totals[key] |= outcome | {"state": "done"}
                self._save()
            else:
                shutil.rmtree(self._folder / key, ignore_errors=True)

    def _save(self) -> None:
        with self._catalogue.store.transaction():
            self._catalogue.store.set_note(_NOTE, self._totals)
        self._catalogue.changed()


def _with_paths(total: Total, change: Callable[[str], str | Path]) -> Total:
    sources = {each: replace(each, path=str(change(each.path))) for each in total.sources}

    def moved(part: Part) -> Part:
        source = sources[part.source]
        return replace(part, source=source, estimate=replace(part.estimate, path=source.path))

    groups = tuple(replace(each, parts=tuple(map(moved, each.parts))) for each in total.groups)
    return replace(total, groups=groups, sources=tuple(sources.values()))
