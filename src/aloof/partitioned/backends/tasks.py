"""Split, map and merge as one operation.

A *step* calls a function once for each of some partitions. Each call, or *task*, reads the messages
that earlier steps sent to its partition, sends messages to any partitions, and returns a small
summary. Sending to its own partition is a map; sending to others splits; reading from many merges.

A task may be run twice or on another machine. So its function must be importable, must give the
same messages every time, and must not change those that it reads.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeAlias, TypeVar

from numpy.typing import NDArray

from aloof.runtime.progress import current_watcher

ShuffleMessage: TypeAlias = tuple[NDArray[Any], ...]
# The messages for one partition, each with its sender, in the order of the senders. On disk they
# are read as they are asked for.
Inbox: TypeAlias = Iterable[tuple[int, ShuffleMessage]]
# Adds a summary, or another total, to a total. The first total is None.
Fold: TypeAlias = Callable[[Any, Any], Any]
Summary = TypeVar("Summary")


class Outbox(Protocol):
    def __call__(self, partition: int, *arrays: NDArray[Any]) -> None:
        """Send the arrays as one message."""


def only(inbox: Inbox) -> ShuffleMessage:
    """The message of an inbox that has just one."""
    return next(iter(inbox))[1]


class Shuffle:
    """Messages by partition. They are freed with the shuffle."""

    def __init__(self) -> None:
        self.reads: Counter[int] = Counter()  # the messages that tasks have read, by partition

    @property
    def out(self) -> "Sending":
        return Sending(self)


@dataclass(frozen=True)
class Sending:
    shuffle: Shuffle


@dataclass(frozen=True)
class Each:
    """An argument that has its own value for each partition."""

    values: Sequence[Any] | Mapping[Any, Any] | NDArray[Any]


@dataclass(frozen=True)
class Step:
    title: str
    function: Callable[..., Any]
    partitions: list[int]
    arguments: Sequence[Any]
    together: int | None = None  # see `Backend.stream`
    fold: Fold | None = None  # If it is used early, the summaries that it took in become None.


class Backend(ABC):
    name: str  # for the user
    task_bytes: int  # the memory that one task may use
    task_threads: int
    slots: int  # how many tasks run at once
    is_local: bool  # whether tasks share the caller's memory

    @abstractmethod
    def shuffle(self) -> Shuffle:
        """A new, empty shuffle."""

    @abstractmethod
    def close(self) -> None:
        """Free every shuffle."""

    def share(self, make: Callable[..., Any], *given: Any) -> Any:
        """An argument for tasks that is `make(*given)`, made once and not for each of them."""
        return make(*given)

    @abstractmethod
    def _start(self, step: Step) -> Iterator[Any]: ...

    def stream(
        self,
        title: str,
        function: Callable[..., Summary],
        partitions: Iterable[int],
        *given: Any,
        together: int | None = None,
    ) -> Iterator[Summary]:
        """The summaries of `function(partition, *given)`, in order.

        Among the arguments, a `shuffle` reaches the task as its `Inbox`, and `shuffle.out` as an
        `Outbox`. The first step for some partitions says with `together` how many tasks' messages
        fit the budget. A cluster then runs up to so many as one, in this step and in those that
        follow.
        """
        return self._watch(Step(title, function, list(partitions), given, together))

    def total(
        self,
        title: str,
        function: Callable[..., Any],
        fold: Fold,
        partitions: list[int],
        *given: Any,
    ) -> Any:
        """The same summaries, folded into one. A cluster does most of that on its workers."""
        summaries = self._watch(Step(title, function, partitions, given, fold=fold))
        return reduce(fold, (summary for summary in summaries if summary is not None), None)

    def _watch(self, step: Step) -> Iterator[Any]:
        watcher = current_watcher()
        for done, summary in enumerate(self._start(step), start=1):
            watcher.advance(step.title, done, len(step.partitions))
            yield summary

    def run(
        self,
        title: str,
        function: Callable[..., Summary],
        partitions: Iterable[int],
        *given: Any,
        together: int | None = None,
    ) -> list[Summary]:
        """The same, as a list."""
        return list(self.stream(title, function, partitions, *given, together=together))
