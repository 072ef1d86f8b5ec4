"""Roughly how long a job will take, so that nobody waits for an hour without knowing.

The costs are the seconds of one core of an AMD EPYC. Steps then report their measured pace.
"""

import math

import numpy as np

from aloof.engine import Index, Neighbourhoods, SearchSettings
from aloof.engine.distance import Metric
from aloof.methods import Method
from aloof.partitioned.backends import Backend
from aloof.runtime.arrays import Floats
from aloof.runtime.progress import current_watcher
from aloof.stats.sampling import sample_of

_CELL, _TEXT_CELL = 8e-8, 3e-7  # to read, keep and write it
_ESTIMATE = 2e-11  # of a distance, for each column and 8 more
FEW_COLUMNS = 6  # Up to here, a tree always keeps the search short.


def announce(backend: Backend, seconds: float) -> None:
    if seconds < math.inf:  # The size of a pipe or a Dask frame is not known.
        current_watcher().expect(seconds / (backend.slots * backend.task_threads))


def least_seconds(method: Method, rows: float, width: int, is_text: bool) -> float:
    """What follows from the table's size alone."""
    return rows * (method.row_seconds(width) + width * (_TEXT_CELL if is_text else _CELL))


def search_seconds(sample: Floats, metric: Metric, queries: float, rows: int) -> float:
    """What a search for neighbours among `rows` adds, where many columns vary independently."""
    width = sample.shape[1]
    if width <= FEW_COLUMNS or queries * rows * (width + 8) * _ESTIMATE < 1:
        return 0.0
    compared = min(rows, 1000 * 2 ** (0.65 * min(_dimension(sample, metric), width, 64)))
    return queries * compared * (width + 8) * _ESTIMATE


def _dimension(sample: Floats, metric: Metric) -> float:
    """Levina and Bickel's estimate, from how the distances to the nearest rows grow."""
    logarithms = [np.zeros(0)]

    def note(batch: Neighbourhoods) -> None:
        farthest = batch.distances[batch.offsets[1:].repeat(np.diff(batch.offsets)) - 1]
        is_apart = batch.distances > 0
        logarithms.append(np.log(farthest[is_apart] / batch.distances[is_apart]))

    Index(sample_of(sample, 1024), metric, SearchSettings(threads=1)).nearest(16).visit(note)
    found = np.concatenate(logarithms)
    return len(found) / max(float(found.sum()), 1e-9)
