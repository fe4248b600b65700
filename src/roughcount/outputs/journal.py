"""What `--resume` reads: a hidden file beside the output, with a line for each finished input."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

from roughcount.analysis.records import Record
from roughcount.inputs.discovery import Item, Kind

_Stamp = tuple[str, str, int, int]
"""A file's path as typed and resolved, its size, and when it was changed."""


def open_journal(output: Path) -> BinaryIO:
    """Only its owner can read it, since the output may be private."""
    path = output.with_name(f".{output.name}.resume")
    return open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))


class Journal:
    def __init__(self, file: BinaryIO, signature: str, items: Sequence[Item], resume: bool) -> None:
        """Earlier lines are kept only to `resume` a run with the same `signature`."""
        self._file, self._items = file, items
        # Taken before counting, so that a file that is still being written is counted again.
        self._stamps = [_stamp(item) for item in items]
        self._offsets: dict[_Stamp | None, int] = {}
        header = f"{signature}\n".encode()
        file.seek(0)
        earlier = file.readline()
        self.outdated = resume and earlier not in (header, b"")
        """The earlier run had another model or other settings."""
        if resume and earlier == header:
            file.truncate(self._index())
        else:
            file.truncate(0)
            file.write(header)

    @property
    def pending(self) -> list[Item]:
        """The inputs that are still to be counted."""
        stamped = zip(self._items, self._stamps, strict=True)
        return [item for item, stamp in stamped if stamp not in self._offsets]

    def merged(self, fresh: Iterable[tuple[Item, Record]]) -> Iterator[Record]:
        """The records of every input in order, given those of the `pending` ones."""
        counted = groupby(fresh, lambda pair: id(pair[0]))
        for stamp in self._stamps:
            if stamp in self._offsets:
                self._file.seek(self._offsets[stamp])
                yield from map(Record.from_json, json.loads(self._file.readline())["records"])
                continue
            rows = []
            for _, record in next(counted)[1]:
                if stamp:
                    rows.append(record.as_json())
                yield record
            if rows and not any("error" in row for row in rows):
                self._file.write(json.dumps({"file": stamp, "records": rows}).encode() + b"\n")
                self._file.flush()

    def _index(self) -> int:
        """Find the finished inputs, and return where the last whole line ends."""
        end = self._file.tell()
        # A run that was killed leaves half a line.
        with suppress(ValueError, KeyError, TypeError):
            while (line := self._file.readline()).endswith(b"\n"):
                entry: dict[str, Any] = json.loads(line)
                heatmap = entry["records"][0].get("heatmap")
                if heatmap is None or Path(heatmap).exists():
                    self._offsets[tuple(entry["file"])] = end
                end += len(line)
        return end


def _stamp(item: Item) -> _Stamp | None:
    if item.kind not in (Kind.PHOTO, Kind.VIDEO):
        return None
    path = Path(item.path)
    try:
        status = path.stat()
    except OSError:
        return None
    return item.path, str(path.resolve()), status.st_size, status.st_mtime_ns
