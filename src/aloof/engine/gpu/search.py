"""Searches on the GPU, batch by batch. Importing this file imports PyTorch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from aloof.engine.devices import find_device
from aloof.engine.gpu.bounds import suits_tensor_cores
from aloof.engine.gpu.decider import DeviceDecider, candidates_of
from aloof.engine.gpu.lists import DeviceLists, hand_on
from aloof.engine.gpu.memory import free_bytes, upload_rows, using
from aloof.engine.gpu.projected_rows import PADDED_TO, DeviceTable
from aloof.engine.gpu.request import Request
from aloof.engine.gpu.sweeps import Sweeper
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.engine.search.retries import EVERY_ROW, Round, Unfinished, run_rounds
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers, slices

Made = TypeVar("Made")

_DECIDER = "decider"  # its key among the tables on the device
_ROOMINESS = 4  # Only the part of a list that is used is paid for, so lists can be long.
_MEASURED_SHARE = 512  # To measure one row in so many is cheaper than a finer estimate of all.
_MOST_BATCH_BYTES = 2**33
_LEAST_DECIDED_QUERIES = 2048  # Fewer are decided sooner on the CPU than the kernels are launched.
_SAMPLE_SHARES, _LEAST_SAMPLE = (256, 16), 64  # what a count meets first, in case it is enough


def find_nearest(
    indexed: IndexedRows,
    queries: Queries,
    request: Request,
    consume: Callable[[Neighbourhoods], None],
    only: Integers | None,
) -> None:
    search = _Search(indexed, queries, request, "Finding neighbours")
    refine = partial(hand_on, indexed, queries, request, consume)
    run_rounds(partial(search.run_round, refine), request.wanted, only)


def count_within(indexed: IndexedRows, queries: Queries, radius: float, enough: int) -> Integers:
    """The rows within `radius` of each query, or at least `enough` of them."""
    # As new rows, so that each is measured against its own distinct row like any other.
    queries = Queries(queries.rows, np.full(len(queries.rows), -1, np.int32))
    request = Request(EVERY_ROW, radius, enough=enough)
    search = _Search(indexed, queries, request, "Counting neighbours")
    totals = np.zeros(len(queries.rows), np.int32)

    def add_rows(batch: Neighbourhoods) -> None:
        so_far = np.append(0, np.cumsum(indexed.copies[batch.neighbours]))
        totals[batch.queries] += np.diff(so_far[batch.offsets])

    def refine(found: DeviceLists) -> None:
        totals[found.numbers] = found.counts
        hand_on(indexed, queries, request, add_rows, found)

    run_rounds(partial(search.run_round, refine), EVERY_ROW, search.dismiss(totals, enough))
    return totals


class _Search:
    def __init__(self, indexed: IndexedRows, queries: Queries, request: Request, task: str) -> None:
        self._indexed, self._queries, self._request = indexed, queries, request
        self._task, self._device = task, find_device()
        self._decider: DeviceDecider | None = indexed.device_tables.get((_DECIDER, self._device))

    def run_round(self, refine: Callable[[DeviceLists], None], current: Round) -> Unfinished:
        count = len(self._queries.rows)
        numbers = np.arange(count) if current.numbers is None else current.numbers
        find = partial(self._find, self._decider_for(len(numbers)))
        table = self._table(current.fineness)
        capacity = max(_ROOMINESS * current.capacity, table.size // _MEASURED_SHARE)
        left = [(numbers[:0], numbers[:0])]

        def finish(found: DeviceLists) -> None:
            refine(found)
            lost, is_blurred = found.numbers[found.is_lost], found.is_blurred[found.is_lost]
            left.append((lost[~is_blurred], lost[is_blurred]))

        self._in_batches(table, capacity, numbers, find, finish)
        return Unfinished.of(left, table.use_halves)

    def dismiss(self, totals: Integers, enough: int) -> Integers:
        """The queries still in doubt. Most rows have enough neighbours in a part of the table."""
        self._decider_for(len(totals))  # whose copy of the table spares each sample an upload
        table, numbers = self._table(0), np.arange(len(totals))

        def count(
            sample: int, sweeper: Sweeper, rows: torch.Tensor, chosen: Integers
        ) -> DeviceLists:
            none = np.zeros(len(chosen), bool)
            return DeviceLists(chosen, none, none, sweeper.count_sample(rows, sample), None)

        def note(found: DeviceLists) -> None:
            totals[found.numbers] = found.counts

        for share in _SAMPLE_SHARES:
            if table.size // share >= max(4 * enough, _LEAST_SAMPLE):
                self._in_batches(table, 0, numbers, partial(count, table.size // share), note)
                numbers = numbers[totals[numbers] < enough]
        return numbers

    def _find(
        self, decider: DeviceDecider | None, sweeper: Sweeper, rows: torch.Tensor, numbers: Integers
    ) -> DeviceLists:
        survivors, request = sweeper.survivors(rows, numbers), self._request
        numbers = numbers[: len(survivors.is_lost)]
        found = partial(DeviceLists, numbers, survivors.is_lost, survivors.is_blurred)
        if decider is not None and request.enough is not None:
            counts = decider.count(survivors, rows, request.radius)
            if counts is not None:
                return found(survivors.sure_counts + counts, None)
        elif decider is not None:
            lists = decider.neighbours(survivors, rows, self._queries.own[numbers], request)
            if lists is not None:
                return found(survivors.sure_counts, lists)
        return found(survivors.sure_counts, candidates_of(survivors))

    def _in_batches(
        self,
        table: DeviceTable,
        capacity: int,
        numbers: Integers,
        find: Callable[[Sweeper, torch.Tensor, Integers], DeviceLists],
        finish: Callable[[DeviceLists], None],
    ) -> None:
        """`find` has the device to itself, and may serve only the first of its queries."""
        with using(self._device):
            room = min(_MOST_BATCH_BYTES, free_bytes(self._device) // 2)
            sweeper = Sweeper(table, self._request, capacity, room)

        def pieces(waiting: Integers) -> Iterator[DeviceLists]:
            while len(waiting):
                chosen = waiting[: sweeper.batch_size]
                with using(self._device):
                    try:
                        found = find(sweeper, self._fetch(self._queries.rows, chosen), chosen)
                    except torch.OutOfMemoryError:
                        if len(chosen) == 1:
                            raise
                        sweeper.batch_size = len(chosen) // 2
                        continue
                if len(found.numbers) < len(chosen):
                    sweeper.batch_size = max(len(found.numbers), PADDED_TO)
                waiting = waiting[len(found.numbers) :]
                yield found

        def run_batch(batch: slice) -> None:
            for found in pieces(numbers[batch].astype(np.int32)):
                finish(found)

        # Two batches are under way: the CPU finishes one while the device sweeps the other.
        batches = slices(len(numbers), sweeper.batch_size)
        Workers(min(self._indexed.workers.count, 2)).map(run_batch, batches, self._task)

    def _fetch(self, rows: Floats, numbers: Integers) -> torch.Tensor:
        """`rows[numbers]` on the device, where they may be already."""
        if self._decider is not None and rows is self._indexed.distinct_rows:
            return self._decider.fetch(numbers)
        return upload_rows(rows, numbers, self._device, self._indexed.workers)

    def _table(self, fineness: int) -> DeviceTable:
        indexed = self._indexed
        projection = indexed.unrotated(self._queries, precise=fineness == 2)
        use_halves = fineness == 0 and suits_tensor_cores(projection)
        fetch = partial(self._fetch, indexed.distinct_rows)
        make = partial(DeviceTable, projection, use_halves, fetch, indexed.copies)
        return self._kept((projection, use_halves), make)

    def _decider_for(self, queries: int) -> DeviceDecider | None:
        """None where the device cannot decide, or has no room to, or the CPU is quicker."""
        indexed = self._indexed
        is_usual = indexed.exact.is_simple and not indexed.has_gaps(self._queries)
        if not is_usual or queries < _LEAST_DECIDED_QUERIES:
            return None
        if self._decider is None and indexed.distinct_rows.nbytes <= free_bytes(self._device) // 4:
            make = partial(
                DeviceDecider, indexed.exact, indexed.distinct_rows, indexed.copies, indexed.workers
            )
            self._decider = self._kept(_DECIDER, make)
        return self._decider

    def _kept(self, key: Any, make: Callable[[torch.device], Made]) -> Made:
        """A copy of the table on the device, which later searches share."""
        tables: dict[Any, Made] = self._indexed.device_tables
        with using(self._device):
            if (key, self._device) not in tables:
                tables[key, self._device] = make(self._device)
            return tables[key, self._device]
