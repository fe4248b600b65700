"""Totals of several photos or a pan. Each is kept with its report, under the model that made it."""

import logging
import shutil
import threading
import uuid
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from roughcount.analysis.totals.total import Total
from roughcount.core.text import count_and_range
from roughcount.counting.model import Model
from roughcount.errors import RoughcountError
from roughcount.files import write_text
from roughcount.outputs.total_text import caveats, group_title, picture_rows
from roughcount.pipeline.counter import Counter
from roughcount.project.catalogue import Catalogue
from roughcount.project.entry import Entry
from roughcount.project.errors import Missing, Outdated
from roughcount.project.models import Models
from roughcount.project.relay import Abandoned, Relay

_NOTE = "totals"


class Totals:
    def __init__(self, catalogue: Catalogue, models: Models) -> None:
        self._catalogue, self._models = catalogue, models
        self._folder = catalogue.home.hidden / "totals"
        self._totals: dict[str, dict[str, Any]] = catalogue.store.note(_NOTE) or {}
        self._joining = threading.Lock()
        self._closed = False
        for key in [key for key, each in self._totals.items() if each["state"] == "running"]:
            self._finish(key, {"error": "The server stopped before this total was made."})

    def close(self) -> None:
        self._closed = True
        with self._joining:
            pass

    def listed(self) -> list[dict[str, Any]]:
        with self._catalogue.lock:
            return [{"id": key, **each} for key, each in reversed(self._totals.items())]

    def start(self, entries: Sequence[Entry], different_people: bool) -> str:
        """Asking again for a total that is being made does not start another."""
        with self._catalogue.lock:
            asked = {"files": [each.id for each in entries], "different_people": different_people}
            for key, each in self._totals.items():
                if each["state"] == "running":
                    if asked.items() <= each.items():
                        return key
                    raise Outdated("Another total is being made. Wait for it, or remove it.")
            key, model = uuid.uuid4().hex[:12], self._models.current
            self._totals[key] = asked | {
                "state": "running",
                "titles": [each.title for each in entries],
                "model": model.name,
                "made": datetime.now().astimezone().isoformat(timespec="seconds"),
            }
            self._save()
        work = (key, entries, model, different_people)
        threading.Thread(target=self._make, args=work, daemon=True).start()
        return key

    def file(self, key: str, name: str) -> Path:
        if key in self._totals and (path := self._folder / key / name).is_file():
            return path
        raise Missing("This total is no longer there.")

    def remove(self, keys: Collection[str]) -> None:
        with self._catalogue.lock:
            for key in self._totals.keys() & keys:
                del self._totals[key]
                shutil.rmtree(self._folder / key, ignore_errors=True)
            self._save()

    def showing(self, entries: Sequence[Entry]) -> list[str]:
        """The totals whose reports hold pictures of these files."""
        files = {each.id for each in entries}
        return [each["id"] for each in self.listed() if files.intersection(each["files"])]

    def _report(self, key: str, stage: str, fraction: float) -> None:
        with self._catalogue.lock:
            if self._closed or key not in self._totals:
                raise Abandoned
            self._totals[key] |= {"stage": stage, "fraction": fraction}
            self._catalogue.changed()

    def _make(self, key: str, entries: Sequence[Entry], model: Model, different: bool) -> None:
        from roughcount.pipeline.totalling import total

        with self._joining:
            try:
                found = total(
                    [self._catalogue.path(each) for each in entries],
                    Counter(model),
                    different_people=different,
                    scale=next((each.scale for each in entries if each.scale), None),
                    progress=Relay(partial(self._report, key)),
                )
                self._write(key, found)
                outcome = self._described(found, entries)
            except Abandoned:
                return
            except (RoughcountError, OSError) as error:
                outcome = {"error": self._catalogue.home.relative(str(error))}
            except Exception as error:
                logging.getLogger(__name__).exception("A total failed")
                outcome = {"error": f"The total failed ({error!r})."}
            self._finish(key, outcome)

    def _write(self, key: str, total: Total) -> None:
        from roughcount.outputs.reports.joined_picture import joined_picture
        from roughcount.outputs.reports.total import total_html

        self._report(key, "Writing the report", 1.0)
        write_text(self._folder / key / "report.html", total_html(total))
        for number, group in enumerate(total.groups):
            joined = joined_picture(group, total.parts.index(group.parts[0]) + 1)
            joined.marked.save(self._folder / key / f"{number}.jpg", quality=88)

    def _described(self, total: Total, entries: Sequence[Entry]) -> dict[str, Any]:
        short, figures = self._catalogue.home.relative, total.to_dict()
        notes = [*caveats(total, remedy="say so below"), *total.left_out]
        if any(each.drawing or each.marks for each in entries):
            notes.append("A total is of the whole pictures. It uses neither zones nor your marks.")
        numbers = [figures[name] for name in ("count", "low", "high")]
        text = None if total.count is None else count_and_range(*numbers)
        groups = [
            {
                "title": group_title(total, group),
                "rows": [list(map(short, row)) for row in picture_rows(total, group)],
            }
            for group in total.groups
        ]
        return dict(zip(("count", "low", "high"), numbers, strict=True)) | {
            "text": text and {"count": text[0], "range": text[1]},
            "groups": groups,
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
