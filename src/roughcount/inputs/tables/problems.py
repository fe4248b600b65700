"""One message for all that is wrong in some tables."""

from collections.abc import Iterator, Mapping
from pathlib import Path

_PROBLEMS_SHOWN = 200
_ROWS_SHOWN = 8


def report(problems: Mapping[tuple[Path, str], list[int]]) -> str:
    """From the rows that have each fault of each table."""
    lines = list(_problem_lines(problems))
    if len(lines) == 1:
        return lines[0]
    shown = lines[:_PROBLEMS_SHOWN]
    if len(lines) > len(shown):
        shown.append(f"... and {len(lines) - len(shown):,} more")
    return "\n  ".join([f"{len(lines):,} problems in the labels:", *shown])


def _problem_lines(problems: Mapping[tuple[Path, str], list[int]]) -> Iterator[str]:
    for (table, message), rows in problems.items():
        numbers = ", ".join(map(str, rows[:_ROWS_SHOWN]))
        if len(rows) > _ROWS_SHOWN:
            numbers += f" and {len(rows) - _ROWS_SHOWN:,} more"
        place = f", {'row' if len(rows) == 1 else 'rows'} {numbers}" if rows else ""
        yield f"{table}{place}: {message}"
