"""The one runner of all that takes longer than a request."""

import logging
import threading
from collections.abc import Callable

from roughcount.errors import RoughcountError
from roughcount.progress import Progress


class Cancelled(Exception):
    """Raised into a task as it reports progress, once nobody wants its result."""


class Task(Progress):
    """How far some work is. `on_progress` is called at each report, and may raise `Cancelled`."""

    def __init__(self, on_progress: Callable[[], None]) -> None:
        self.stage, self.fraction, self.cancelled = "Waiting its turn", 0.0, False
        self.on_cancel: Callable[[], None] = lambda: None
        """For work that waits, and so would not notice."""
        self._on_progress = on_progress

    def update(self, stage: str, fraction: float) -> None:
        if self.cancelled:
            raise Cancelled
        self.stage, self.fraction = stage, fraction
        self._on_progress()


class TaskRunner:
    """Each task has a key and a thread. Those of one `lane` take turns."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change, self._lock = on_change, threading.Lock()
        self._running: dict[str, tuple[Task, threading.Thread]] = {}
        self._lanes: dict[str, threading.Lock] = {}
        self._closed = False

    def start(
        self,
        key: str,
        work: Callable[[Task], None],
        on_failure: Callable[[str], None] = lambda _: None,
        lane: str | None = None,
    ) -> bool:
        """False, and nothing happens, while a task of this key is running."""
        with self._lock:
            if self._closed or key in self._running:
                return False
            turn = self._lanes.setdefault(lane, threading.Lock()) if lane else threading.Lock()
            task = Task(self._on_change)
            arguments = (key, task, work, on_failure, turn)
            thread = threading.Thread(target=self._run, args=arguments, name=key, daemon=True)
            self._running[key] = task, thread
            thread.start()
        return True

    def find(self, key: str) -> Task | None:
        running = self._running.get(key)
        return running[0] if running else None

    def cancel(self, key: str) -> None:
        """It ends at its next report."""
        if task := self.find(key):
            task.cancelled = True
            task.on_cancel()

    def wait(self, key: str, seconds: float | None = None) -> None:
        if running := self._running.get(key):
            running[1].join(seconds)

    def stop(self, key: str) -> None:
        self.cancel(key)
        self.wait(key)

    def close(self) -> None:
        with self._lock:
            self._closed, keys = True, list(self._running)
        for end in (self.cancel, self.wait):
            for key in keys:
                end(key)

    def _run(
        self,
        key: str,
        task: Task,
        work: Callable[[Task], None],
        on_failure: Callable[[str], None],
        turn: threading.Lock,
    ) -> None:
        try:
            with turn:
                task.update("Starting", 0.0)
                work(task)
        except Cancelled:
            pass
        except Exception as error:
            on_failure(explained(error))
        finally:
            with self._lock:
                del self._running[key]
            self._on_change()


def explained(error: Exception) -> str:
    """What the user is told. A fault of the program also goes to the log, with its traceback."""
    if isinstance(error, RoughcountError | OSError):
        return str(error)
    logging.getLogger(__name__).error("A task failed", exc_info=error)
    return f"This failed unexpectedly ({error!r}). The terminal has the details."
