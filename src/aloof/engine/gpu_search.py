"""Searches in which the GPU proposes the candidates. Importing this file imports PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from aloof.arrays import Integers
from aloof.collectors.nearest import BLURRED, CROWDED
from aloof.engine.catalogue import Catalogue
from aloof.engine.rounds import EVERY_ROW, Round, Unsettled, run_rounds
from aloof.gpu.bounds import suits_tensor_cores
from aloof.gpu.images import TILE_ROWS, DeviceTable
from aloof.gpu.marks import Marks, Request
from aloof.gpu.sweeps import Sweeper, using_device
from aloof.search.neighbourhoods import Neighbourhoods, Queries
from aloof.threads import Workers, slices

_ROOMINESS = 4  # Only the part of a list that is used is paid for, so lists can be long.
_STEP_CANDIDATES = 2**19
_SAMPLE_STRIDES = (256, 16)  # of the blocks that a count meets first, in case they are enough


def find_nearest(
    catalogue: Catalogue,
    queries: Queries,
    request: Request,
    consume: Callable[[Neighbourhoods], None],
    only: Integers | None,
) -> None:
    def settle(marks: Marks, part: slice, candidates: Integers, counts: Integers) -> None:
        numbers = marks.numbers[part]
        consume(
            catalogue.decide(queries, numbers, candidates, counts, request.wanted, request.radius)
        )

    search = _Search(catalogue, queries, request, "Finding neighbours")
    run_rounds(partial(search.run_round, settle), request.wanted, only)


def count_within(catalogue: Catalogue, queries: Queries, radius: float, enough: int) -> Integers:
    """The rows within `radius` of each query, or at least `enough` of them."""
    # As new rows, so that each is measured against its own location like any other.
    queries = Queries(queries.rows, np.full(len(queries.rows), -1, np.int32))
    totals = np.zeros(len(queries.rows), np.int32)

    def settle(marks: Marks, part: slice, candidates: Integers, counts: Integers) -> None:
        numbers = marks.numbers[part]
        totals[numbers] = marks.sure_counts[part]
        counts[totals[numbers] >= enough] = 0
        batch = catalogue.decide(queries, numbers, candidates, counts, EVERY_ROW, radius)
        so_far = np.append(0, np.cumsum(catalogue.copies[batch.neighbours]))
        totals[batch.queries] += np.diff(so_far[batch.offsets])

    request = Request(EVERY_ROW, radius, is_count=True)
    search = _Search(catalogue, queries, request, "Counting neighbours")
    run_rounds(partial(search.run_round, settle), EVERY_ROW, search.dismiss(totals, enough))
    return totals


@dataclass(frozen=True)
class _Search:
    catalogue: Catalogue
    queries: Queries
    request: Request
    task: str

    def run_round(
        self, settle: Callable[[Marks, slice, Integers, Integers], None], current: Round
    ) -> Unsettled:
        """`settle` gets some of the queries of each sweep, with their lists and counts."""
        table, capacity = self._table(current.fineness), _ROOMINESS * current.capacity
        numbers = np.arange(len(self.queries.rows)) if current.numbers is None else current.numbers
        left = [(numbers[:0], numbers[:0])]

        def finish_part(marks: Marks, part: slice) -> tuple[Integers, Integers]:
            candidates, counts = marks.candidates(part, capacity)
            settle(marks, part, candidates, counts)
            return marks.numbers[part][counts == CROWDED], marks.numbers[part][counts == BLURRED]

        def finish(marks: Marks) -> None:
            parts = slices(len(marks.numbers), max(_STEP_CANDIDATES // capacity, 1))
            left.extend(self.catalogue.workers.map(partial(finish_part, marks), parts))

        self._sweep(table, numbers, capacity, finish)
        return Unsettled.of(left, table.use_halves)

    def dismiss(self, totals: Integers, enough: int) -> Integers:
        """The queries still in doubt. Most rows have enough neighbours in a part of the table."""
        table, numbers = self._table(0), np.arange(len(totals))

        def note(marks: Marks) -> None:
            totals[marks.numbers] = marks.sure_counts

        for stride in _SAMPLE_STRIDES:
            if table.size // stride >= max(4 * enough, TILE_ROWS):
                self._sweep(table, numbers, 0, note, stride)
                numbers = numbers[totals[numbers] < enough]
        return numbers

    def _sweep(
        self,
        table: DeviceTable,
        numbers: Integers,
        capacity: int,
        finish: Callable[[Marks], None],
        block_stride: int = 1,
    ) -> None:
        workers = self.catalogue.workers
        with using_device():
            sweeper = Sweeper(table, self.request, capacity)

        def run_batch(batch: slice) -> None:
            chosen = numbers[batch].astype(np.int32)
            is_run = bool((np.diff(chosen) == 1).all())
            rows = self.queries.rows[slice(chosen[0], chosen[-1] + 1) if is_run else chosen]
            for marks in sweeper.sweep(
                table.projection.images(rows, workers), chosen, block_stride
            ):
                finish(marks)

        # Two batches are under way: the CPU measures one while the device sweeps the other.
        batches = slices(len(numbers), sweeper.batch_size)
        Workers(min(workers.count, 2)).map(run_batch, batches, self.task)

    def _table(self, fineness: int) -> DeviceTable:
        catalogue = self.catalogue
        projection = catalogue.unrotated(self.queries, precise=fineness == 2)
        use_halves = fineness == 0 and suits_tensor_cores(projection)
        key = projection, use_halves
        with using_device():
            if key not in catalogue.device_tables:
                catalogue.device_tables[key] = DeviceTable(
                    projection, catalogue.locations, catalogue.copies, catalogue.workers, use_halves
                )
        table: DeviceTable = catalogue.device_tables[key]
        return table
