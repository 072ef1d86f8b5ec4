"""Tasks on a Dask cluster.

A step becomes one Dask graph. Messages are the results of its tasks, and a task depends on those
that are addressed to it. So Dask decides where each runs, moves the messages, spills them to disk,
and remakes those that are lost.

A Dask task costs the scheduler about a millisecond, which is more than many of ours take. So each
does a *run* of consecutive partitions.
"""

import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import getitem
from typing import Any
from uuid import uuid4

import numpy as np

from aloof.errors import AloofError
from aloof.partitioned.backends.dask_client import (
    connect,
    distributed,
    hold_a_worker,
    require_running,
)
from aloof.partitioned.backends.dask_worker import (
    Input,
    Received,
    Sent,
    TaskOutput,
    TaskRun,
    do_run,
    limit_polars,
    this_process,
)
from aloof.partitioned.backends.tasks import Backend, Each, Sending, Shuffle, Step

# After `dask_client`, which says what to install if Dask is missing.
from dask.task_spec import Task, TaskRef  # isort: skip

__all__ = ["Cluster", "connect"]

_LARGEST_TASK = 1_000_000_000
_FETCHED_AT_ONCE = 4  # reports, which can be as large as a batch
_WORTH_CUTTING = 2**22  # bytes of output that a task would fetch for nothing


@dataclass(eq=False)
class _Posted:
    """The `TaskOutput` of one Dask task, and its bytes for each partition."""

    future: Any
    sizes: Counter[int]
    cuts: dict[tuple[int, ...], Any] = field(default_factory=dict)  # futures of parts of it


class _Futures(Shuffle):
    def __init__(self) -> None:
        super().__init__()
        self.posted: defaultdict[int, list[_Posted]] = defaultdict(list)  # by partition
        self.sizes = Counter[int]()

    def add(self, posted: _Posted) -> None:
        self.sizes.update(posted.sizes)
        for partition in posted.sizes:
            self.posted[partition].append(posted)


class Cluster(Backend):
    name = "dask"
    is_local = False
    task_threads = 1  # Dask runs a task on each of a worker's threads.

    def __init__(self, client: Any, budget: int | None, owns_client: bool = False) -> None:
        require_running(client)
        self.client, self._shuffles = client, weakref.WeakSet[_Futures]()
        self._fetched: list[Any] = []
        self._disconnect = weakref.finalize(self, client.close) if owns_client else lambda: None
        try:
            self._held = hold_a_worker(client)
        except BaseException:
            self.close()
            raise
        # If a worker fails here, as without aloof, the first task will say why.
        client.run(limit_polars, this_process(), on_error="ignore")
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.slots = sum(worker["nthreads"] for worker in workers)
        # The rest of a worker's memory holds messages, until Dask spills them.
        shares = [w["memory_limit"] // (4 * w["nthreads"]) for w in workers if w["memory_limit"]]
        self.task_bytes = budget or min([_LARGEST_TASK, *shares])

    def shuffle(self) -> Shuffle:
        self._shuffles.add(shuffle := _Futures())
        return shuffle

    def close(self) -> None:
        for shuffle in list(self._shuffles):
            shuffle.posted.clear()
        self._fetched, self._held = [], None
        self._disconnect()

    def share(self, make: Callable[..., Any], *given: Any) -> Any:
        # A task, because scattered data would be lost with its worker.
        return self.client.submit(make, *given, key=f"aloof-share-{uuid4().hex}")

    def _start(self, step: Step) -> Iterator[Any]:
        shuffles = [given.shuffle for given in step.arguments if isinstance(given, Sending)]
        graph = _TaskGraph(step, len(shuffles))
        outputs = [graph.add_run(run) for run in self._runs(step)]
        running = deque(graph.submit(self.client, outputs))
        # Dask sends a client's messages 10 ms apart. Had the last step's reports been released
        # before this step was submitted, it would have to wait for that message.
        self._fetched = []
        try:
            while running:
                following = islice(running, min(self.slots, _FETCHED_AT_ONCE))
                self._fetched = [report for report, *_ in following]
                for report in self.client.gather(self._fetched):
                    outputs = running.popleft()[1:]
                    summaries, sizes = report if outputs else report[0]
                    for shuffle, output, counts in zip(shuffles, outputs, sizes, strict=True):
                        assert isinstance(shuffle, _Futures)
                        shuffle.add(_Posted(output, counts))
                    yield from summaries
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise AloofError(
                "cluster-failed",
                "The Dask cluster could not finish ({cause}). If workers "
                "ran out of memory, give each task less with `memory`.",
                cause=str(error).split(". ")[0],
            ) from error
        finally:
            if running and self.client.status == "running":
                self.client.cancel([future for futures in running for future in futures])

    def _runs(self, step: Step) -> Iterator[list[int]]:
        """The partitions in runs, each of which has no more to read than a task may hold."""
        inboxes = [given for given in step.arguments if isinstance(given, _Futures)]
        for group in self._groups(step, inboxes):
            run: list[int] = []
            room = self.task_bytes
            for partition in group:
                size = sum(shuffle.sizes[partition] for shuffle in inboxes)
                if run and size > room:
                    yield run
                    run, room = [], self.task_bytes
                run.append(partition)
                room -= size
            if run:
                yield run

    def _groups(self, step: Step, inboxes: list[_Futures]) -> list[list[int]]:
        """Equal shares for the threads, or those of an earlier step, so that data stays put."""
        partitions = step.partitions
        if step.together:
            count = self.slots * -(-len(partitions) // (self.slots * step.together))
            return [group.tolist() for group in np.array_split(partitions, max(count, 1))]
        for shuffle in sorted(inboxes, key=lambda shuffle: -shuffle.sizes.total()):
            if all(len(shuffle.posted[partition]) == 1 for partition in partitions):
                return [list(group) for _, group in groupby(partitions, shuffle.posted.get)]
        return [[partition] for partition in partitions]


class _TaskGraph:
    """The Dask tasks of one step."""

    def __init__(self, step: Step, outboxes: int) -> None:
        self._step, self._outboxes = step, outboxes
        self._tasks: dict[Any, Any] = {}
        self._cuts: list[tuple[_Posted, tuple[int, ...], Any]] = []

    def add_run(self, partitions: list[int]) -> list[Any]:
        """Returns the keys of its report, and of its output for each outbox."""
        step, inputs = self._step, list[Any]()

        def place_of(source: Any) -> int:
            inputs.append(source)
            return len(inputs) - 1

        def plain(given: Any) -> Any:
            return Input(place_of(given)) if isinstance(given, distributed.Future) else given

        outboxes, columns = iter(range(self._outboxes)), []
        for given in step.arguments:
            if isinstance(given, Each):
                columns.append([plain(given.values[partition]) for partition in partitions])
                continue
            if isinstance(given, Sending):
                given = Sent(next(outboxes))
            elif isinstance(given, _Futures):
                given = Received(
                    [place_of(output) for output in self._output_for(given, partitions)]
                )
            columns.append([plain(given)] * len(partitions))
        arguments = {partition: own for partition, *own in zip(partitions, *columns, strict=True)}
        name = step.title.lower().replace(" ", "-")
        key = self._add(
            name, do_run, TaskRun(step.function, arguments, self._outboxes, step.fold), *inputs
        )
        # Taken apart, so that the client fetches only the report, and each shuffle is freed by
        # itself.
        places = range(self._outboxes + 1) if self._outboxes else ()
        return [self._add("take", getitem, TaskRef(key), place) for place in places] or [key]

    def _output_for(self, shuffle: _Futures, partitions: list[int]) -> Iterator[Any]:
        wanted = defaultdict(list)
        for partition in partitions:
            shuffle.reads[partition] += len(shuffle.posted[partition])
            for posted in shuffle.posted[partition]:
                wanted[posted].append(partition)
        for posted, own in wanted.items():
            if posted.sizes.total() - sum(map(posted.sizes.__getitem__, own)) < _WORTH_CUTTING:
                yield posted.future
            elif tuple(own) in posted.cuts:
                yield posted.cuts[tuple(own)]
            else:
                key = self._add("cut", TaskOutput.only_for, posted.future, frozenset(own))
                self._cuts.append((posted, tuple(own), key))
                yield TaskRef(key)

    def _add(self, name: str, function: Callable[..., Any], *given: Any) -> Any:
        # Dask would take a family of keys with few inputs for roots, and place them anywhere.
        key = f"aloof-{name}-{uuid4().hex}", 0
        self._tasks[key] = Task(key, function, *given)
        return key

    def submit(self, client: Any, outputs: Sequence[list[Any]]) -> list[list[Any]]:
        """The futures of these keys."""
        if not outputs:
            return []
        keys = [[key for _, _, key in self._cuts], *outputs]
        cuts, *futures = client.get(self._tasks, keys, sync=False)
        for (posted, partitions, _), future in zip(self._cuts, cuts, strict=True):
            posted.cuts[partitions] = future  # A later step may read the same again.
        return futures
