"""The one question that series ask of the engine, by one path, so that little is compiled."""

import numpy as np

from aloof.engine import Index, Neighbourhoods, SearchSettings
from aloof.engine.distance import Metric
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.simd import LANES


def nearest_rows(
    known: Floats, asked: Floats, count: int, search: SearchSettings
) -> tuple[Integers, Floats]:
    """For each asked row, the `count` nearest known ones and their distances, nearest first.

    Copies count as one row, and there must be `count` distinct ones.
    """
    index = Index(known, Metric.minkowski(known.shape[1]), SearchSettings("tree", search.threads))
    # A handful of queries would take a path of their own, so they are repeated.
    queries = np.resize(asked, (LANES + 1, asked.shape[1])) if len(asked) <= LANES else asked
    rows, distances = np.empty((len(queries), count), np.intp), np.empty((len(queries), count))

    def record(batch: Neighbourhoods) -> None:
        entries = batch.offsets[: len(batch.queries), None] + np.arange(count)
        rows[batch.queries] = batch.neighbours[entries]
        distances[batch.queries] = batch.distances[entries]

    index.nearest(count, index.new_queries(queries)).visit(record)
    return index.first_rows[rows[: len(asked)]], distances[: len(asked)]
