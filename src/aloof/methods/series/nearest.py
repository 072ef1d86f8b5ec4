"""The one question that series ask of the engine, by one path, so that little is compiled."""

import numpy as np

from aloof.engine import Index, Neighbourhoods, SearchSettings
from aloof.engine.distance import Metric
from aloof.runtime.arrays import Floats, Integers


def nearest_rows(
    known: Floats, asked: Floats, count: int, search: SearchSettings
) -> tuple[Integers, Floats]:
    """For each asked row, the `count` nearest known ones and their distances, nearest first.

    Copies count as one row, and there must be `count` distinct ones.
    """
    index = Index(known, Metric.minkowski(known.shape[1]), SearchSettings("tree", search.threads))
    rows, distances = np.empty((len(asked), count), np.intp), np.empty((len(asked), count))

    def record(batch: Neighbourhoods) -> None:
        entries = batch.offsets[: len(batch.queries), None] + np.arange(count)
        rows[batch.queries] = batch.neighbours[entries]
        distances[batch.queries] = batch.distances[entries]

    index.nearest(count, index.new_queries(asked)).visit(record)
    return index.first_rows[rows], distances
