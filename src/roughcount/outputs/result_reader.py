"""Reading back the CSV or JSON Lines that `count` wrote, also after a spreadsheet has saved it."""

import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from roughcount.core.events import events_in
from roughcount.core.findings import Record
from roughcount.errors import InputError
from roughcount.inputs.tables.files import NoHeader, Sheet, read_sheet
from roughcount.outputs.destinations import first_line

_LONGEST_CELL = 10**8
_NUMBERS = {
    *("time", "count", "low", "high", "peak_per_m2", "peak_low", "peak_high"),
    *("area_m2", "per_m2", "per_m2_low", "per_m2_high", "in", "out", "unwatched"),
}
_FLAGS = {"blackout", "frozen", "too_far"}
_TEXTS = {"path", "clock", "error", "events", "cautions", "model", "subject", "gap"}
_OF_LINES = {"in", "out", "unwatched", "gap"}


def read_results(path: Path, take: Callable[[Record], None]) -> None:
    """Give each record to `take`. From CSV it has what a summary needs."""
    done = 0
    try:
        for record in _records(path):
            take(record)
            done += 1
    except NoHeader:
        raise InputError(
            f"{path} is neither a store of `watch`, nor CSV or JSON Lines as `count` writes them: "
            "no row names the columns 'path' and 'count'."
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: record {done + 1:,} cannot be read ({error}).") from error


def _records(path: Path) -> Iterator[Record]:
    if (first_line(path) or "").lstrip().startswith("{"):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from (json.loads(line) for line in file if line.strip())
    else:
        csv.field_size_limit(_LONGEST_CELL)  # A cell may hold a crowd's points.
        yield from _from_sheet(read_sheet(path, _is_header))


def _is_header(cells: list[str]) -> bool:
    return {"path", "count"} <= {cell.strip().lower() for cell in cells}


def _from_sheet(sheet: Sheet) -> Iterator[Record]:
    # Where cells are parted by something else, a spreadsheet may write 12,5.
    number = float if sheet.delimiter == "," else _decimal_comma
    readers: dict[str, Callable[[str], object]] = dict.fromkeys(_TEXTS, _text)
    readers |= dict.fromkeys(_NUMBERS, number) | dict.fromkeys(_FLAGS, _flag)
    columns = []
    for heading in sheet.header:
        owner, _, key = _text(heading.strip()).rpartition(".")
        key, is_class = key.lower(), "classes" in owner.lower().split(".")[:-1]
        group = "lines" if key in _OF_LINES else "zones"
        columns.append((None if is_class else readers.get(key), group, owner, key))
    zones = {owner.lower(): owner for _, _, owner, _ in columns if owner}
    for _, cells in sheet.rows:
        record: Record = {"path": "", "zones": {}, "lines": {}}
        # Excel leaves off a row's last cells if they are empty.
        for cell, (read, group, owner, key) in zip(cells, columns, strict=False):
            if cell and read:
                (record[group].setdefault(owner, {}) if owner else record)[key] = read(cell)
        if any(cells[len(columns) :]):
            raise ValueError("it has more cells than the header")
        if "events" in record:
            record["events"] = [each.to_dict() for each in events_in(record["events"])]
            for event in record["events"]:
                if event["zone"] and event["zone"] not in zones.values():
                    # The headings may have been put in another case.
                    event["zone"] = zones.get(event["zone"].lower(), event["zone"])
        if "cautions" in record:
            record["cautions"] = record["cautions"].split(", ")
        if "://" in record["path"]:
            record["live"] = True
        if any(cells):
            yield record


def _decimal_comma(cell: str) -> float:
    return float(cell.replace(",", "."))


def _flag(cell: str) -> bool:
    return cell.lower() not in ("no", "false", "0")


def _text(cell: str) -> str:
    """Without the mark that kept a spreadsheet from running it."""
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell
