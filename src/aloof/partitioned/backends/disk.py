"""Tasks on this machine's threads, and messages in scratch files.

The files have no names, so the system frees them however the process ends.
"""

import pickle
import tempfile
import threading
import weakref
from array import array
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from aloof.partitioned.backends.tasks import Backend, Each, Sending, Shuffle, ShuffleMessage, Step
from aloof.runtime.atomic import scratch_errors
from aloof.runtime.heap import return_free_memory
from aloof.runtime.progress import Watcher, current_watcher, watching

_SMALLEST_TASK = 48_000_000  # Under this, threads share a task rather than each having one.
_WORTH_RETURNING = 8_000_000  # Smaller tasks leave too little behind.
_MOST_FILES = 8  # for each shuffle; with several, threads seldom wait for each other


class Disk(Backend):
    name = "disk"
    is_local = True

    def __init__(self, budget: int, threads: int, folder: str | None, in_turn: bool) -> None:
        """With `in_turn`, one task runs at a time, for work that spreads itself over threads."""
        self.slots = 1 if in_turn else min(max(budget // _SMALLEST_TASK, 1), threads)
        self.task_bytes, self.task_threads = budget // self.slots, -(-threads // self.slots)
        self._folder = folder or tempfile.gettempdir()
        self._shuffles: weakref.WeakSet[_Files] = weakref.WeakSet()

    def shuffle(self) -> Shuffle:
        self._shuffles.add(shuffle := _Files(self._folder, min(2 * self.slots - 1, _MOST_FILES)))
        return shuffle

    def close(self) -> None:
        for shuffle in list(self._shuffles):
            shuffle.close()

    def _start(self, step: Step) -> Iterator[Any]:
        watcher = _TaskWatcher(current_watcher())

        def task(partition: int) -> Any:
            with watching(watcher):
                return step.function(
                    partition, *(_resolve(one, partition) for one in step.arguments)
                )

        running: deque[Future[Any]] = deque()
        if self.task_bytes >= _WORTH_RETURNING:
            return_free_memory()
        pool = ThreadPoolExecutor(self.slots, thread_name_prefix="aloof-task")
        try:
            for partition in step.partitions:
                running.append(pool.submit(task, partition))
                if len(running) > self.slots:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            watcher.is_stopped = True
            pool.shutdown(cancel_futures=True)


class _TaskWatcher(Watcher):
    """Hides the progress within tasks, and uses it to end them soon after Ctrl-C or a failure."""

    def __init__(self, outer: Watcher) -> None:
        self._outer, self.is_stopped = outer, False

    def advance(self, task: str, done: int, total: int) -> None:
        if self.is_stopped:
            raise CancelledError

    def compiling(self) -> None:
        self._outer.compiling()


def _resolve(given: Any, partition: int) -> Any:
    if isinstance(given, Sending):
        assert isinstance(given.shuffle, _Files)
        return partial(given.shuffle.write, partition)
    if isinstance(given, _Files):
        return given.read(partition)
    return given.values[partition] if isinstance(given, Each) else given


class _Files(Shuffle):
    """A message is the pickled types and shapes of its arrays, and then their bytes."""

    def __init__(self, folder: str, count: int) -> None:
        super().__init__()
        self._folder = folder
        self._files: list[tuple[IO[bytes], threading.Lock]] = []
        # For each partition, the sender and the offset of each message in turn.
        self._places: defaultdict[int, array[int]] = defaultdict(partial(array, "q"))
        closing = ExitStack()
        self.close = weakref.finalize(self, closing.close)
        closing.enter_context(suppress(OSError))  # On a full disk, closing tries the write again.
        with scratch_errors(folder):
            for _ in range(count):
                file = tempfile.TemporaryFile(prefix="aloof-", dir=folder)  # noqa: SIM115
                self._files.append((closing.enter_context(file), threading.Lock()))

    def write(self, sender: int, partition: int, *arrays: NDArray[Any]) -> None:
        file, lock = self._files[partition % len(self._files)]
        header = pickle.dumps([(part.dtype.str, part.shape) for part in arrays])
        contents = [np.ascontiguousarray(part).reshape(-1).data for part in arrays]
        with lock, scratch_errors(self._folder):
            self._places[partition].extend((sender, file.seek(0, 2)))
            file.writelines([header, *contents])
            file.flush()

    def read(self, partition: int) -> Iterator[tuple[int, ShuffleMessage]]:
        file, lock = self._files[partition % len(self._files)]
        places = self._places.get(partition, ())
        for sender, offset in sorted(zip(places[::2], places[1::2], strict=True)):
            with lock, scratch_errors(self._folder):
                self.reads[partition] += 1
                file.seek(offset)
                message = tuple(np.empty(shape, kind) for kind, shape in pickle.load(file))
                for part in message:
                    file.readinto(part.reshape(-1).data)  # type: ignore[attr-defined]
            yield sender, message
