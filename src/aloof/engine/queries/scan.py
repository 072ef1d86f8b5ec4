"""Counts by comparing queries with raw rows, pair by pair: no copies merged, and no tree built."""

import numpy as np

from aloof.engine.distance.projection import Projection
from aloof.engine.indexed_rows import EXACT_CODES
from aloof.engine.profile import any_gaps, extent_of
from aloof.engine.search.blocks import Blocks, full_bounds, pack
from aloof.engine.search.counter import Counter, CountQuestion
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.sampling import mixed_order, sample_of

_SAMPLE_ROWS = 256  # too few for the projection to be rotated, which only a tree gains from


def scan(
    question: CountQuestion,
    rows: Floats,
    queries: Floats,
    counts: Integers,
    task: str | None = None,
) -> Integers:
    """The `counts` of the queries with `rows` added, at least until they reach `enough`."""
    counter, groups, blocks = _prepare(question, rows, queries)
    counter.counts[:-1] = counts
    if counter.projection.is_partial:
        counter.counts[:-1] += question.missed_copies(rows, queries)
    counter.compare_in_stages(groups, blocks, task)
    return counter.counts[:-1]


def scanned_share(question: CountQuestion, rows: Floats) -> float:
    """Roughly what part of all pairs a scan of a table against itself would compare."""
    sample = sample_of(rows, min(max(len(rows) // 32, 512), 8192))
    counter, groups, blocks = _prepare(question, sample, sample_of(rows, 127))
    return float(counter.rows_to_meet(groups, blocks, len(sample) / len(rows)).mean())


def _prepare(
    question: CountQuestion, rows: Floats, queries: Floats
) -> tuple[Counter, Blocks, Blocks]:
    """A counter at 0, the queries in blocks, and the rows in blocks of a mixed order."""
    projection, workers = _project(question, rows, queries), question.workers

    def in_blocks(some: Floats) -> Blocks:
        order = mixed_order(len(some)).astype(np.int32)
        return pack(
            projection.projected_rows(some, workers), order, full_bounds(len(some)), workers
        )

    blocks = in_blocks(rows)
    counter = Counter(question, projection, rows, queries, np.zeros(len(queries) + 1, np.int32))
    return counter, blocks if queries is rows else in_blocks(queries), blocks


def _project(question: CountQuestion, rows: Floats, queries: Floats) -> Projection:
    exact, sample = question.exact, sample_of(rows, _SAMPLE_ROWS)
    workers = question.workers
    extent = extent_of(rows, workers)
    has_gaps = any_gaps(rows, workers) or (queries is not rows and any_gaps(queries, workers))
    if not (extent[exact.nominal] >= EXACT_CODES).any():
        projection = Projection(exact, sample, extent, has_gaps, np.float32)
        lengths = projection.projected_rows(sample_of(queries, _SAMPLE_ROWS), workers).lengths
        if not question.is_too_coarse(projection, lengths):
            return projection
    return Projection(exact, sample, extent, has_gaps, np.float64)
