"""The kept estimates under each file's zones and marks. The screen and the CSV both read these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

from roughcount.analysis.checking import checked_record
from roughcount.core.estimate import Estimate
from roughcount.core.findings import Record
from roughcount.errors import InputError
from roughcount.outputs.rows import Columns, Csv
from roughcount.pipeline.pipeline import rezoned
from roughcount.pipeline.settings import AnyZones, Settings
from roughcount.project.catalogue import Catalogue
from roughcount.project.drawings import Drawings
from roughcount.project.entry import Entry
from roughcount.project.errors import Missing

_MOST_REMEMBERED = 2000


@dataclass
class _Zoned:
    """Grows with a video that is being counted, so that no row is zoned twice."""

    version: tuple[str, str | None]
    coming: Iterator[Estimate]
    records: list[Record] = field(default_factory=list)
    error: str | None = None


class Results:
    """Hold the catalogue's lock from getting an entry until its results are read."""

    def __init__(self, catalogue: Catalogue, drawings: Drawings) -> None:
        self._catalogue, self._drawings = catalogue, drawings
        self._zoned: dict[str, _Zoned] = {}

    def estimates(self, entry: Entry, zones: AnyZones, first: int = 0) -> Iterator[Estimate]:
        """It has no end: take no more than the entry has rows."""
        kept = (self._catalogue.store.estimate(entry.name, row) for row in count(first))
        return rezoned(kept, Settings(zones, entry.interval))

    def estimate(self, entry: Entry, row: int) -> Estimate:
        if not 0 <= row < entry.rows:
            raise Missing("There is no such row.")
        return next(self.estimates(entry, self._drawings.of(entry), row))

    def records(self, entry: Entry) -> list[Record]:
        """One for each row so far, or the one that was checked."""
        records = self._of(entry).records
        if entry.marks and entry.marks.checked and entry.size:
            checked = checked_record(entry.marks.points, entry.size, self._drawings.of(entry))
            clock = {"clock": records[0]["clock"]} if records and "clock" in records[0] else {}
            return [{"path": entry.title, **clock, **checked}]
        return records

    def error(self, entry: Entry) -> str | None:
        return None if entry.is_checked else entry.error or self._of(entry).error

    def complete(self, entry: Entry) -> list[Record]:
        """The records, and then one with an `error` if they are not the whole file."""
        error = self.error(entry)
        if entry.state != "done" and not entry.is_checked:
            error = f"{entry.title}: not counted {'to its end ' * bool(entry.rows)}yet"
        return self.records(entry) + ([{"path": entry.title, "error": error}] if error else [])

    def csv(self, entries: Sequence[Entry]) -> str:
        records = [record for entry in entries for record in self.complete(entry)]
        drawn = {entry.drawing: zones for entry in entries if (zones := self._drawings.of(entry))}
        return as_csv(records, list(drawn.values()), checked=True)

    def _of(self, entry: Entry) -> _Zoned:
        version, zoned = (entry.run, entry.drawing), self._zoned.pop(entry.id, None)
        if zoned is None or zoned.version != version or len(zoned.records) > entry.rows:
            zoned = _Zoned(version, self.estimates(entry, self._drawings.of(entry)))
        try:
            for estimate in islice(zoned.coming, entry.rows - len(zoned.records)):
                zoned.records.append(estimate.to_dict())
        except InputError as error:  # The file was replaced by one of another shape.
            zoned.error = str(error)
        self._zoned[entry.id] = zoned
        if len(self._zoned) > _MOST_REMEMBERED:
            del self._zoned[next(iter(self._zoned))]
        return zoned


def as_csv(records: Sequence[Record], zones: Sequence[AnyZones], checked: bool = False) -> str:
    video, subject = (any(key in each for each in records) for key in ("time", "subject"))
    rows = Csv(
        Columns(video, list(filter(None, zones)), subject=subject, checked=checked).columns()
    )
    return rows.header() + "".join(map(rows.row, records))
