"""The file that `--output` names. It only ever holds whole rows, and loses no earlier ones."""

import csv
import os
from io import FileIO
from pathlib import Path
from types import TracebackType
from typing import Self

from roughcount.core.findings import Record
from roughcount.errors import RoughcountError
from roughcount.files import Draft, atomic_file, cannot_write
from roughcount.outputs.destinations import first_line, not_results
from roughcount.outputs.rows import Csv, Rows, rows_of
from roughcount.progress import Progress


class ResultFile:
    """Open it as the `sole_writer` of `path`.

    A new file gets its rows as they are made. Earlier results are replaced once a run that
    counted something is complete, or are added to by a live run, which never is.
    """

    def __init__(
        self, path: Path, rows: Rows, progress: Progress, *, overwrite: bool, streams: bool
    ) -> None:
        earlier = first_line(path)
        self._earlier = rows_of(earlier) if earlier and not overwrite else None
        if earlier and not overwrite and not self._earlier:
            raise not_results(path)
        if streams and self._earlier and type(self._earlier) is not type(rows):
            raise RoughcountError(
                f"{path} holds results in another format, so a stream's rows cannot be added. "
                "Write to another file, or add --overwrite."
            )
        if streams and isinstance(self._earlier, Csv) and isinstance(rows, Csv):
            rows = Csv(self._earlier.columns + rows.columns)
        self._path, self._rows, self._progress = path, rows, progress
        self._draft = Draft(path) if earlier else None
        if self._draft:
            self._draft.discard_others()
        self._file: FileIO | None = None
        self._counted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if self._file:
            with self._file:
                os.fsync(self._file.fileno())
        if not self._draft:
            return
        try:
            if self._counted and kind is None:
                self._draft.commit_or_keep()
            elif self._counted and kind is KeyboardInterrupt:
                kept = self._draft.keep("partial")
                self._progress.note(f"{self._path} is unchanged. This run's rows are in {kept}")
            elif kind is None:
                self._progress.note(f"Nothing was counted, so {self._path} is unchanged.")
        finally:
            self._draft.discard()

    def add(self, record: Record) -> None:
        try:
            if self._file is None:
                self._file = FileIO(self._draft.path if self._draft else self._path, "a")
                self._write(_encoded(self._rows.header()))
            if record.get("live") and self._draft:
                self._go_live(self._draft)
            self._write(_encoded(self._rows.row(record)))
        except OSError as error:
            raise cannot_write(self._path, error) from error
        self._counted |= "error" not in record

    def _write(self, data: bytes) -> None:
        assert self._file is not None
        end = self._file.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[self._file.write(data) :]
        except BaseException:
            self._file.truncate(end)  # Half a row would read as another number.
            raise

    def _go_live(self, draft: Draft) -> None:
        assert self._file is not None
        self._file.close()
        self._file = None
        try:
            so_far = self._make_room(draft)
            self._file = FileIO(self._path, "a")
        except PermissionError as error:
            # Rows that are not kept now cannot be counted again.
            so_far, self._file = b"", FileIO(draft.keep("new"), "a")
            self._progress.warn(
                f"{cannot_write(self._path, error)} It may be open in another program. This run's "
                f"rows go to {draft.path}"
            )
        self._write(so_far)
        draft.discard()
        self._draft = None

    def _make_room(self, draft: Draft) -> bytes:
        """Ready the file for more rows, and return those of this run that it still lacks."""
        if not self._earlier:
            draft.commit()
            return b""
        self._widen()
        with self._path.open("rb") as earlier:
            earlier.seek(-1, os.SEEK_END)
            ending = b"" if earlier.read() == b"\n" else b"\n"
        return ending + draft.path.read_bytes().removeprefix(_encoded(self._rows.header()))

    def _widen(self) -> None:
        """Give an earlier CSV the columns that only this run has."""
        if not (isinstance(self._earlier, Csv) and isinstance(self._rows, Csv)):
            return
        columns = self._rows.columns
        if columns == self._earlier.columns:
            return
        with (
            atomic_file(self._path) as scratch,
            self._path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as old,
            scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as new,
        ):
            rows = csv.reader(old)
            next(rows)
            new.write(self._rows.header())
            padded = (row + [""] * (len(columns) - len(row)) for row in rows if row)
            csv.writer(new, lineterminator="\n").writerows(padded)


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
