"""Lists of neighbours as they cross borders, and how those from several parts become one.

They name distinct rows and give distances, but hold no rows. So their size is the same in any
number of columns, and nothing is measured twice.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods
from aloof.errors import AloofError
from aloof.partitioned.backends import ShuffleMessage
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.jit import kernel

ENTRY_BYTES = 80  # what `merge` and its caller need for each entry


class Lists(NamedTuple):
    """Each entry is one neighbour of a query. A query's entries come nearest first."""

    queries: Integers  # the number of each query in its own part
    sizes: Integers  # how many entries it has
    owners: (
        Integers  # of each entry: a part in the upper 32 bits, and its distinct row in the lower
    )
    copies: Integers
    distances: Floats

    @classmethod
    def of(
        cls, batch: Neighbourhoods, part: int, places: Integers, queries: Integers, sizes: Integers
    ) -> "Lists":
        """The first `sizes` entries of the queries at these places in a batch of this part."""
        starts = batch.offsets[places] - (np.cumsum(sizes) - sizes)
        entries = np.repeat(starts, sizes) + np.arange(sizes.sum())
        distinct_rows = batch.neighbours.take(entries)
        owners = np.add(distinct_rows, part << 32, dtype=np.int64)
        return cls(
            queries, sizes, owners, batch.copies.take(distinct_rows), batch.distances[entries]
        )

    def farthest(self) -> Floats:
        """The distance of each query's last entry. It means nothing for one that has none."""
        return self.distances[np.cumsum(self.sizes) - 1]


def useful_sizes(batch: Neighbourhoods, radii: Floats, most: int) -> Integers:
    """How many of each query's entries are within its radius, with at `most` beyond 0."""
    sizes = np.empty(len(radii), np.int32)
    _count_useful(batch, radii, most, sizes)
    return sizes


@kernel
def _count_useful(batch: Neighbourhoods, radii: Floats, most: int, sizes: Integers) -> None:
    for query in range(len(sizes)):
        entry, stop, beyond_zero = batch.offsets[query], batch.offsets[query + 1], 0
        while entry < stop and beyond_zero < most and batch.distances[entry] <= radii[query]:
            beyond_zero += batch.distances[entry] > 0
            entry += 1
        sizes[query] = entry - batch.offsets[query]


def radii_of(batch: Neighbourhoods, wanted: int) -> Floats:
    """How far each query's neighbourhood can reach: anywhere, if it is not yet full."""
    radii = np.empty(len(batch.queries))
    _measure_radii(batch, wanted, radii)
    return radii


@kernel
def _measure_radii(batch: Neighbourhoods, wanted: int, radii: Floats) -> None:
    for query in range(len(radii)):
        start, stop = batch.offsets[query], batch.offsets[query + 1]
        is_full = stop - start >= wanted and batch.distances[stop - wanted] > 0
        radii[query] = batch.distances[stop - 1] if is_full else np.inf


def merge(queries: Integers, messages: Iterable[ShuffleMessage], wanted: int, room: int) -> Lists:
    """One list for each of these ascending queries, out to its `wanted`-th entry beyond 0.

    Ties are kept, in no fixed order. `room` is the number of entries that fit the budget.
    """
    held, count, with_ties = list[Lists](), 0, np.ones(len(queries), bool)
    cut_at, longest = np.full(len(queries), np.nan), 0
    for message in messages:
        held.append(Lists(*message))
        if (count := count + len(held[-1].owners)) > room:
            held = [found := _merged(queries, held, wanted, with_ties)]
            # The longest lists give up their ties, which nearer rows may yet make needless.
            order = np.argsort(found.sizes)
            cut = order[np.cumsum(found.sizes[order]) > room // 2]
            cut_at[cut], longest = found.farthest()[cut], max(longest, found.sizes.max())
            held = [_merged(queries, held, wanted, ~np.isin(queries, queries[cut]))]
            count = len(held[0].owners)
    found = _merged(queries, held, wanted, with_ties)
    if longest and (found.farthest() == cut_at).any():
        raise too_many_ties(longest)
    return found


def too_many_ties(count: int) -> AloofError:
    return AloofError(
        "too-many-ties",
        "A row has {count:,} neighbours or more that tie in distance, which is too many for this "
        "budget. Look for a value so wild that all other rows seem equally far from it. Or raise "
        "`memory`, or use the method knn, which needs no ties.",
        count=count,
    )


def _merged(queries: Integers, held: list[Lists], wanted: int, with_ties: Flags) -> Lists:
    """Empties `held`."""
    lists = Lists(*map(np.concatenate, zip(*held, strict=True)))
    held.clear()
    places = np.searchsorted(queries, lists.queries)
    totals = np.bincount(places, lists.sizes, len(queries)).astype(np.int64)
    sizes, order = np.zeros(len(queries), np.int32), np.empty(len(lists.owners), np.int64)
    _merge_runs(lists, places, np.cumsum(totals) - totals, wanted, with_ties, sizes, order)
    order = order[: sizes.sum()]
    entries = lists.owners.take(order), lists.copies.take(order), lists.distances.take(order)
    return Lists(queries, sizes, *entries)


@kernel
def _merge_runs(
    lists: Lists,
    places: Integers,
    starts: Integers,
    wanted: int,
    with_ties: Flags,
    sizes: Integers,
    order: Integers,
) -> None:
    """Each query has room in `order` from its start. In the end, the gaps there are closed."""
    distances, first = lists.distances, 0
    for run in range(len(places)):
        query, start = places[run], starts[places[run]]
        # From the far end, so that the run and the list so far merge in place.
        old, new = start + sizes[query] - 1, first + lists.sizes[run] - 1
        stop = old + lists.sizes[run] + 1
        while new >= first:
            takes_old = old >= start and distances[order[old]] > distances[new]
            order[old + new - first + 1] = order[old] if takes_old else new
            old, new = old - takes_old, new - (not takes_old)
        end = start
        while end < stop and distances[order[end]] == 0:
            end += 1
        end = min(end + wanted, stop)
        while (
            with_ties[query] and end < stop and distances[order[end]] == distances[order[end - 1]]
        ):
            end += 1
        sizes[query], first = end - start, first + lists.sizes[run]
    filled = 0
    for query in range(len(sizes)):
        for entry in range(starts[query], starts[query] + sizes[query]):
            order[filled] = order[entry]
            filled += 1
