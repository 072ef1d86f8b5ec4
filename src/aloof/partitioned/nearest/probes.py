"""A few rows against every part, which tells much for a fraction of a whole search."""

import numpy as np

from aloof.engine import Index, Neighbourhoods, Queries
from aloof.engine.distance import Metric
from aloof.methods.neighbours.top import PrunedSearch
from aloof.partitioned.backends import Inbox
from aloof.partitioned.nearest import merge as lists
from aloof.partitioned.nearest.stages import Work
from aloof.partitioned.parts import Job, PartIndex, Parts
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.jit import kernel

_TRIED_ROWS, _SMALLEST_TRIAL = 2**16, 64
_MOST_DISTANCES = 2**20
# At so many times the spread of the rows, their differences begin to vanish in a sum of squares.
_WILD, _WILD_ROWS = 1e6, 16


def nearest_distances(parts: Parts, job: Job, rows: Floats, count: int) -> Floats:
    """For these placed rows of the table, the ascending distances to the `count` nearest others.

    Where gaps leave a row fewer neighbours than that, the rest are NaN.
    """
    nearest = np.empty((len(rows), 0))
    for found, _ in parts.stream("Probing", _probe, parts.pieces, job, rows, count, True):
        nearest = np.sort(np.hstack([nearest, found]))[:, :count]
    return nearest


def sure_floor(parts: Parts, work: Work, wanted: int, mean: bool) -> float:
    """A distance to the k-th neighbour (or a `mean` of k) that `wanted` rows reach, or else 0.

    The rows that are remote in a sample are measured in the whole table.
    """
    job, count, tried = work.job, work.n_neighbors, _SMALLEST_TRIAL + wanted
    sample = parts.pages.sample(min(job.capacity // 2, _TRIED_ROWS))
    if len(sample) < 4 * (tried + count) or tried * count > _MOST_DISTANCES:
        return 0.0
    index = Index(sample, job.metric, job.settings)
    remote = index.place(sample[PrunedSearch(index, count, mean).farthest(tried)[0]])
    nearest = np.nan_to_num(nearest_distances(parts, job, remote, count))
    # Rounding can move a mean a little.
    scores = nearest.mean(axis=1) * (1 - 1e-9) if mean else nearest[:, -1]
    return float(np.sort(scores)[-wanted])


def require_few_ties(parts: Parts, work: Work) -> None:
    """Refuse a value so wild that more rows seem equally far from it than a task can hold."""
    pages, job = parts.pages, work.job
    if not work.needs.ties or len(pages) <= work.room // 2:
        return
    sample = np.nan_to_num(job.metric.place(pages.small_sample))
    low, centre, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    filled, weights = parts.partitions, job.metric.weights
    box = np.stack([parts.lows[filled].min(axis=0), parts.highs[filled].max(axis=0)])
    if not _remoteness(box, centre, weights).max() > _WILD * ((high - low) * weights).max():
        return
    rows = np.empty((0, pages.width))
    for found in pages.map("Checking rows", _wildest, job.metric, centre):
        rows = np.concatenate([rows, found])
        rows = rows[np.argsort(-_remoteness(rows, centre, weights))[:_WILD_ROWS]]
    nearest, sizes = map(
        np.array,
        zip(
            *parts.stream("Probing", _probe, parts.pieces, job, rows, work.n_neighbors, False),
            strict=True,
        ),
    )
    radii = np.sort(np.hstack([*nearest]))[:, work.n_neighbors - 1]
    if (most := (sizes * (nearest[..., -1] <= radii)).sum(axis=0).max()) > work.room // 2:
        raise lists.too_many_ties(int(most))


def _remoteness(rows: Floats, centre: Floats, weights: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(rows - centre) * weights).max(axis=1)


def _wildest(rows: Floats, metric: Metric, centre: Floats) -> Floats:
    rows = metric.place(rows)
    remoteness, count = _remoteness(rows, centre, metric.weights), min(_WILD_ROWS, len(rows))
    return rows[np.argpartition(remoteness, -count)[-count:]]


def _probe(
    _: int, pieces: Inbox, job: Job, rows: Floats, count: int, by_rows: bool
) -> tuple[Floats, Integers]:
    """The distances to the nearest rows here, and the sizes of the neighbourhoods.

    If not `by_rows`, to the nearest distinct rows beyond 0.
    """
    index, rows = PartIndex.gather(pieces, job)[0], np.array(rows, order="C")
    nearest, sizes = np.full((len(rows), count), np.nan), np.zeros(len(rows), np.int64)

    def note(batch: Neighbourhoods) -> None:
        _spell_out(batch, by_rows, nearest)
        sizes[batch.queries] = np.diff(batch.offsets)

    index.nearest(count, Queries(rows, index.find(rows).astype(np.int32))).visit(note)
    return nearest, sizes


@kernel
def _spell_out(batch: Neighbourhoods, by_rows: bool, nearest: Floats) -> None:
    for query in range(len(batch.queries)):
        filled = 0
        for entry in range(batch.offsets[query], batch.offsets[query + 1]):
            repeats = batch.rows_at(query, entry) if by_rows else int(batch.distances[entry] > 0)
            for _ in range(min(repeats, nearest.shape[1] - filled)):
                nearest[batch.queries[query], filled] = batch.distances[entry]
                filled += 1
