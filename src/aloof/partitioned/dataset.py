"""Each method's way through a table in pages."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aloof.engine import Index, SearchSettings
from aloof.engine.distance import Metric
from aloof.engine.distinct import merge_copies
from aloof.errors import AloofError
from aloof.methods import Method, State
from aloof.methods.angle.method import AngleBased
from aloof.methods.auto.method import Auto
from aloof.methods.auto.reference import THRESHOLD, Reference, sample_size
from aloof.methods.db import DistanceBased, Spacing
from aloof.methods.neighbours.base import NeighbourMethod, Stage
from aloof.methods.neighbours.knn import NearestNeighbours
from aloof.methods.neighbours.lof import k_distance
from aloof.methods.neighbours.top import Farthest
from aloof.partitioned.backends import Each, Inbox
from aloof.partitioned.count.plans import Counting
from aloof.partitioned.nearest import probes
from aloof.partitioned.nearest.search import score_by_neighbours
from aloof.partitioned.nearest.stages import Work
from aloof.partitioned.pages import Pages, Patches, read_page
from aloof.partitioned.parts import Job, Parts, split_by_space
from aloof.partitioned.sampling import draw_by_value, thin_by_value
from aloof.partitioned.statistics import PagedRanking, PagedStatistics
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers
from aloof.stats.sampling import sample_positions
from aloof.stats.thresholds import default_max_outliers
from aloof.stats.weighted_sample import Sample


@dataclass(frozen=True, eq=False)
class Paged:
    """A table in pages, and how to compare its rows: what an `Index` is in memory."""

    pages: Pages
    metric: Metric
    search: SearchSettings
    has_gaps: bool

    def split_for(self, method: NeighbourMethod, n_neighbors: int) -> tuple[Parts, Work]:
        # On a cluster a part's neighbourhoods are in memory; on disk, only a batch of them is.
        job = Job.on(self.pages.backend, self.metric, self.search, 40 + 4 * n_neighbors)
        return split_by_space(self.pages, job), Work(job, method, n_neighbors)

    def by_neighbours(self, method: NeighbourMethod, count: int) -> tuple[Pages, dict[str, Any]]:
        parts, work = self.split_for(method, count)
        probes.require_few_ties(parts, work)
        return score_by_neighbours(parts, work)

    def farthest(self, method: NearestNeighbours, count: int, wanted: int) -> tuple[Pages, dict]:
        """`by_neighbours`, but only the `wanted` highest are sure to be measured."""
        parts, work = self.split_for(method, count)
        floor = probes.sure_floor(parts, work, wanted, mean=method.aggregate == "mean")
        return score_by_neighbours(parts, work, floor)


@dataclass(frozen=True, eq=False)
class PagedFit:
    """As `Fit`. `state` is None if scoring new rows would take the whole table."""

    scores: Pages
    threshold: float
    details: dict[str, Any]
    state: State | None = None
    ranked: Integers = field(default_factory=lambda: np.empty(0, np.int64))  # of `top`


def fit_pages(method: Method, table: Paged) -> PagedFit:
    """For the methods in `model.storage.IN_PIECES`."""
    fitters: dict[str, Callable[[Any, Paged], PagedFit]] = {
        Auto.name: _fit_auto,
        AngleBased.name: _fit_angles,
        DistanceBased.name: _fit_counts,
        Farthest.name: _fit_farthest,
    }
    return fitters.get(method.name, _fit_neighbours)(method, table)


def _fit_neighbours(method: NeighbourMethod, table: Paged) -> PagedFit:
    n_neighbors = method.usable_neighbors(len(table.pages))
    scores, details = table.by_neighbours(method, n_neighbors)
    if state := method.calibrate(PagedStatistics(scores)):
        scores = scores.scored("Scaling scores", _finish, method, state)
    threshold = method.threshold(PagedRanking(scores))
    return PagedFit(scores, threshold, details | {"n_neighbors": n_neighbors})


def _finish(scores: Floats, method: NeighbourMethod, state: State) -> Floats:
    return method.finish(scores[:, 0], state)


def _fit_angles(method: AngleBased, table: Paged) -> PagedFit:
    """Its neighbours are distinct rows, whose number only the search reveals."""
    with warnings.catch_warnings(action="ignore"):
        tried = method.usable_neighbors(len(table.pages))
    scores, details = table.by_neighbours(method, max(tried, 1))
    n_neighbors = method.usable_neighbors(details["distinct_rows"])
    if not n_neighbors:
        scores = Patches(table.pages).finish()
    elif n_neighbors != tried:
        scores, details = table.by_neighbours(method, n_neighbors)
    most = int(method.max_outliers or default_max_outliers(len(scores)))
    details |= {"n_neighbors": n_neighbors, "max_outliers": most}
    return PagedFit(scores, method.threshold(PagedRanking(scores)), details)


def _fit_auto(method: Auto, table: Paged) -> PagedFit:
    pages, backend = table.pages, table.pages.backend
    positions = sample_positions(len(pages), sample_size(pages.width))
    distinct = merge_copies(draw_by_value(pages, table.metric, positions)[0], Workers(1))
    sample = Sample(distinct.distinct_rows, distinct.copies)
    reference = Reference.learn(sample, table.metric, table.search)[0]
    state, for_tasks = reference.to_state(), replace(table.search, threads=backend.task_threads)
    shared = backend.share(Reference.from_state, state, for_tasks)
    scores = pages.scored("Scoring rows", _score_by_reference, shared, table.metric)
    return PagedFit(scores, THRESHOLD, method.details(reference, table.metric), state)


def _score_by_reference(rows: Floats, reference: Reference, metric: Metric) -> Floats:
    return reference.score(metric.place(rows))


def _fit_counts(method: DistanceBased, table: Paged) -> PagedFit:
    settled = method.settle(_PagedSpacing(table))
    question = settled["radius"], settled["max_count"], table.has_gaps
    counting = Counting(table.pages, table.metric, table.search, *question)
    scores, details = counting.scores(method.buffer)
    return PagedFit(scores, 0.0, details | settled)


@dataclass(frozen=True)
class _NextLocation(NearestNeighbours):
    """With one neighbour: the distance to the nearest row that is not at distance 0."""

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        return {"score": k_distance}


class _PagedSpacing:
    def __init__(self, table: Paged) -> None:
        self._table, self.row_count = table, len(table.pages)

    def thinned(self, step: int) -> Spacing:
        table = self._table
        return _PagedSpacing(replace(table, pages=thin_by_value(table.pages, table.metric, step)))

    def largest(self, neighbour: int, place: int) -> float:
        distances = self._table.farthest(NearestNeighbours(), neighbour, place)[0]
        return PagedRanking(distances).at(self.row_count - place)[0]

    def at(self, neighbour: int, positions: Integers) -> Floats:
        rows = draw_by_value(self._table.pages, self._table.metric, positions)[0]
        parts, work = self._table.split_for(NearestNeighbours(), neighbour)
        nearest = probes.nearest_distances(parts, work.job, rows, neighbour)
        return np.fmax.reduce(nearest, axis=1, initial=0.0)

    def smallest(self) -> float:
        least = PagedRanking(self._table.by_neighbours(_NextLocation(), 1)[0]).next_to(0.0)[1]
        return least if least < np.inf else 0.0


def _fit_farthest(method: Farthest, table: Paged) -> PagedFit:
    pages, wanted = table.pages, method.usable_count(len(table.pages))
    if wanted * (64 + 32 * pages.width) > max(pages.backend.task_bytes, 2**24):
        raise AloofError(
            f"A list of {wanted:,} rows would outgrow the budget. Lower n, or run detect with the "
            "method knn and top."
        )
    n_neighbors = method.usable_neighbors(len(pages))
    distances, details = table.farthest(method, n_neighbors, wanted)
    best = np.empty((0, pages.width + 2))
    given = pages.shuffle, distances.shuffle, Each(pages.starts), table.metric, wanted
    for found in pages.backend.stream("Ranking rows", _farthest_of, pages.partitions, *given):
        best = merge_copies(np.concatenate([best, found]), Workers(1)).distinct_rows[:wanted]
    ranked, patches = best[:, -1].astype(np.int64), Patches(pages)
    patches.set(np.sort(ranked), 0.0 - best[np.argsort(ranked), 0])
    return PagedFit(patches.finish(), 0.0, details | {"n_neighbors": n_neighbors}, ranked=ranked)


def _farthest_of(
    _: int, page: Inbox, scores: Inbox, start: int, metric: Metric, wanted: int
) -> Floats:
    """Rows that sort as `top` ranks: the negated distance, then the values, then the number."""
    distances = read_page(scores)[:, 0]
    place = max(len(distances) - wanted, 0)
    chosen = np.flatnonzero(distances >= np.partition(distances, place)[place])
    keys = np.column_stack(
        [-distances[chosen], metric.place(read_page(page)[chosen]), start + chosen]
    )
    return merge_copies(keys, Workers(1)).distinct_rows[:wanted].copy()
