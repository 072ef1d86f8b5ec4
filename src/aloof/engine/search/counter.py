"""What the plans for the count share: the question, and running counts for some queries."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from aloof.engine.collectors.count import Count, start_count
from aloof.engine.distance.estimates import Estimate
from aloof.engine.distance.exact import Exact, distance_table
from aloof.engine.distance.margins import Margins
from aloof.engine.distance.projection import Projection
from aloof.engine.distinct import find_rows, merge_copies
from aloof.engine.search import dense
from aloof.engine.search.blocks import Blocks
from aloof.engine.search.regroup import regroup
from aloof.runtime.arrays import Approximate, Floats, Integers
from aloof.runtime.simd import LANES
from aloof.runtime.threads import Workers, slices
from aloof.stats.sampling import sample_of

TASK = "Counting neighbours"

# In pairs times columns:
_LONGEST_STEP = 2**30  # short enough for Ctrl-C
_SHORTEST_STEP = 2**22  # long enough to hide Python's cost
_SHORTEST_STAGE = 2**24  # worth regrouping for
_NO_COPIES = np.empty((0, 0), np.int32)
_NO_NODES = np.empty(0, np.int32)


class CountQuestion(NamedTuple):
    """How many rows are within `radius`? Counting may stop at `enough`."""

    exact: Exact
    radius: float
    enough: int
    workers: Workers

    def is_too_coarse(self, projection: Projection, lengths: Approximate) -> bool:
        """Whether float32 would leave many queries of such lengths with many rows to measure."""
        blur = projection.direct[1].shift * lengths.astype(np.float64)
        is_blurred = blur > 0.05 * projection.projected_row_distance(self.radius)
        return self.radius > 0 and int(is_blurred.sum()) > 4 + len(lengths) // 100

    def missed_copies(self, rows: Floats, queries: Floats) -> Integers:
        """A row with nothing to compare is far from every row by the formula, but not its copies.

        Returns, for each query, how many of `rows` a search has missed for that reason.
        """
        missed = np.zeros(len(queries), np.int32)
        blank = self._blank(queries)
        one = queries[blank[:1]]
        if len(blank) and not distance_table(self.exact, one, one)[0, 0] <= self.radius:
            candidates = rows[self._blank(rows)]
            if len(candidates):
                distinct = merge_copies(candidates, self.workers)
                found = find_rows(distinct.distinct_rows, queries[blank], self.workers)
                missed[blank] = np.where(found < 0, 0, distinct.copies[found])
        return missed

    def _blank(self, rows: Floats) -> Integers:
        says_nothing = np.isnan(rows) | (self.exact.asymmetric & (rows == 0))
        return np.flatnonzero((says_nothing | (self.exact.weights == 0)).all(axis=1))


@dataclass(frozen=True)
class Counter:
    """Adds to `counts` the `rows` that searches find within the radius of the `queries`."""

    question: CountQuestion
    projection: Projection
    rows: Floats
    queries: Floats
    counts: Integers  # one for each query, and a last place that spare lanes write to
    copies: Integers | None = None  # how many each of the rows stands for, unless 1

    def copies_in(self, blocks: Blocks) -> Integers:
        if self.copies is None:
            return _NO_COPIES
        return np.where(blocks.members < 0, np.int32(0), self.copies[blocks.members])

    def collector(
        self, margins: Margins, groups: Blocks, copies: Integers, node_copies: Integers = _NO_NODES
    ) -> Count:
        """Goes on from the counts so far. `copies` is `copies_in` the blocks to be searched."""
        question = self.question
        collector = Count(
            limits=np.empty_like(groups.lengths),
            # A count that can stop early gains from seeing the nearest rows first.
            open_limit=0.0 if len(node_copies) and question.enough < node_copies[0] else math.inf,
            sure_keys=np.empty_like(groups.lengths),
            counts=self.counts[groups.members],
            enough=question.enough,
            has_copies=self.copies is not None,
            row_copies=copies,
            node_copies=node_copies,
            radius=question.radius,
            exact=question.exact,
            distinct_rows=self.rows,
            query_rows=self.queries,
            query_numbers=groups.members,
        )
        reach = float(self.projection.projected_row_distance(question.radius))
        largest_key = float(np.finfo(groups.lengths.dtype).max)
        start_count(collector, groups.lengths, margins, reach, largest_key)
        return collector

    def run(
        self,
        groups: Blocks,
        size: int,
        search: Callable[[slice, Blocks, Count], Any],
        margins: Margins,
        copies: Integers,
        node_copies: Integers = _NO_NODES,
        task: str | None = None,
    ) -> None:
        """Call `search` with each step of `size` groups, its blocks, and a collector for them."""

        def work(step: slice) -> None:
            part = groups.part(step)
            collector = self.collector(margins, part, copies, node_copies)
            search(step, part, collector)
            self.counts[part.members] = collector.counts

        self.question.workers.map(work, slices(len(groups.values), size), task)

    def step_size(self, groups: Blocks, blocks: int) -> int:
        """The groups in a step, if each meets so many blocks."""
        each = max(groups.values.shape[1], 8) * LANES * LANES * blocks
        even = max(len(groups.values) // (4 * self.question.workers.count), _SHORTEST_STEP // each)
        return max(min(even, _LONGEST_STEP // each), 1)

    def undecided(self, groups: Blocks) -> Blocks:
        """The queries that are still short of enough, in full groups if that saves much."""
        is_open = (self.counts[groups.members] < self.question.enough) & (groups.members >= 0)
        lanes = np.flatnonzero(is_open)
        is_worth_it = len(lanes) < 0.6 * is_open.size
        return regroup(groups, lanes, self.question.workers) if is_worth_it else groups

    def compare(self, groups: Blocks, blocks: Blocks, task: str | None = None) -> None:
        """Meet every query with every row of the blocks, until it has enough."""
        estimate, margins = self._fastest_estimate(groups)

        def search(step: slice, part: Blocks, collector: Count) -> None:
            dense.search_all(estimate, blocks, part, collector)

        size = self.step_size(groups, len(blocks.values))
        self.run(groups, size, search, margins, self.copies_in(blocks), task=task)

    def compare_in_stages(
        self, groups: Blocks, blocks: Blocks, task: str | None, order: Integers | None = None
    ) -> None:
        """The same, with the queries still in doubt regrouped as the others drop out.

        Each stage should be a fair sample of the rows, so give an `order` for sorted blocks.
        """
        done, total = 0, len(blocks.values)
        while done < total and len(groups.values):
            least = _SHORTEST_STAGE // (groups.values.size * LANES)
            stage = slice(done, done + max(2 * done, 8 * self.question.enough // LANES, least, 4))
            self.compare(groups, blocks.part(stage if order is None else order[stage]), task)
            done = stage.stop
            groups = self.undecided(groups) if done < total else groups

    def rows_to_meet(self, groups: Blocks, sample: Blocks, share: float) -> Floats:
        """Roughly what part of the table each query must meet, from a `sample` of that `share`."""
        endless = self.question._replace(enough=np.iinfo(np.int32).max)
        trial = replace(self, question=endless, counts=np.zeros_like(self.counts))
        trial.compare(groups, sample)
        found = trial.counts[groups.members[groups.members >= 0]]
        return np.minimum(self.question.enough * share / np.maximum(found, 0.5), 1.0)

    def _fastest_estimate(self, groups: Blocks) -> tuple[Estimate, Margins]:
        """The expanded estimate, unless its noise would leave many pairs to be measured."""
        projection, margins = self.projection, self.projection.fastest[1]
        lengths = sample_of(groups.lengths, 32).astype(np.float64)
        reach = projection.projected_row_distance(self.question.radius)
        with np.errstate(over="ignore"):
            is_noisy = margins.noise * margins.key_of(lengths) > 0.005 * margins.key_of(reach)
        return projection.direct if is_noisy.mean() > 1 / 16 else projection.fastest
