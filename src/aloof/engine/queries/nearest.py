"""Runs a search for nearest rows, and hands on the neighbourhoods that it finds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from aloof.engine.collectors import Collector
from aloof.engine.collectors.nearest import (
    BLURRED,
    CROWDED,
    Nearest,
    finish_nearest,
    overflowed_candidates,
    start_nearest,
)
from aloof.engine.collectors.outranking import Outranking
from aloof.engine.distance.exact import distance_table
from aloof.engine.gpu.plan import takes_gpu
from aloof.engine.gpu.request import Request
from aloof.engine.indexed_rows import IndexedRows
from aloof.engine.planner import plan
from aloof.engine.queries.count import count_within
from aloof.engine.queries.hypersphere import search_hyperspheres
from aloof.engine.queries.small import run_directly
from aloof.engine.search import dense
from aloof.engine.search.blocks import Blocks, thinned
from aloof.engine.search.candidates import KeyedCandidates
from aloof.engine.search.counter import CountQuestion
from aloof.engine.search.decider import LARGEST_BATCH, Decider
from aloof.engine.search.dense import DenseBlocks
from aloof.engine.search.first_limits import set_first_limits
from aloof.engine.search.guesses import Guesser, sample_size
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries, neighbour_distances
from aloof.engine.search.retries import EVERY_ROW, Round, Unfinished, run_rounds
from aloof.engine.space import Route
from aloof.runtime.arrays import Integers
from aloof.runtime.simd import LANES
from aloof.runtime.threads import Workers, slices
from aloof.stats.sampling import sample_of

_TASK = "Finding neighbours"
_STEP_CANDIDATES = 2**19  # The lists of one step take 8 bytes for each.
_CHECKED_TIES = 32

Overflowed: TypeAlias = tuple[Integers, Integers]  # the crowded queries, and the blurred


@dataclass
class NearestSearch:
    """Hands each batch of neighbourhoods to `consume`, on the thread that found it."""

    indexed: IndexedRows
    queries: Queries
    consume: Callable[[Neighbourhoods], None]
    wanted: int = EVERY_ROW
    radius: float = math.inf
    ranks: Integers | None = None  # if given, only distinct rows ranked before a query's are seen
    _rank_tables: dict[int, tuple[Integers, Integers]] = field(default_factory=dict)

    def run(self, only: Integers | None = None) -> None:
        """Search for all the queries, or for those with the numbers `only`."""
        indexed, queries, is_plain = self.indexed, self.queries, self.ranks is None
        if not len(queries.rows):
            return
        if is_plain and run_directly(
            indexed, queries, self.wanted, self.radius, self._refine, _TASK
        ):
            return
        if indexed.settings.algorithm == "hypersphere" and is_plain and self.wanted < EVERY_ROW:
            search_hyperspheres(indexed, queries, self.wanted, self.consume)
        elif takes_gpu(indexed, queries, only):
            from aloof.engine.gpu import search as gpu_search  # which imports PyTorch

            request = Request(self.wanted, self.radius, self.ranks)
            gpu_search.find_nearest(self.indexed, self.queries, request, self.consume, only)
        else:
            run_rounds(self._run_round, self.wanted, only)

    def _run_round(self, current: Round) -> Unfinished:
        numbers, capacity, fineness = current
        indexed = self.indexed
        space = indexed.space(self.queries, precise=fineness == 2)
        is_whole_table = numbers is None and self.queries.rows is indexed.distinct_rows
        blocks = space.tree.leaves if is_whole_table else space.arrange(self.queries.rows, numbers)
        # Lists for a step at a time can afford to be longer than lists for the whole table.
        enough_for_all = len(indexed.distinct_rows) * 8 // 7 + 8
        roomy = min(capacity * (1 if is_whole_table else 2), enough_for_all)

        route = plan(
            space,
            blocks,
            lambda route, queries: self._start(route, queries, roomy),
            indexed.settings.traversal,
            pairs_serve_both=is_whole_table,
            may_expand=fineness == 0,
            may_quantise=True,
            wanted=0 if self.wanted == EVERY_ROW else self.wanted,
        )
        indexed.record(route)
        guesser = self._guesser(route)
        if is_whole_table and route.algorithm == "dense":
            left = self._search_pairs(route, min(capacity, enough_for_all), guesser)
        else:
            left = self._search_in_steps(route, blocks, roomy, guesser)
        if any(map(len, guesser.misguessed)):
            blocks = space.arrange(self.queries.rows, np.concatenate(guesser.misguessed))
            left += self._search_in_steps(route, blocks, roomy, Guesser(None))
        return Unfinished.of(left, was_expanded=route.estimate is not space.projection.direct[0])

    def _guesser(self, route: Route) -> Guesser:
        size = sample_size(len(self.indexed.distinct_rows), self.wanted)
        if route.quantiser is None or self.ranks is not None or not size:
            return Guesser(None)
        return Guesser(route.space.quantised_sample(route.quantiser, size))

    def _search_pairs(self, route: Route, capacity: int, guesser: Guesser) -> list[Overflowed]:
        rows, workers = route.rows, self.indexed.workers
        collector = self._start(route, rows, capacity)
        with guesser.limiting(collector, rows, workers):
            dense.search_pairs(route.estimate, rows, collector, workers, _TASK)
        steps = slices(len(rows.values), min(2**16 // rows.values[0].size + 1, 64))
        return workers.map(lambda step: self._finish(collector, rows, step), steps)

    def _search_in_steps(
        self, route: Route, blocks: Blocks, capacity: int, guesser: Guesser
    ) -> list[Overflowed]:
        def search(step: slice) -> Overflowed:
            queries = route.prepare(blocks.part(step))
            collector = self._start(route, queries, capacity)
            if are_leaves and isinstance(collector, Nearest):
                set_first_limits(route.estimate, blocks, step.start, collector)
            with guesser.limiting(collector, queries, Workers(1)):
                route.search(queries, collector)
            return self._finish(collector, queries, slice(0, len(queries.values)))

        workers = self.indexed.workers
        if capacity * LANES > 4 * _STEP_CANDIDATES:  # One group would be too long a step.
            blocks = thinned(blocks, max(_STEP_CANDIDATES // capacity, 1))
        groups = len(blocks.values)
        are_leaves = route.algorithm == "tree" and blocks is route.space.tree.leaves
        size = route.groups_per_step(groups, workers, _STEP_CANDIDATES // capacity)
        return workers.map(search, slices(groups, size), _TASK)

    def _start(self, route: Route, queries: DenseBlocks, capacity: int) -> Collector:
        reach = float(route.space.projection.projected_row_distance(self.radius))
        nearest = start_nearest(
            queries.members, queries.lengths, route.margins, self.wanted, capacity, reach
        )
        if self.ranks is None:
            return nearest
        if id(route.rows) not in self._rank_tables:
            ranks, tree = np.append(self.ranks, np.int32(EVERY_ROW)), route.space.tree
            highest = tree.combine(np.minimum, ranks[tree.leaves.members].min(axis=1))
            self._rank_tables[id(route.rows)] = ranks[route.rows.members], highest
        row_ranks, node_ranks = self._rank_tables[id(route.rows)]
        return Outranking(
            nearest.limits,
            nearest.open_limit,
            nearest,
            self.ranks[queries.members],
            row_ranks,
            node_ranks,
        )

    def _finish(self, collector: Any, queries: DenseBlocks, groups: slice) -> Overflowed:
        """Decide and consume some groups."""
        nearest: Nearest = collector if self.ranks is None else collector.nearest
        slots = slice(groups.start * LANES, groups.stop * LANES)
        numbers, counts = queries.members[groups].reshape(-1), nearest.counts[slots]
        self._refine_lists(nearest, slots, numbers)
        is_blurred = counts == BLURRED
        if is_blurred.any():
            first = int(is_blurred.argmax())
            if self._is_tied_by_gaps(
                numbers[first], overflowed_candidates(nearest, slots.start + first)
            ):
                return numbers[is_blurred | (counts == CROWDED)], numbers[:0]
        return numbers[counts == CROWDED], numbers[is_blurred]

    def _is_tied_by_gaps(self, number: int, overflowed: Integers) -> bool:
        """Whether a list that looks blurred has rows truly at distance 0, which no finer estimate
        would set apart."""
        rows = self.indexed.distinct_rows[sample_of(overflowed, _CHECKED_TIES)]
        distances = distance_table(self.indexed.exact, self.queries.rows[[number]], rows)
        return bool(np.count_nonzero(distances == 0) > len(rows) // 4)

    def _refine_lists(self, nearest: Nearest, slots: slice, numbers: Integers) -> None:
        finish_nearest(nearest, slots.start // LANES, slots.stop // LANES)
        candidates, counts = nearest.candidates[slots], nearest.counts[slots]
        self.consume(
            self.indexed.decide(self.queries, numbers, candidates, counts, self.wanted, self.radius)
        )

    def _refine(self, decider: Decider, numbers: Integers) -> None:
        """Consume queries whose neighbours are not yet known to be few or many."""
        room = len(numbers) * (32 if self.wanted == EVERY_ROW else self.wanted + 2)
        room = min(room, LARGEST_BATCH)
        for batch in decider.neighbourhoods(self.queries, numbers, self.wanted, self.radius, room):
            self.consume(batch)


class KthSearch(NearestSearch):
    """Finds only the distance to the `wanted`-th row, so it measures few and sorts none."""

    def __init__(self, indexed: IndexedRows, queries: Queries, wanted: int) -> None:
        distances = self.distances = np.empty(len(queries.rows))

        def consume(batch: Neighbourhoods) -> None:
            distances[batch.queries] = neighbour_distances(batch, wanted)

        super().__init__(indexed, queries, consume, wanted)

    def _run_round(self, current: Round) -> Unfinished:
        """Gaps can put much of a table at distance 0 from a row. A count finds enough of those."""
        left, indexed = super()._run_round(current), self.indexed
        if not len(left.blurred) or not indexed.space(self.queries).projection.is_partial:
            return left
        queries = Queries(self.queries.rows[left.blurred], self.queries.own[left.blurred])
        question = CountQuestion(indexed.exact, 0.0, self.wanted + 1, indexed.workers)
        is_zero = count_within(indexed, queries, question) > self.wanted
        self.distances[left.blurred[is_zero]] = 0
        return left._replace(blurred=left.blurred[~is_zero])

    def _is_tied_by_gaps(self, number: int, overflowed: Integers) -> bool:
        return False  # `_run_round` counts those rows, which is quicker than a longer list.

    def _refine_lists(self, nearest: Nearest, slots: slice, numbers: Integers) -> None:
        source = KeyedCandidates.of(nearest, slots)
        self._refine(Decider(self.indexed.table, source, nearest.keys.shape[1]), numbers)

    def _refine(self, decider: Decider, numbers: Integers) -> None:
        decider.kth_distances(self.queries, numbers, self.wanted, self.distances)
