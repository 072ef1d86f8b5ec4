"""Turns the lists that come back from the GPU into neighbourhoods."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aloof.engine.gpu.decider import DecidedLists
from aloof.engine.gpu.request import Request
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.simd import LANES
from aloof.runtime.threads import slices

_STEP_ENTRIES = 2**18


class DeviceLists(NamedTuple):
    """What the device has found for some queries."""

    numbers: Integers
    is_lost: Flags  # for want of room; its list is then empty
    is_blurred: Flags
    counts: Integers  # the rows that a count has seen within the radius, besides any listed
    lists: DecidedLists | None


# From the numbers of some queries, the lengths of their lists, and which entries those are.
_MakeBatch = Callable[[Integers, Integers, slice], Neighbourhoods]


def hand_on(
    indexed: IndexedRows,
    queries: Queries,
    request: Request,
    consume: Callable[[Neighbourhoods], None],
    found: DeviceLists,
) -> None:
    """Consume the queries that are not lost, in steps and on all threads."""
    if found.lists is None:
        return
    offsets, distinct_rows, distances = found.lists
    lengths = np.diff(offsets)
    if distances is None:
        make, width = _deciding(indexed, queries, request, distinct_rows), lengths.max() + LANES
    else:
        make, width = _copying(indexed, queries, distinct_rows, distances), lengths.mean() + 1

    def run_step(step: slice) -> None:
        is_served, entries = ~found.is_lost[step], slice(offsets[step.start], offsets[step.stop])
        if is_served.any():
            consume(make(found.numbers[step][is_served], lengths[step][is_served], entries))

    indexed.workers.map(run_step, slices(len(lengths), max(int(_STEP_ENTRIES / width), 1)))


def _deciding(
    indexed: IndexedRows, queries: Queries, request: Request, distinct_rows: Integers
) -> _MakeBatch:
    def decide(numbers: Integers, lengths: Integers, entries: slice) -> Neighbourhoods:
        candidates = np.empty((len(lengths), lengths.max() + LANES), np.int32)
        candidates[np.arange(candidates.shape[1]) < lengths[:, None]] = distinct_rows[entries]
        counts = lengths.astype(np.int32)
        return indexed.decide(queries, numbers, candidates, counts, request.wanted, request.radius)

    return decide


def _copying(
    indexed: IndexedRows, queries: Queries, distinct_rows: Integers, distances: Floats
) -> _MakeBatch:
    """Out of pinned memory. The steps share large arrays, which cost far fewer page faults."""
    kept_distinct_rows, kept_distances = np.empty_like(distinct_rows), np.empty_like(distances)

    def copy(numbers: Integers, lengths: Integers, entries: slice) -> Neighbourhoods:
        kept_distinct_rows[entries], kept_distances[entries] = (
            distinct_rows[entries],
            distances[entries],
        )
        return Neighbourhoods(
            numbers,
            queries.own[numbers],
            np.append(0, lengths.cumsum()),
            kept_distinct_rows[entries],
            kept_distances[entries],
            indexed.copies,
            indexed.table.has_copies,
        )

    return copy
