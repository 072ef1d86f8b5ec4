"""Split, map and merge as one operation.

A *step* calls a function once for each of some addresses. Each call, or *task*, reads the parcels
that earlier steps sent to its address, sends parcels to any addresses, and returns a small summary.
Sending to its own address is a map; sending to others splits; reading from many merges.

A task may be run twice or on another machine. So its function must be importable, must give the
same parcels every time, and must not change those that it reads.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeAlias, TypeVar

from numpy.typing import NDArray

from aloof.runtime.progress import current_watcher

Parcel: TypeAlias = tuple[NDArray[Any], ...]
# The parcels for one address, each with its sender, in the order of the senders. On disk they are
# read as they are asked for.
Inbox: TypeAlias = Iterable[tuple[int, Parcel]]
# Adds a summary, or another total, to a total. The first total is None.
Fold: TypeAlias = Callable[[Any, Any], Any]
Summary = TypeVar("Summary")


class Outbox(Protocol):
    def __call__(self, address: int, *arrays: NDArray[Any]) -> None:
        """Send the arrays as one parcel."""


def only(inbox: Inbox) -> Parcel:
    """The parcel of an inbox that has just one."""
    return next(iter(inbox))[1]


class Box:
    """Parcels by address. They are freed with the box."""

    def __init__(self) -> None:
        self.reads: Counter[int] = Counter()  # the parcels that tasks have read, by address

    @property
    def out(self) -> "Sending":
        return Sending(self)


@dataclass(frozen=True)
class Sending:
    box: Box


@dataclass(frozen=True)
class Each:
    """An argument that has its own value for each address."""

    values: Sequence[Any] | Mapping[Any, Any] | NDArray[Any]


@dataclass(frozen=True)
class Step:
    title: str
    function: Callable[..., Any]
    addresses: list[int]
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
    def box(self) -> Box:
        """A new, empty box."""

    @abstractmethod
    def close(self) -> None:
        """Free every box."""

    def share(self, make: Callable[..., Any], *given: Any) -> Any:
        """An argument for tasks that is `make(*given)`, made once and not for each of them."""
        return make(*given)

    @abstractmethod
    def _start(self, step: Step) -> Iterator[Any]: ...

    def stream(
        self,
        title: str,
        function: Callable[..., Summary],
        addresses: Iterable[int],
        *given: Any,
        together: int | None = None,
    ) -> Iterator[Summary]:
        """The summaries of `function(address, *given)`, in order.

        Among the arguments, a `box` reaches the task as its `Inbox`, and `box.out` as an `Outbox`.
        The first step for some addresses says with `together` how many tasks' parcels fit the
        budget. A cluster then runs up to so many as one, in this step and in those that follow.
        """
        return self._watch(Step(title, function, list(addresses), given, together))

    def total(
        self,
        title: str,
        function: Callable[..., Any],
        fold: Fold,
        addresses: list[int],
        *given: Any,
    ) -> Any:
        """The same summaries, folded into one. A cluster does most of that on its workers."""
        summaries = self._watch(Step(title, function, addresses, given, fold=fold))
        return reduce(fold, (summary for summary in summaries if summary is not None), None)

    def _watch(self, step: Step) -> Iterator[Any]:
        watcher = current_watcher()
        for done, summary in enumerate(self._start(step), start=1):
            watcher.advance(step.title, done, len(step.addresses))
            yield summary

    def run(
        self,
        title: str,
        function: Callable[..., Summary],
        addresses: Iterable[int],
        *given: Any,
        together: int | None = None,
    ) -> list[Summary]:
        """The same, as a list."""
        return list(self.stream(title, function, addresses, *given, together=together))
