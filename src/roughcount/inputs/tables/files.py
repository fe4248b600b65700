"""Reading a CSV, TSV or XLSX file as a header and numbered rows of text."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from roughcount.errors import InputError
from roughcount.inputs.tables import columns as table_columns
from roughcount.inputs.typed_counts import format_number

MAX_ROWS = 10_000_000
MAX_BYTES = 2_000_000_000
_HEADER_SEARCH_ROWS = 100
_ZIP_SIGNATURE = b"PK\x03\x04"

Rows: TypeAlias = Iterator[tuple[int, list[str]]]
HeaderTest: TypeAlias = Callable[[list[str]], bool]


class NoHeader(InputError):
    """The file can be read, but is some other table."""


@dataclass(frozen=True)
class Sheet:
    """A `header`, and the `rows` below it, numbered as a spreadsheet numbers them."""

    header: list[str]
    rows: Rows
    delimiter: str | None = None
    """A workbook has none."""
    encoding: str = "utf-8"
    lines: Callable[[], Iterator[str]] = lambda: iter(())
    """Gives a text file's lines as they are written, from the first."""
    header_number: int = 1

    def written_rows(self) -> dict[int, str]:
        """The text of each row, and of each line down to the header, with its line ending."""
        lines = list(self.lines())
        written = dict(enumerate(lines[: self.header_number], start=1))
        below = lines[self.header_number :]
        reader, start = _csv_reader(below, self.delimiter or ","), 0
        for number, _ in enumerate(reader, start=self.header_number + 1):
            written[number], start = "".join(below[start : reader.line_num]), reader.line_num
        return written


def read_sheet(path: Path, is_header: HeaderTest = table_columns.is_header) -> Sheet:
    """Open a table and find its header. Errors leave it to the caller to name the file."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path.suffix} files cannot be read; save the table as XLSX or CSV")
    try:
        if path.is_dir():
            raise InputError(
                "this is a folder, not a label table; "
                "'roughcount convert' makes tables from annotations or a benchmark's folder"
            )
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"the table is over the limit of {MAX_BYTES // 10**9} GB")
        data = path.read_bytes()
    except FileNotFoundError:
        raise InputError("no such file") from None
    except OSError as error:
        raise InputError(str(error.strerror).lower()) from error
    if not data.strip():
        raise InputError("the file is empty")
    return (_workbook_sheet if data.startswith(_ZIP_SIGNATURE) else _text_sheet)(data, is_header)


def _text_sheet(data: bytes, is_header: HeaderTest) -> Sheet:
    from ftfy import guess_bytes

    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS + 1:
        raise InputError(f"the table is over the limit of {MAX_ROWS:,} rows")
    try:
        # Statistical detectors misread the few accented letters that a table of names holds.
        decoded, encoding = guess_bytes(data)
        data = decoded.encode()
        del decoded
    except UnicodeError:
        raise InputError("the text is damaged; save the table again as UTF-8") from None

    def lines() -> io.TextIOWrapper:
        # StringIO would take four bytes a character.
        return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")

    for delimiter in ",;\t|":
        # Line by line, so that a stray quote in a title cannot swallow the header.
        text = lines()
        for number, line in enumerate(islice(text, _HEADER_SEARCH_ROWS), start=1):
            start = line[: csv.field_size_limit()].lstrip("\ufeff")
            header = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])
            if is_header(header):
                rows = _text_rows(text, delimiter, number)
                return Sheet(header, rows, delimiter, encoding, lines, number)
    raise _no_header(next((line for line in lines() if line.strip()), ""))


def _text_rows(text: io.TextIOWrapper, delimiter: str, header_number: int) -> Rows:
    number = header_number
    try:
        for number, cells in enumerate(_csv_reader(text, delimiter), start=header_number + 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"row {number + 1} has a misplaced or unclosed quote ({error})") from None


def _csv_reader(lines: Iterable[str], delimiter: str) -> Any:
    # Without `strict`, one unclosed quote would silently swallow every row after it.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _workbook_sheet(data: bytes, is_header: HeaderTest) -> Sheet:
    from openpyxl import load_workbook

    # openpyxl warns about styles and validation rules, which have no bearing on the values.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")
    found: dict[str, Sheet] = {}
    first_row = ""
    try:
        workbook = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception as error:  # A damaged archive fails in zipfile, the XML parser or openpyxl.
        raise _damaged_workbook() from error
    for worksheet in workbook.worksheets:
        if worksheet.sheet_state != "visible":
            continue
        # Some programs write the wrong dimensions, and rows beyond them would be dropped.
        worksheet.reset_dimensions()
        rows = _worksheet_rows(worksheet.iter_rows(values_only=True))
        for _, cells in islice(rows, _HEADER_SEARCH_ROWS):
            first_row = first_row or ", ".join(filter(None, cells))
            if is_header(cells):
                found[worksheet.title] = Sheet(cells, rows)
                break
    if len(found) > 1:
        raise InputError(
            f"several sheets hold labels ({', '.join(found)}); "
            "hide the others, or save each as a file of its own"
        )
    if not found:
        raise _no_header(first_row)
    return next(iter(found.values()))


def _worksheet_rows(values: Iterator[tuple[object, ...]]) -> Rows:
    try:
        for number, row in enumerate(values, start=1):
            yield number, [_cell_text(value) for value in row]
    except Exception as error:  # Sheets are unpacked and parsed only as they are read.
        raise _damaged_workbook() from error


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return format_number(value)
    return "" if value is None else str(value)


def _damaged_workbook() -> InputError:
    return InputError("the file is damaged, or is not an XLSX workbook")


def _no_header(first_row: str) -> InputError:
    return NoHeader(
        "no row names the columns 'image' and 'count' (or 'image', 'low' and 'high'); "
        f"the table starts with {first_row.strip()[:80]!r}. "
        "If it holds points or boxes, 'roughcount convert' turns them into counts"
    )
