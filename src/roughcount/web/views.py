"""A project as the JSON that the page draws."""

from typing import Any

from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.core.limits import WHOLE_PICTURE
from roughcount.core.text import count_and_range
from roughcount.pipeline.watch.status import recent_events
from roughcount.project.active_learner import FEWEST_GUESSES
from roughcount.project.file_state import FileState
from roughcount.project.guesses import as_typed
from roughcount.project.marking import MOST_MARKS
from roughcount.project.project import Project
from roughcount.project.spot_checks import SpotCheckState
from roughcount.project.taping import grid_of
from roughcount.project.watched import Camera

_CHART_POINTS = 500
_MOST_BAD_ROWS = 50
_EVENTS_SHOWN = 3


def worded(record: Record) -> Record:
    """The record, with each count also as rounded `text` for people, in zones and classes too."""
    record = dict(record)
    for group in ("zones", "classes"):
        if group in record:
            record[group] = {name: worded(each) for name, each in record[group].items()}
    if record.get("count") is not None:
        count, spread = count_and_range(record["count"], record["low"], record["high"])
        record["text"] = {"count": count, "range": spread}
    if "classes" in record:  # A browser would reorder names that are numbers.
        record["class_names"] = list(record["classes"])
    return record


def shown(estimate: Estimate) -> Record:
    record = worded(estimate.to_dict())
    if estimate.counted:
        record |= {"size": estimate.map.size, "unfamiliarity": round(estimate.unfamiliarity, 2)}
    return record


def named(file: FileState) -> dict[str, Any]:
    return file.model_dump(include={"id", "name", "title", "kind", "stamp"})


def list_item(project: Project, file: FileState) -> dict[str, Any]:
    """A video goes by its fullest moment."""
    records = project.results.records(file)
    peak = max(records, key=lambda each: each["count"] or 0, default=None)
    return named(file) | {
        "copy": file.is_copy,
        "state": file.state,
        "fraction": project.queue.fraction(file),
        "error": project.results.error(file),
        "checked": file.is_checked,
        "drawing": file.drawing,
        "peak": peak and worded(peak),
    }


def detail(project: Project, key: str, row: int, with_marks: bool) -> dict[str, Any]:
    size = project.pictures.size_if_readable(project.catalogue.get(key))
    with project.catalogue.lock:
        file = project.catalogue.get(key)
        records, zones = project.results.records(file), project.drawings.of(file)
        row = max(0, min(row, len(records) - 1))
        view = list_item(project, file) | {
            "size": size,
            "scale": file.scale,
            "needs_scale": file.needs_scale,
            "run": file.run,
            "rows": file.rows,
            "row": row,
            "every": file.interval,
            "record": worded(records[row]) if records else None,
            "series": _series(records) if file.is_video else None,
            "crossed": records[-1].get("lines") if records else None,
            "shapes": [each.model_dump() for each in project.drawings.shapes(file)],
            "drawn_size": zones.size if zones else size,
            "sharers": len(project.drawings.sharers(file)),
            "edits": file.edits,
            "marks": file.marks and file.marks.points,
            "corrected": file.marks is not None,
            "examples": file.examples,
            "example_edits": file.example_edits,
        }
        has_map = records and file.rows and not view["error"]
        estimate = project.results.estimate(file, row) if has_map else None
    view |= {
        "grid": zones and grid_of(zones),
        "notes": zones.notes if zones else (),
        "on_map": bool(estimate and estimate.georeference),
        "shows_density": bool(estimate and estimate.shows_density),
    }
    if estimate and not file.is_video and not estimate.count > MOST_MARKS:
        if with_marks and not file.marks:
            view["marks"] = _marks(estimate)
        view["class_marks"] = list(map(_marks, estimate.classes.values()))
    return view


def things_found(project: Project, key: str) -> dict[str, Any]:
    """What the photo's examples find, with an item for each of their classes."""
    file = project.catalogue.get(key)
    found, task = project.things.found(file), project.things.progress()
    view: dict[str, Any] = {"error": found and found.error}
    if found and (estimate := found.estimate):
        names = found.examples.class_names
        # Until a second class has an example, the estimate knows no classes.
        boxed = {each.kind for each in found.examples.items if each.like}
        classes = [
            estimate.classes.get(name) if estimate.classes else estimate if kind in boxed else None
            for kind, name in enumerate(names or [""])
        ]
        view |= worded(estimate.to_dict()) | {
            "classes": [x and worded(x.to_dict()) | {"marks": _marks(x)} for x in classes]
        }
    is_behind = (
        file.examples and file.examples.has_box and (not found or found.examples != file.examples)
    )
    return {"found": view | {"busy": bool(is_behind), "fraction": task and task.fraction}}


def spot_check_item(project: Project, state: SpotCheckState) -> dict[str, Any]:
    return state.model_dump(include={"id", "files", "titles", "total"}) | {
        "answered": len(state.answers),
        "result": worded(state.steps[-1].model_dump()) if state.steps else None,
        "is_current": project.spot_checks.is_current(state),
    }


def _marks(estimate: Estimate) -> Any:
    return estimate.points.round(1).clip(0, estimate.map.size).tolist()


def _series(records: list[Record]) -> list[dict[str, Any]]:
    """Of neighbours that share a point of the chart, the highest stays."""
    step, points = max(1, -(-len(records) // _CHART_POINTS)), []
    for first in range(0, len(records), step):
        rows = range(first, min(first + step, len(records)))
        record = records[row := max(rows, key=lambda each: records[each]["count"] or 0)]
        zones = {name: zone["count"] for name, zone in record.get("zones", {}).items()}
        classes = {name: each["count"] for name, each in record.get("classes", {}).items()}
        fields = {name: record[name] for name in ("time", "count", "low", "high")}
        points.append(fields | {"row": row, "zones": zones, "classes": classes})
    return points


def lesson(project: Project, search: str, limit: int, ahead: int) -> dict[str, Any]:
    guesses, listed = project.guesses, project.catalogue.listed()
    table, fitting, to_ask = guesses.table(), project.learner.status(), project.learner.to_ask()
    held_out = fitting.pop("held_out")

    def photo(file: FileState) -> dict[str, Any]:
        labels = table.labels.get(file.id, [])
        return named(file) | {
            "guesses": [as_typed(each) for each in labels if not each.exact],
            "exact": next((as_typed(each) for each in reversed(labels) if each.exact), None),
            "checked": file.is_checked,
            "held_out": held_out.get(file.id),
        }

    photos = {each.id: each for each in listed if not each.is_video}
    strip = [photos[key] for key in reversed(table.labels) if key in photos]
    strip += [each for each in photos.values() if each.id not in table.labels]
    strip = [each for each in strip if search.casefold() in each.title.casefold()]
    return fitting | {
        "photos": len(photos),
        "guessed": len(table.usable),
        "fewest": FEWEST_GUESSES,
        "next": list(map(photo, to_ask[:ahead])),
        "strip": list(map(photo, strip[:limit])),
        "matching": len(strip),
        "videos": [named(each) for each in listed if each.is_video][:limit],
        "training": project.trainer.status(),
        "table": {
            "name": project.home.table.name,
            "error": table.error,
            "open_elsewhere": guesses.is_open_elsewhere(),
            "bad_rows": table.bad_rows[:_MOST_BAD_ROWS],
            "all_bad_rows": len(table.bad_rows),
            "missing": [named(x) | {"guess": as_typed(label)} for x, label in guesses.missing()],
            "returned": [named(x) | {"guess": as_typed(label)} for x, label in guesses.returned()],
        },
    }


def camera_views(project: Project) -> list[dict[str, Any]]:
    def view(camera: Camera) -> dict[str, Any]:
        status, day = camera.status, project.watched.last_day(camera)
        return {
            "name": status.name,
            "store": str(camera.store),
            "state": status.state,
            "reason": status.reason,
            "limits": {name: str(limit) for name, limit in status.limits.items()},
            "above": [name for name, level in status.levels.items() if level],
            "record": worded(status.record or {}),
            "day": [
                {"name": name, "stretches": [each._asdict() for each in day[name]]}
                for name in sorted(day, key=lambda name: name != WHOLE_PICTURE)
            ],
            "events": [
                {"clock": each["clock"], "text": each["text"]}
                for each in recent_events(camera.store, status.name, _EVENTS_SHOWN)
            ],
        }

    return list(map(view, project.watched.cameras()))
