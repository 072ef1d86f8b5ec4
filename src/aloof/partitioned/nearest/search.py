"""Runs the stages of a `NeighbourMethod` on a table in parts, with about one search in all.

1. Each part searches among its own rows, and runs the first stage. That settles most queries.
2. The rest may have neighbours in other parts. Their `border_batches` run the stage again, and send
   the right values home.
3. For each later stage, the parts serve the border batches the values so far. Then both go over the
   neighbourhoods that they kept, and again the border batches correct the parts.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods, Queries
from aloof.engine.distance.exact import Exact, store_distances
from aloof.partitioned.backends import Inbox, Outbox, Shuffle
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.forecast import FEW_COLUMNS
from aloof.partitioned.nearest import border_batches, borders
from aloof.partitioned.nearest import merge as lists
from aloof.partitioned.nearest.stages import Work
from aloof.partitioned.pages import Pages
from aloof.partitioned.parts import PartIndex, Parts, deliver
from aloof.partitioned.regions import PartBounds
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel
from aloof.runtime.simd import LANES, leading_lanes, load, store, where

_FETCH_ROUND_BYTES_FOR_A_CELL, _FETCH_ROUND_BYTES_FOR_A_NEIGHBOUR = (
    128,
    64,
)  # of the table, in scratch space


class _Searched(NamedTuple):
    members: Counter[int]  # of each of the part's border batches
    questions: Counter[int]
    details: dict[str, Any]


def score_by_neighbours(parts: Parts, work: Work, floor: float = 0) -> tuple[Pages, dict[str, Any]]:
    """The scores, and details for the user. It uses up the parts' rows.

    Rows whose k-th neighbour is nearer than `floor` may be dismissed unmeasured, and score 0.
    """
    backend, for_border_batches = (
        parts.pages.backend,
        border_batches.BorderShuffles.on(parts.pages.backend),
    )
    tables, graphs, origins, values, returned = (backend.shuffle() for _ in range(5))
    kept = tables, graphs, origins, values, for_border_batches.members, for_border_batches.at_home
    searched = parts.run(
        "Finding neighbours",
        _search,
        parts.pieces,
        parts.bounds,
        work,
        floor,
        *(shuffle.out for shuffle in kept),
    )
    parts.pieces = backend.shuffle()  # `tables` has the rows now.
    del kept

    width, neighbours = parts.pages.width, work.n_neighbors
    costs = {
        border_batch: count * (8 * width + 20 * neighbours)
        + part.members[border_batch] * 8 * width * neighbours
        for part in searched
        for border_batch, count in part.questions.items()
    }
    room = _FETCH_ROUND_BYTES_FOR_A_CELL * width + _FETCH_ROUND_BYTES_FOR_A_NEIGHBOUR * neighbours
    for fetch_round in borders.fetch_rounds(costs, room * len(parts.pages)):
        border_batches.refine(parts, fetch_round, tables, for_border_batches, returned, work)

    settled: list[Shuffle] = []  # for each earlier stage: the values of each part
    served: list[Shuffle] = []  # and those of each border batch's table
    for _ in range(work.stage_count - 1):
        whole, borrowed, following = (backend.shuffle() for _ in range(3))
        inboxes = tables, graphs, for_border_batches.fetches, values, returned
        backend.run(
            "Comparing densities",
            _later_stage,
            parts.partitions,
            work,
            *inboxes,
            whole.out,
            borrowed.out,
            following.out,
            *settled,
        )
        values, returned = following, backend.shuffle()
        settled.append(whole)
        served.append(borrowed)
        backend.run(
            "Comparing across borders",
            border_batches.later_stage,
            costs,
            work,
            for_border_batches.graphs,
            returned.out,
            *served,
        )

    delivered = backend.shuffle()
    backend.run(
        "Sending scores", _finish, parts.partitions, origins, values, returned, delivered.out
    )
    details = {
        **max(searched, key=lambda part: part.details["distinct_rows"]).details,
        "distinct_rows": sum(part.details["distinct_rows"] for part in searched),
        "parts": len(searched),
        "border_queries": sum(part.questions.total() for part in searched),
    }
    if floor:
        details["rows_measured"] = sum(part.details["rows_measured"] for part in searched)
    return parts.merge(delivered), details


def _search(
    part: int,
    pieces: Inbox,
    bounds: PartBounds,
    work: Work,
    floor: float,
    keep_table: Outbox,
    keep_graph: Outbox,
    keep_origins: Outbox,
    keep_values: Outbox,
    send_members: Outbox,
    send_lists: Outbox,
) -> _Searched:
    index, origins = PartIndex.gather(pieces, work.job)
    batcher = borders.Batcher(part, bounds, index.exact, work.job.capacity, send_members)
    has_later_stages = work.stage_count > 1
    queries, known = _open_queries(index, batcher, work, floor)

    def pass_on(batch: Neighbourhoods) -> None:
        if has_later_stages:
            padded = np.append(batch.neighbours, np.zeros(LANES, np.int32))
            keep_graph(part, batch.own, batch.offsets, padded)
        radii = lists.radii_of(batch, work.n_neighbors)
        sizes = lists.useful_sizes(batch, radii, work.most_entries)
        found = borders.BorderQueries(batch.own, index.distinct_rows.take(batch.own, axis=0), radii)
        for border_batch, places in batcher.assign(found, np.maximum(sizes, work.n_neighbors) + 1):
            own = batch.own[places]
            at_home = lists.Lists.of(batch, part, places, own, sizes[places])
            send_lists(border_batch, *at_home, index.copies[own])

    def visit(consume: Callable[[Neighbourhoods], None]) -> None:
        graph = index.nearest(work.n_neighbors, queries)
        graph.visit(lambda batch: (consume(batch), pass_on(batch)))  # type: ignore[func-returns-value]

    keep_values(part, known + work.run_stage(index, [], visit))
    keep_table(part, index.distinct_rows, index.copies)
    keep_origins(part, origins, index.inverse)
    counts = {"rows_measured": len(queries.rows)} if floor else {}
    return _Searched(batcher.sizes, batcher.questions, index.details | counts)


def _open_queries(
    index: PartIndex, batcher: borders.Batcher, work: Work, floor: float
) -> tuple[Queries, Floats | float]:
    """The distinct rows whose neighbours must be listed, and values that are 0 but for the
    others."""
    count = work.n_neighbors
    if floor:
        counts = index.count_within(math.nextafter(floor, 0), None, count + 1)
        return index.distinct_row_queries(np.flatnonzero(counts <= count)), 0.0
    # The k-th distance is quicker to find alone. It bounds the search where every row has one,
    # and in few columns it settles most rows.
    is_bounded = index.exact.is_plain and index.row_count > count
    is_narrow = index.rows.shape[1] <= FEW_COLUMNS
    if not (work.needs.only_kth_distance and is_narrow and is_bounded) or index.has_gaps(
        index.own_queries
    ):
        return index.own_queries, 0.0
    distances = index.kth_distances(count)
    crossing = np.flatnonzero(batcher.count_questions(index.distinct_rows, distances))
    distances[crossing] = 0
    return index.distinct_row_queries(crossing), distances


def _corrected(values: Inbox, returned: Inbox) -> Floats:
    """A part's values, with those that its border batches have sent home."""
    whole = only(values)[0].copy()
    for _, (numbers, corrected) in returned:
        whole[numbers] = corrected
    return whole


def _later_stage(
    part: int,
    work: Work,
    table: Inbox,
    graph: Inbox,
    fetches: Inbox,
    values: Inbox,
    returned: Inbox,
    keep_whole: Outbox,
    serve: Outbox,
    keep_following: Outbox,
    *settled: Inbox,
) -> None:
    keep_whole(part, whole := _corrected(values, returned))
    border_batches.serve(whole, fetches, serve)
    distinct_rows, copies = only(table)
    index = PartIndex.of_distinct_rows(distinct_rows, copies, work.job)
    has_copies = index.row_count > len(distinct_rows)

    def visit(consume: Callable[[Neighbourhoods], None]) -> None:
        for _, (own, offsets, neighbours) in graph:
            # Measuring again is quicker than reading the distances back.
            lengths = np.empty(len(neighbours))
            _measure_again(index.exact, distinct_rows, own, offsets, neighbours, lengths)
            entries = neighbours[: offsets[-1]], lengths[: offsets[-1]]
            consume(Neighbourhoods(own, own, offsets, *entries, copies, has_copies))

    earlier = [*(only(stage)[0] for stage in settled), whole]
    keep_following(part, work.run_stage(index, earlier, visit))


@kernel
def _measure_again(
    exact: Exact,
    distinct_rows: Floats,
    own: Integers,
    offsets: Integers,
    neighbours: Integers,
    distances: Floats,
) -> None:
    for query in range(len(own)):
        distinct_row, stop = own[query], offsets[query + 1]
        for first in range(offsets[query], stop, LANES):
            rows = load(neighbours, first)
            used = leading_lanes(stop - first)
            store_distances(
                exact, distinct_rows, distinct_row, distinct_rows, rows, used, distances, first
            )
            # A row with nothing to compare is far from all by the formula, but not from its copies.
            store(distances, first, where(~(rows == distinct_row), load(distances, first), 0.0))


def _finish(_: int, origins: Inbox, values: Inbox, returned: Inbox, send: Outbox) -> None:
    pieces, inverse = only(origins)
    deliver(_corrected(values, returned).take(inverse), pieces, send)
