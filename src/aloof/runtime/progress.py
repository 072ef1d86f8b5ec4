"""How long work reports to whoever is watching. Nobody is, unless `watching` says so."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")


class Watcher:
    """Hears of progress, possibly from worker threads. This one ignores it."""

    def advance(self, task: str, done: int, total: int) -> None:
        """`done` of `total` steps of `task` are finished."""

    def expect(self, seconds: float) -> None:
        """The whole job will take roughly this long."""

    def compiling(self) -> None:
        """A kernel is not in the cache, and is about to be compiled."""


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def current_watcher() -> Watcher:
    return _watcher.get() or Watcher()


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the progress of the enclosed work to `watcher`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def tracked(items: Iterable[Item], task: str | None, total: int) -> Iterator[Item]:
    """The items, of which there are about `total`, with their progress reported as `task`."""
    if task is None:
        yield from items
        return
    watcher, step = current_watcher(), total // 1000 + 1
    for done, item in enumerate(items):
        if done % step == 0:
            watcher.advance(task, done, total)
        yield item
    watcher.advance(task, total, total)
