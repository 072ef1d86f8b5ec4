"""Progress and warnings, on standard error."""

import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

from aloof.cli.flags import for_terminal, printable
from aloof.errors import AloofWarning
from aloof.runtime.progress import Watcher, watching

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

QUIET_SECONDS = 1.0  # a task that ends sooner shows nothing
LOG_SECONDS = 30.0  # between two lines of progress, where there is no terminal to redraw
WORTH_LOGGING_SECONDS = 5.0
WORTH_EXPECTING_SECONDS = 20.0  # so that a poor guess still announces what takes a minute


class TerminalWatcher(Watcher):
    """Shows a bar with the time left, or an occasional line if standard error is a log."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._said: set[str] = set()
        self._task: str | None = None
        self._began = (0.0, 0)  # when the task was first heard of, and its progress then
        self._next_line = self._expected = 0.0
        self._bar: tuple[Progress, TaskID] | None = None

    def advance(self, task: str, done: int, total: int) -> None:
        now = monotonic()
        with self._lock:
            if task != self._task or done >= total:
                self.close()
                self._task, self._began = (task if done < total else None), (now, done)
            elapsed, advanced = now - self._began[0], done - self._began[1]
            if elapsed < QUIET_SECONDS or advanced <= 0:
                return
            left = elapsed * (total - done) / advanced
            estimate = f"about {timedelta(seconds=round(left))} left"
            if sys.stderr.isatty():
                self._draw(task, done / total, estimate)
            elif now >= self._next_line and left >= WORTH_LOGGING_SECONDS:
                self._next_line = now + LOG_SECONDS
                click.echo(f"{task}: {done / total:.0%}, {estimate}", err=True)

    def expect(self, seconds: float) -> None:
        if seconds >= max(WORTH_EXPECTING_SECONDS, 2 * self._expected):
            rounded = timedelta(seconds=float(f"{seconds:.2g}"))
            self.say(f"This will take roughly {rounded}{' instead' * bool(self._expected)}.")
            self._expected = seconds

    def compiling(self) -> None:
        self.say("Compiling for this machine. It takes some seconds, once for each kind of search.")
        with self._lock:
            self._task = None  # The pause says nothing about the task's pace.

    def say(self, message: str) -> None:
        """Print a message, unless it has been printed, perhaps with other numbers."""
        kind = re.sub(r"\d[\d,]*", "0", message)
        with self._lock:
            if kind not in self._said:
                self._said.add(kind)
                self.close()
                click.echo(message, err=True)

    def close(self) -> None:
        """Take the bar off the screen."""
        with self._lock:
            if self._bar:
                self._bar[0].stop()
            self._bar = None

    def _draw(self, task: str, share: float, estimate: str) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn

            progress = Progress(
                "{task.description}",
                BarColumn(),
                TaskProgressColumn(),
                "{task.fields[estimate]}",
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar = progress, progress.add_task(task, total=1, estimate=estimate)
            progress.start()
        self._bar[0].update(self._bar[1], completed=share, estimate=estimate)


@contextmanager
def reporting() -> Iterator[None]:
    """Show the progress and the warnings of the enclosed work."""
    watcher = TerminalWatcher()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        is_own = isinstance(message, AloofWarning)
        text = for_terminal(message.message) if is_own else printable(str(message))  # type: ignore[union-attr]
        watcher.say(f"Warning: {text}")

    with warnings.catch_warnings(), watching(watcher):
        warnings.simplefilter("default", AloofWarning)
        warnings.showwarning = show_warning
        try:
            yield
        finally:
            watcher.close()
