"""Messages and progress bars. They go to standard error, which leaves results alone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from roughcount.progress import Progress

# Markup is off because messages quote file names, which may hold brackets or colons.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_LOG_SECONDS = 60


class _TerminalProgress(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self._display = display
        self._task = display.add_task("", total=1, visible=False)
        self._stage = ""
        self._logged = time.monotonic()

    def update(self, stage: str, fraction: float) -> None:
        if stage != self._stage:
            self._stage = stage
            self._display.reset(self._task, description=stage, visible=True)
        self._display.update(self._task, completed=fraction)
        if not console.is_terminal and time.monotonic() - self._logged >= _LOG_SECONDS:
            self._logged = time.monotonic()
            console.print(f"{stage}: {fraction:.0%}")

    def note(self, message: str) -> None:
        console.print(message)

    def warn(self, message: str) -> None:
        console.print(message, style="yellow")


@contextmanager
def terminal_progress(bar: bool = True) -> Iterator[Progress]:
    """A bar on a terminal. In a log, a line each minute."""
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (bar and console.is_terminal),
    ) as display:
        yield _TerminalProgress(display)
