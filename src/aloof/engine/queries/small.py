"""Answers without a planned search, where setting one up would cost more than it saves.

On a small table every pair is measured. On a large one, a few queries walk the tree with
everything prepared from the last such call.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from aloof.engine.indexed_rows import IndexedRows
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
    indexed: IndexedRows, queries: Queries, wanted: int, radius: float, work: Work, task: str
) -> bool:
    """Do the `work` for all the queries; or for none, if a planned search would be quicker.

    It may ask for rows out to the `wanted`-th, within `radius`.
    """
    count, has_gaps = len(queries.rows), indexed.has_gaps(queries)
    # What is prepared is kept for the next call, which the table's own rows will not make.
    if count > LANES or queries.rows is indexed.distinct_rows:
        return _run_in_steps(indexed, queries, has_gaps, work, task)

    idle = indexed.prepared[has_gaps]
    try:
        prepared = idle.pop()
    except IndexError:  # the first such call, or one beside another thread's
        if (prepared := _prepare(indexed, queries, has_gaps)) is None:
            return False
    decider, plan, walk = prepared
    if is_served := walk is None or walk(queries.rows, wanted, radius):
        indexed.record_search(*plan)
        work(decider, _FIRST_NUMBERS[count])
    idle.append(prepared)
    return is_served


def _prepare(indexed: IndexedRows, queries: Queries, has_gaps: bool) -> _Prepared | None:
    settings = indexed.settings
    is_quick = settings.algorithm == "auto" and _query_cycles(indexed, has_gaps) <= _LONE_QUERY
    if is_quick or _is_worth_every_pair(indexed, len(queries.rows), has_gaps):
        return _Prepared(_every_row(indexed, has_gaps), _EVERY_PAIR)
    if settings.algorithm not in ("auto", "tree") or settings.device != "cpu":
        return None
    space, calls = indexed.space(queries), UncheckedCalls()
    walk = GroupWalk.through(space.tree, space.projection)
    lists = KeyedCandidates.of(walk.nearest, slice(LANES))
    decider = Decider(indexed.table, lists, walk.nearest.keys.shape[1], calls)
    return _Prepared(decider, ("tree", UNPROBED), partial(calls.call, walk_group, walk))


def _run_in_steps(
    indexed: IndexedRows, queries: Queries, has_gaps: bool, work: Work, task: str
) -> bool:
    count = len(queries.rows)
    if not _is_worth_every_pair(indexed, count, has_gaps):
        return False
    indexed.record_search(*_EVERY_PAIR)
    numbers = np.arange(count, dtype=np.int32)
    shares = count * (_query_cycles(indexed, has_gaps) + _SEARCH_QUERY) // _STEP + 1
    if shares == 1:
        work(_every_row(indexed, has_gaps, queries is indexed.own_queries), numbers)
        return True
    steps = slices(count, min(-(-count // min(shares, 8 * indexed.workers.count)), 2**13))
    indexed.workers.map(
        lambda step: work(_every_row(indexed, has_gaps), numbers[step]), steps, task
    )
    return True


def _every_row(indexed: IndexedRows, has_gaps: bool, serves_all: bool = False) -> Decider:
    """`serves_all` if every distinct row will be among its queries."""
    is_simple = indexed.exact.is_simple and not has_gaps
    source = EveryRow.among(indexed.table, indexed.columns if is_simple else None, serves_all)
    return Decider(indexed.table, source, len(indexed.distinct_rows), _EVERY_ROW_CALLS)


def _is_worth_every_pair(indexed: IndexedRows, queries: int, has_gaps: bool) -> bool:
    distinct_rows, columns = indexed.distinct_rows.shape
    # A tree also serves later queries, so a few queries of a large table still get one.
    queries = max(queries, distinct_rows)
    search = _SEARCH_START + queries * (_SEARCH_QUERY + _SEARCH_QUERY_COLUMN * columns)
    is_free = indexed.settings.algorithm == "auto"
    return is_free and queries * _query_cycles(indexed, has_gaps) <= search


def _query_cycles(indexed: IndexedRows, has_gaps: bool) -> int:
    """For measuring one query against every distinct row."""
    (distinct_rows, columns), exact = indexed.distinct_rows.shape, indexed.exact
    if exact.is_simple and not has_gaps:
        return distinct_rows * (columns + 4) // 8
    is_power = exact.order not in (1, 2, np.inf)
    return distinct_rows * (columns + 4) * (40 if is_power else 6)
