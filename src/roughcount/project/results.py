"""The kept estimates under each file's zones and marks. The screen and the CSV both read these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice

from roughcount.analysis.checking import checked_record
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.errors import InputError
from roughcount.inputs.zones import Zones
from roughcount.outputs.rows import Columns, Csv
from roughcount.pipeline.pipeline import rezoned
from roughcount.pipeline.settings import AnyZones, Settings
from roughcount.project.catalogue import Catalogue
from roughcount.project.drawings import Drawings
from roughcount.project.errors import Missing
from roughcount.project.file_state import FileState

SPOT_CHECK = "spot_check."
"""What the CSV's columns for one begin with."""
_MOST_REMEMBERED = 2000


@dataclass
class _Zoned:
    """Grows with a video that is being counted, so that no row is zoned twice."""

    version: tuple[object, ...]
    coming: Iterator[Estimate]
    records: list[Record] = field(default_factory=list)
    error: str | None = None
    checked: Record | None = None


class Results:
    """Hold the catalogue's lock from getting a file until its results are read."""

    def __init__(self, catalogue: Catalogue, drawings: Drawings) -> None:
        self._catalogue, self._drawings = catalogue, drawings
        self._zoned: dict[str, _Zoned] = {}

    def estimates(self, file: FileState, zones: AnyZones, first: int = 0) -> Iterator[Estimate]:
        """It has no end: take no more than the file has rows."""
        kept = (self._catalogue.estimate(file, row) for row in count(first))
        if isinstance(zones, Zones) and zones.lines:
            kept = (_lines_named(each, zones) for each in kept)
        return rezoned(kept, Settings(zones, file.interval))

    def estimate(self, file: FileState, row: int) -> Estimate:
        if not 0 <= row < file.rows:
            raise Missing("There is no such row.")
        return next(self.estimates(file, self._drawings.of(file), row))

    def records(self, file: FileState) -> list[Record]:
        """One for each row so far, or the one that was checked."""
        zoned = self._of(file)
        if not (file.marks and file.marks.checked and file.size):
            return zoned.records
        if zoned.checked is None:
            place = self._catalogue.estimate(file, 0).georeference if file.rows else None
            clock = {n: x for each in zoned.records[:1] for n, x in each.items() if n == "clock"}
            checked = checked_record(file.marks.points, file.size, self._drawings.of(file), place)
            zoned.checked = {"path": file.title, **clock, **checked}
        return [zoned.checked]

    def error(self, file: FileState) -> str | None:
        return None if file.is_checked else file.error or self._of(file).error

    def complete(self, file: FileState) -> list[Record]:
        """The records, and then one with an `error` if they are not the whole file."""
        error = self.error(file)
        if file.state != "done" and not file.is_checked:
            error = f"{file.title}: not counted {'to its end ' * bool(file.rows)}yet"
        return self.records(file) + ([{"path": file.title, "error": error}] if error else [])

    def _of(self, file: FileState) -> _Zoned:
        version, zoned = (
            (file.run, file.drawing, file.is_checked and (file.edits, file.rows)),
            self._zoned.pop(file.id, None),
        )
        if zoned is None or zoned.version != version or len(zoned.records) > file.rows:
            zoned = _Zoned(version, self.estimates(file, self._drawings.of(file)))
        try:
            for estimate in islice(zoned.coming, file.rows - len(zoned.records)):
                zoned.records.append(estimate.to_dict())
        except InputError as error:  # The file was replaced by one of another shape.
            zoned.error = str(error)
        self._zoned[file.id] = zoned
        if len(self._zoned) > _MOST_REMEMBERED:
            del self._zoned[next(iter(self._zoned))]
        return zoned


def _lines_named(estimate: Estimate, zones: Zones) -> Estimate:
    """Crossings are kept in the order of the lines, so that a line can be renamed."""
    return replace(estimate, lines=dict(zip(zones.lines, estimate.lines.values(), strict=False)))


def as_csv(records: Sequence[Record], zones: Sequence[AnyZones], checked: bool = False) -> str:
    """With the columns that `count` would give, and those of a spot check if one is among them."""

    def has(key: str) -> bool:
        return any(key in each for each in records)

    columns = Columns(
        has("time"),
        list(filter(None, zones)),
        subject=has("subject"),
        checked=checked,
        classes=list({name: None for each in records for name in each.get("classes", ())}),
        georeferenced=has("peak_per_m2"),
    ).columns()
    columns += {name: None for x in records for name in x if name.startswith(SPOT_CHECK)}
    rows = Csv(columns)
    return rows.header() + "".join(map(rows.row, records))
