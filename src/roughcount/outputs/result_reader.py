"""Reading back the CSV or JSON Lines that `count` wrote."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from roughcount.core.findings import Record
from roughcount.errors import InputError
from roughcount.outputs.destinations import first_line
from roughcount.outputs.rows import Csv, JsonLines, rows_of

_LIMIT_EVENT = re.compile(
    r"(?:^|, )(?:camera \w+(?: \(.*?\))?, )?(.+?) (?:above|back below) ([^,]+)"
)
_LONGEST_CELL = 10**8


def read_results(path: Path, take: Callable[[Record], None]) -> None:
    """Give each record to `take`. From CSV it has what a summary needs."""
    rows = rows_of(first_line(path) or "")
    if not isinstance(rows, Csv | JsonLines):
        raise InputError(
            f"{path} is neither a store of `watch`, nor CSV or JSON Lines as `count` writes them."
        )
    done = 0
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = (json.loads(line) for line in file if line.strip())
        try:
            for record in _from_csv(file) if isinstance(rows, Csv) else lines:
                take(record)
                done += 1
        except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
            raise InputError(f"{path}: record {done + 1:,} cannot be read ({error}).") from error


def _from_csv(lines: Iterable[str]) -> Iterator[Record]:
    csv.field_size_limit(_LONGEST_CELL)  # A cell may hold a crowd's points.
    rows = csv.reader(lines)
    header = [_text(name) for name in next(rows)]
    zones = [name.removesuffix(".count") for name in header if name.endswith(".count")]
    gates = [name.removesuffix(".in") for name in header if name.endswith(".in")]
    for row in filter(any, rows):
        record: Record = {name: cell for name, cell in zip(header, row, strict=True) if cell}
        record["path"] = _text(record.get("path", ""))
        for name in record.keys() & {"time", "count"}:
            record[name] = float(record[name])
        record["zones"] = {
            name: {"count": float(cell)} for name in zones if (cell := record.get(f"{name}.count"))
        }
        record["lines"] = {
            name: {"in": float(cell), "out": float(record[f"{name}.out"])}
            for name in gates
            if (cell := record.get(f"{name}.in"))
        }
        if "events" in record:
            found = _LIMIT_EVENT.findall(_text(record["events"]))
            record["events"] = [{"zone": zone, "limit": float(limit)} for zone, limit in found]
        yield record


def _text(cell: str) -> str:
    """Without the mark that kept a spreadsheet from running it."""
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell
