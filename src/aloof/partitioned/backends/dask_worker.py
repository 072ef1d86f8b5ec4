"""What runs on a Dask worker: one Dask task does the tasks of several partitions in turn."""

import os
import platform
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aloof.partitioned.backends.tasks import Fold, ShuffleMessage


@dataclass
class TaskOutput:
    """What one Dask task has sent to a shuffle: for each partition, messages with their senders."""

    messages: dict[int, list[tuple[int, ShuffleMessage]]] = field(default_factory=dict)

    def send(self, sender: int, partition: int, *arrays: NDArray[Any]) -> None:
        self.messages.setdefault(int(partition), []).append((sender, arrays))

    def only_for(self, partitions: Collection[int]) -> "TaskOutput":
        return TaskOutput({partition: self.messages[partition] for partition in partitions})

    def sizes(self) -> Counter[int]:
        """The bytes for each partition. Even an empty message counts."""
        sizes = Counter[int]()
        for partition, messages in self.messages.items():
            sizes[partition] = 1 + sum(array.nbytes for _, message in messages for array in message)
        return sizes

    def __sizeof__(self) -> int:
        """Dask places and spills data by this."""
        return self.sizes().total()


class Input(NamedTuple):
    """Stands for one of the Dask task's inputs."""

    place: int


class Received(NamedTuple):
    """Stands for an inbox, whose output is among the inputs."""

    places: list[int]


class Sent(NamedTuple):
    """Stands for an outbox."""

    number: int


@dataclass(frozen=True)
class TaskRun:
    function: Callable[..., Any]
    arguments: dict[int, list[Any]]  # for each partition
    outboxes: int
    fold: Fold | None


def do_run(run: TaskRun, *inputs: Any) -> tuple[Any, ...]:
    """A report (the summaries and the sizes of the output), and then each outbox's output."""
    outputs = [TaskOutput() for _ in range(run.outboxes)]

    def resolve(given: Any, partition: int) -> Any:
        if isinstance(given, Sent):
            return partial(outputs[given.number].send, partition)
        if isinstance(given, Received):
            return _inbox(partition, [inputs[place] for place in given.places])
        return inputs[given.place] if isinstance(given, Input) else given

    each = (
        run.function(partition, *(resolve(given, partition) for given in arguments))
        for partition, arguments in run.arguments.items()
    )
    if run.fold:
        summaries = [*[None] * (len(run.arguments) - 1), reduce(run.fold, each, None)]
    else:
        summaries = list(each)
    return (summaries, [output.sizes() for output in outputs]), *outputs


def _inbox(partition: int, outputs: Sequence[TaskOutput]) -> Iterator[tuple[int, ShuffleMessage]]:
    messages = [message for output in outputs for message in output.messages.get(partition, ())]
    for sender, message in sorted(messages, key=lambda sent: sent[0]):
        # Arrays off the wire may be read-only or unaligned, which the kernels do not take.
        yield sender, tuple(np.require(part, requirements=["C", "W", "A"]) for part in message)


def this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def limit_polars(client_process: tuple[str, int], dask_worker: Any) -> None:
    """Dask limits the threads of BLAS, but in every worker Polars would start one for each core.

    Polars reads this once, when it is first used.
    """
    if this_process() != client_process:  # The user's own is left alone.
        os.environ.setdefault("POLARS_MAX_THREADS", str(dask_worker.state.nthreads))
