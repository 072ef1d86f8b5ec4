"""Runs the stages of a `NeighbourMethod` on a table in parts, with about one search in all.

1. Each part searches among its own rows, and runs the first stage. That settles most queries.
2. The rest may have neighbours in other parts. Their `crews` run the stage again, and send the
   right values home.
3. For each later stage, the parts lend the crews the values so far. Then both go over the
   neighbourhoods that they kept, and again the crews correct the parts.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aloof.engine import Neighbourhoods, Queries
from aloof.engine.distance.exact import Exact, store_distances
from aloof.partitioned.backends import Box, Inbox, Outbox
from aloof.partitioned.backends.tasks import only
from aloof.partitioned.forecast import FEW_COLUMNS
from aloof.partitioned.nearest import border_batches as crews
from aloof.partitioned.nearest import borders
from aloof.partitioned.nearest import merge as lists
from aloof.partitioned.nearest.stages import Work
from aloof.partitioned.pages import Pages
from aloof.partitioned.parts import PartIndex, Parts, deliver
from aloof.partitioned.regions import Bounds
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel
from aloof.runtime.simd import LANES, leading_lanes, load, store, where

_WAVE_BYTES_FOR_A_CELL, _WAVE_BYTES_FOR_A_NEIGHBOUR = 128, 64  # of the table, in scratch space


class _Searched(NamedTuple):
    members: Counter[int]  # of each of the part's crews
    questions: Counter[int]
    details: dict[str, Any]


def score_by_neighbours(parts: Parts, work: Work, floor: float = 0) -> tuple[Pages, dict[str, Any]]:
    """The scores, and details for the user. It uses up the parts' rows.

    Rows whose k-th neighbour is nearer than `floor` may be dismissed unmeasured, and score 0.
    """
    backend, for_crews = parts.pages.backend, crews.CrewBoxes.on(parts.pages.backend)
    tables, graphs, origins, values, returned = (backend.box() for _ in range(5))
    kept = tables, graphs, origins, values, for_crews.members, for_crews.at_home
    given = parts.pieces, parts.bounds, work, floor, *(box.out for box in kept)
    searched = parts.run("Finding neighbours", _search, *given)
    parts.pieces = backend.box()  # `tables` has the rows now.
    del kept, given

    width, neighbours = parts.pages.width, work.n_neighbors
    costs = {
        crew: count * (8 * width + 20 * neighbours) + part.members[crew] * 8 * width * neighbours
        for part in searched
        for crew, count in part.questions.items()
    }
    room = _WAVE_BYTES_FOR_A_CELL * width + _WAVE_BYTES_FOR_A_NEIGHBOUR * neighbours
    for wave in borders.waves(costs, room * len(parts.pages)):
        crews.settle(parts, wave, tables, for_crews, returned, work)

    settled: list[Box] = []  # for each earlier stage: the values of each part
    lent: list[Box] = []  # and those of each crew's table
    for _ in range(work.stage_count - 1):
        whole, borrowed, following = (backend.box() for _ in range(3))
        inboxes = tables, graphs, for_crews.loans, values, returned
        given = work, *inboxes, whole.out, borrowed.out, following.out, *settled
        backend.run("Comparing densities", _later_stage, parts.addresses, *given)
        values, returned = following, backend.box()
        settled.append(whole)
        lent.append(borrowed)
        given = work, for_crews.graphs, returned.out, *lent
        backend.run("Comparing across borders", crews.later_stage, costs, *given)

    delivered = backend.box()
    given = origins, values, returned, delivered.out
    backend.run("Sending scores", _finish, parts.addresses, *given)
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
    bounds: Bounds,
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
    recruiter = borders.Recruiter(part, bounds, index.exact, work.job.capacity, send_members)
    has_later_stages = work.stage_count > 1
    queries, known = _open_queries(index, recruiter, work, floor)

    def pass_on(batch: Neighbourhoods) -> None:
        if has_later_stages:
            padded = np.append(batch.neighbours, np.zeros(LANES, np.int32))
            keep_graph(part, batch.own, batch.offsets, padded)
        radii = lists.radii_of(batch, work.n_neighbors)
        sizes = lists.useful_sizes(batch, radii, work.most_entries)
        found = borders.Members(batch.own, index.locations.take(batch.own, axis=0), radii)
        for crew, places in recruiter.enlist(found, np.maximum(sizes, work.n_neighbors) + 1):
            own = batch.own[places]
            at_home = lists.Lists.of(batch, part, places, own, sizes[places])
            send_lists(crew, *at_home, index.copies[own])

    def visit(consume: Callable[[Neighbourhoods], None]) -> None:
        graph = index.nearest(work.n_neighbors, queries)
        graph.visit(lambda batch: (consume(batch), pass_on(batch)))  # type: ignore[func-returns-value]

    keep_values(part, known + work.run_stage(index, [], visit))
    keep_table(part, index.locations, index.copies)
    keep_origins(part, origins, index.inverse)
    counts = {"rows_measured": len(queries.rows)} if floor else {}
    return _Searched(recruiter.sizes, recruiter.questions, index.details | counts)


def _open_queries(
    index: PartIndex, recruiter: borders.Recruiter, work: Work, floor: float
) -> tuple[Queries, Floats | float]:
    """The locations whose neighbours must be listed, and values that are 0 but for the others."""
    count = work.n_neighbors
    if floor:
        counts = index.count_within(math.nextafter(floor, 0), None, count + 1)
        return index.location_queries(np.flatnonzero(counts <= count)), 0.0
    # The k-th distance is quicker to find alone. It bounds the search where every row has one,
    # and in few columns it settles most rows.
    is_bounded = index.exact.is_plain and index.row_count > count
    is_narrow = index.rows.shape[1] <= FEW_COLUMNS
    if not (work.is_kth and is_narrow and is_bounded) or index.has_gaps(index.own_queries):
        return index.own_queries, 0.0
    distances = index.kth_distances(count)
    crossing = np.flatnonzero(recruiter.count_questions(index.locations, distances))
    distances[crossing] = 0
    return index.location_queries(crossing), distances


def _corrected(values: Inbox, returned: Inbox) -> Floats:
    """A part's values, with those that its crews have sent home."""
    whole = only(values)[0].copy()
    for _, (numbers, corrected) in returned:
        whole[numbers] = corrected
    return whole


def _later_stage(
    part: int,
    work: Work,
    table: Inbox,
    graph: Inbox,
    loans: Inbox,
    values: Inbox,
    returned: Inbox,
    keep_whole: Outbox,
    lend: Outbox,
    keep_following: Outbox,
    *settled: Inbox,
) -> None:
    keep_whole(part, whole := _corrected(values, returned))
    crews.lend(whole, loans, lend)
    locations, copies = only(table)
    index = PartIndex.of_locations(locations, copies, work.job)
    has_copies = index.row_count > len(locations)

    def visit(consume: Callable[[Neighbourhoods], None]) -> None:
        for _, (own, offsets, neighbours) in graph:
            # Measuring again is quicker than reading the distances back.
            lengths = np.empty(len(neighbours))
            _measure_again(index.exact, locations, own, offsets, neighbours, lengths)
            entries = neighbours[: offsets[-1]], lengths[: offsets[-1]]
            consume(Neighbourhoods(own, own, offsets, *entries, copies, has_copies))

    earlier = [*(only(stage)[0] for stage in settled), whole]
    keep_following(part, work.run_stage(index, earlier, visit))


@kernel
def _measure_again(
    exact: Exact,
    locations: Floats,
    own: Integers,
    offsets: Integers,
    neighbours: Integers,
    distances: Floats,
) -> None:
    for query in range(len(own)):
        location, stop = own[query], offsets[query + 1]
        for first in range(offsets[query], stop, LANES):
            rows = load(neighbours, first)
            used = leading_lanes(stop - first)
            store_distances(exact, locations, location, locations, rows, used, distances, first)
            # A row with nothing to compare is far from all by the formula, but not from its copies.
            store(distances, first, where(~(rows == location), load(distances, first), 0.0))


def _finish(_: int, origins: Inbox, values: Inbox, returned: Inbox, send: Outbox) -> None:
    pieces, inverse = only(origins)
    deliver(_corrected(values, returned).take(inverse), pieces, send)
