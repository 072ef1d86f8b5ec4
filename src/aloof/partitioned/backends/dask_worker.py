"""What runs on a Dask worker: one Dask task does the tasks of several addresses in turn."""

import os
import platform
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.partitioned.backends.tasks import Fold, Parcel
from aloof.runtime.heap import reusing_memory


@dataclass
class Mail:
    """What one Dask task has sent to a box: for each address, parcels with their senders."""

    parcels: dict[int, list[tuple[int, Parcel]]] = field(default_factory=dict)

    def send(self, sender: int, address: int, *arrays: NDArray[Any]) -> None:
        self.parcels.setdefault(int(address), []).append((sender, arrays))

    def only_for(self, addresses: Collection[int]) -> "Mail":
        return Mail({address: self.parcels[address] for address in addresses})

    def sizes(self) -> Counter[int]:
        """The bytes for each address. Even an empty parcel counts."""
        sizes = Counter[int]()
        for address, parcels in self.parcels.items():
            sizes[address] = 1 + sum(array.nbytes for _, parcel in parcels for array in parcel)
        return sizes

    def __sizeof__(self) -> int:
        """Dask places and spills data by this."""
        return self.sizes().total()


class Input(NamedTuple):
    """Stands for one of the Dask task's inputs."""

    place: int


class Received(NamedTuple):
    """Stands for an inbox, whose mail is among the inputs."""

    places: list[int]


class Sent(NamedTuple):
    """Stands for an outbox."""

    number: int


@dataclass(frozen=True)
class Run:
    function: Callable[..., Any]
    arguments: dict[int, list[Any]]  # for each address
    outboxes: int
    fold: Fold | None


def do_run(run: Run, *inputs: Any) -> tuple[Any, ...]:
    """A report, which is the summaries and the sizes of the mail, and then each outbox's mail."""
    mails = [Mail() for _ in range(run.outboxes)]

    def resolve(given: Any, address: int) -> Any:
        if isinstance(given, Sent):
            return partial(mails[given.number].send, address)
        if isinstance(given, Received):
            return _inbox(address, [inputs[place] for place in given.places])
        return inputs[given.place] if isinstance(given, Input) else given

    with reusing_memory():
        each = (
            run.function(address, *(resolve(given, address) for given in arguments))
            for address, arguments in run.arguments.items()
        )
        if run.fold:
            summaries = [*[None] * (len(run.arguments) - 1), reduce(run.fold, each, None)]
        else:
            summaries = list(each)
    return (summaries, [mail.sizes() for mail in mails]), *mails


def _inbox(address: int, mails: Sequence[Mail]) -> Iterator[tuple[int, Parcel]]:
    parcels = [parcel for mail in mails for parcel in mail.parcels.get(address, ())]
    for sender, parcel in sorted(parcels, key=lambda sent: sent[0]):
        # Arrays off the wire may be read-only or unaligned, which the kernels do not take.
        yield sender, tuple(np.require(part, requirements=["C", "W", "A"]) for part in parcel)


def this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def limit_polars(client_process: tuple[str, int], dask_worker: Any) -> None:
    """Dask limits the threads of BLAS, but in every worker Polars would start one for each core.

    Polars reads this once, when it is first used.
    """
    if this_process() != client_process:  # The user's own is left alone.
        os.environ.setdefault("POLARS_MAX_THREADS", str(dask_worker.state.nthreads))
