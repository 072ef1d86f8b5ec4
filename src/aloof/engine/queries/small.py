"""Answers without a planned search, where setting one up would cost more than it saves.

On a small table every pair is measured. On a large one, a few queries walk the tree with
everything prepared from the last such call.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from aloof.engine.indexed_rows import Catalogue
from aloof.engine.planner import UNPROBED
from aloof.engine.search.all_pairs import EveryRow
from aloof.engine.search.candidates import KeyedCandidates
from aloof.engine.search.decider import Decider
from aloof.engine.search.group_walk import GroupWalk, walk_group
from aloof.engine.search.neighbourhoods import Queries
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import UncheckedCalls
from aloof.runtime.simd import LANES
from aloof.runtime.threads import slices

# Rough costs, in cycles:
_SEARCH_START = 1_000_000
_SEARCH_QUERY, _SEARCH_QUERY_COLUMN = 700, 12
_LONE_QUERY = 4000  # in the tree
_STEP = 1_500_000  # long enough to be worth another thread

_EVERY_PAIR = "dense", "so few rows that every pair is measured"
_EVERY_ROW_CALLS = UncheckedCalls()
_FIRST_NUMBERS = [np.arange(count, dtype=np.int32) for count in range(LANES + 1)]

# Given the numbers of some queries, asks the decider about them.
Work = Callable[[Decider, Integers], None]


class _Prepared(NamedTuple):
    decider: Decider
    plan: tuple[str, str]  # the algorithm, and why
    walk: Callable[[Floats, int, float], bool] | None = None  # to be run before the decider


def run_directly(
    catalogue: Catalogue, queries: Queries, wanted: int, radius: float, work: Work, task: str
) -> bool:
    """Do the `work` for all the queries; or for none, if a planned search would be quicker.

    It may ask for rows out to the `wanted`-th, within `radius`.
    """
    count, has_gaps = len(queries.rows), catalogue.has_gaps(queries)
    if count > LANES:
        return _run_in_steps(catalogue, queries, has_gaps, work, task)

    idle = catalogue.prepared[has_gaps]
    try:
        prepared = idle.pop()
    except IndexError:  # the first such call, or one beside another thread's
        if (prepared := _prepare(catalogue, queries, has_gaps)) is None:
            return False
    decider, plan, walk = prepared
    if is_served := walk is None or walk(queries.rows, wanted, radius):
        catalogue.record_search(*plan)
        work(decider, _FIRST_NUMBERS[count])
    idle.append(prepared)
    return is_served


def _prepare(catalogue: Catalogue, queries: Queries, has_gaps: bool) -> _Prepared | None:
    settings = catalogue.settings
    is_quick = settings.algorithm == "auto" and _query_cycles(catalogue, has_gaps) <= _LONE_QUERY
    if is_quick or _is_worth_every_pair(catalogue, len(queries.rows), has_gaps):
        return _Prepared(_every_row(catalogue, has_gaps), _EVERY_PAIR)
    if settings.algorithm not in ("auto", "tree") or settings.device != "cpu":
        return None
    space, calls = catalogue.space(queries), UncheckedCalls()
    walk = GroupWalk.through(space.tree, space.projection)
    lists = KeyedCandidates.of(walk.nearest, slice(LANES))
    decider = Decider(catalogue.table, lists, walk.nearest.keys.shape[1], calls)
    return _Prepared(decider, ("tree", UNPROBED), partial(calls.call, walk_group, walk))


def _run_in_steps(
    catalogue: Catalogue, queries: Queries, has_gaps: bool, work: Work, task: str
) -> bool:
    count = len(queries.rows)
    if not _is_worth_every_pair(catalogue, count, has_gaps):
        return False
    catalogue.record_search(*_EVERY_PAIR)
    numbers = np.arange(count, dtype=np.int32)
    shares = count * (_query_cycles(catalogue, has_gaps) + _SEARCH_QUERY) // _STEP + 1
    if shares == 1:
        work(_every_row(catalogue, has_gaps, queries is catalogue.own_queries), numbers)
        return True
    steps = slices(count, min(-(-count // min(shares, 8 * catalogue.workers.count)), 2**13))
    catalogue.workers.map(
        lambda step: work(_every_row(catalogue, has_gaps), numbers[step]), steps, task
    )
    return True


def _every_row(catalogue: Catalogue, has_gaps: bool, serves_all: bool = False) -> Decider:
    """`serves_all` if every location will be among its queries."""
    is_simple = catalogue.exact.is_simple and not has_gaps
    source = EveryRow.among(catalogue.table, catalogue.columns if is_simple else None, serves_all)
    return Decider(catalogue.table, source, len(catalogue.locations), _EVERY_ROW_CALLS)


def _is_worth_every_pair(catalogue: Catalogue, queries: int, has_gaps: bool) -> bool:
    locations, columns = catalogue.locations.shape
    # A tree also serves later queries, so a few queries of a large table still get one.
    queries = max(queries, locations)
    search = _SEARCH_START + queries * (_SEARCH_QUERY + _SEARCH_QUERY_COLUMN * columns)
    is_free = catalogue.settings.algorithm == "auto"
    return is_free and queries * _query_cycles(catalogue, has_gaps) <= search


def _query_cycles(catalogue: Catalogue, has_gaps: bool) -> int:
    """For measuring one query against every location."""
    (locations, columns), exact = catalogue.locations.shape, catalogue.exact
    if exact.is_simple and not has_gaps:
        return locations * (columns + 4) // 8
    is_power = exact.order not in (1, 2, np.inf)
    return locations * (columns + 4) * (40 if is_power else 6)
