"""A dataset whose rows lie in pages, on disk or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from aloof.engine import Index
from aloof.engine.distance import Metric
from aloof.engine.distinct import merge_copies
from aloof.errors import AloofError
from aloof.methods.dataset import (
    Context,
    Dataset,
    Grouping,
    GroupScorer,
    Records,
    Scorer,
    Spacing,
    Stage,
    Staged,
    StageNeeds,
    State,
    Summary,
)
from aloof.methods.neighbours.knn import NearestNeighbours
from aloof.methods.neighbours.lof import k_distance
from aloof.partitioned import forecast
from aloof.partitioned.backends import Each, Inbox
from aloof.partitioned.count.plans import Counting
from aloof.partitioned.groups import score_groups
from aloof.partitioned.hashed import over_hashes
from aloof.partitioned.nearest import probes
from aloof.partitioned.nearest.search import score_by_neighbours
from aloof.partitioned.nearest.stages import Work
from aloof.partitioned.pages import Pages, Patches, read_page
from aloof.partitioned.parts import Job, Parts, split_by_space
from aloof.partitioned.sampling import draw_by_value, thin_by_value
from aloof.partitioned.statistics import PagedRanking, PagedStatistics
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers
from aloof.stats.columns import ColumnStatistics
from aloof.stats.ranking import Ranking


@dataclass(eq=False)
class Partitioned(Dataset[Pages]):
    pages: Pages
    context: Context
    columns: ColumnStatistics
    has_gaps: bool
    in_table: Callable[[Integers], Integers]
    least_seconds: float = 0.0  # of the whole run, to which a long search adds its own
    details: dict[str, Any] = field(default_factory=dict)
    is_in_memory = False

    def __len__(self) -> int:
        return len(self.pages)

    def table_rows(self, positions: Integers) -> Integers:
        return self.in_table(positions)

    def statistics(self, values: Pages | None = None) -> ColumnStatistics:
        return self.columns if values is None else PagedStatistics(values)

    def ranking(self, values: Pages) -> Ranking:
        return PagedRanking(values)

    def take(self, positions: Integers) -> Floats:
        return self.pages.take(positions)

    def over_chunks(
        self, function: Callable[..., Summary], values: Pages | None, *arguments: Any
    ) -> Iterator[Summary]:
        beside = None if values is None else values.shuffle
        starts = Each(self.pages.starts)
        return self.pages.map("Going through rows", _chunk, function, starts, beside, *arguments)

    def over_hashes(
        self,
        emit: Callable[..., Records],
        values: Pages | None,
        merge: Callable[..., Summary],
        count: int,
    ) -> list[Summary]:
        return over_hashes(self.pages, emit, values, merge, count)

    @property
    def chunk_rows(self) -> int:
        return int(self.pages.sizes.max())

    def score_rows(self, make_scorer: Callable[[Context], Scorer]) -> Pages:
        backend = self.pages.backend
        search = replace(self.context.search, threads=backend.task_threads)
        scorer = backend.share(make_scorer, replace(self.context, search=search))
        return self.pages.scored("Scoring rows", _score, scorer)

    def score_groups(
        self, grouping: Grouping, make_scorer: Callable[[Context], GroupScorer[Summary]]
    ) -> tuple[Pages, list[Summary]]:
        return score_groups(self.pages, self.context, grouping, make_scorer)

    @property
    def budget(self) -> float:
        backend = self.pages.backend
        return backend.task_bytes * (backend.slots if backend.is_local else 1)

    def transform(self, values: Pages, function: Callable[..., Floats], *arguments: Any) -> Pages:
        return values.scored("Scaling scores", _transform, function, *arguments)

    def raise_scores(self, scores: Pages | None, positions: Integers, to: Floats) -> Pages:
        if scores is None:
            patches = Patches(self.pages)
            patches.set(positions, to)
            return patches.finish()
        wanted: dict[int, Any] = dict.fromkeys(scores.partitions, (positions[:0], to[:0]))
        wanted |= {page: (places, to[part]) for page, part, places in scores.by_page(positions)}
        return scores.scored("Noting scores", _raise, Each(wanted))

    def index(self) -> Index:
        return self._gathered

    @cached_property
    def _gathered(self) -> Index:
        return Index(self.take(np.arange(len(self))), self.context.metric, self.context.search)

    def count_distinct(self, enough: int) -> int:
        metric = self.context.metric
        found = _first_distinct(self.pages.small_sample, metric, enough)
        if len(found) < enough:
            for more in self.pages.map("Counting rows", _first_distinct, metric, enough):
                found = merge_copies(np.vstack([found, more]), Workers(1)).distinct_rows[:enough]
        return len(found)

    def run_stages(self, staged: Staged, n_neighbors: int) -> tuple[Pages, State]:
        sample, rows = self.pages.small_sample, len(self)
        searching = forecast.search_seconds(sample, self.context.metric, rows, rows)
        forecast.announce(self.pages.backend, self.least_seconds + searching)
        parts, work = self.split_for(staged, n_neighbors)
        probes.require_few_ties(parts, work)
        scores, details = score_by_neighbours(parts, work)
        self.details |= details
        return scores, {}

    def count_within(self, radius: float, most: int, buffer: float | None) -> Pages:
        context = self.context
        counting = Counting(self.pages, context.metric, context.search, radius, most, self.has_gaps)
        scores, details = counting.scores(buffer)
        self.details |= details
        return scores

    def farthest(self, count: int, n_neighbors: int, mean: bool) -> tuple[Integers, Floats]:
        pages = self.pages
        if count * (64 + 32 * pages.width) > max(pages.backend.task_bytes, 2**24):
            raise AloofError(
                "over-budget",
                "A list of {count:,} rows would outgrow the budget. Lower `n`, or run detect with "
                "the method knn and `top`.",
                count=count,
            )
        distances, details = self.highest_distances(count, n_neighbors, mean)
        self.details |= details
        best = np.empty((0, pages.width + 2))
        for found in self.over_chunks(_farthest_of, distances, self.context.metric, count):
            best = merge_copies(np.concatenate([best, found]), Workers(1)).distinct_rows[:count]
        return best[:, -1].astype(np.int64), 0.0 - best[:, 0]

    def spacing(self) -> Spacing:
        return _PagedSpacing(replace(self, details={}))

    def split_for(self, staged: Staged, n_neighbors: int) -> tuple[Parts, Work]:
        # On a cluster a part's neighbourhoods are in memory; on disk, only a batch of them is.
        context = self.context
        job = Job.on(self.pages.backend, context.metric, context.search, 40 + 4 * n_neighbors)
        return split_by_space(self.pages, job), Work(job, staged, n_neighbors)

    def highest_distances(
        self, count: int, n_neighbors: int, mean: bool
    ) -> tuple[Pages, dict[str, Any]]:
        """`knn`'s scores, of which only the `count` highest are sure to be measured."""
        method = NearestNeighbours(aggregate="mean" if mean else "kth")
        parts, work = self.split_for(method, n_neighbors)
        return score_by_neighbours(parts, work, probes.sure_floor(parts, work, count, mean))


def _chunk(
    rows: Floats,
    function: Callable[..., Summary],
    start: int,
    values: Inbox | None,
    *arguments: Any,
) -> Summary:
    return function(rows, start, None if values is None else read_page(values)[:, 0], *arguments)


def _score(rows: Floats, scorer: Scorer) -> Floats:
    return scorer(rows)


def _transform(values: Floats, function: Callable[..., Floats], *arguments: Any) -> Floats:
    return function(values[:, 0], *arguments)


def _raise(scores: Floats, patch: tuple[Integers, Floats]) -> Floats:
    raised, (places, to) = scores[:, 0].copy(), patch
    raised[places] = np.fmax(raised[places], to)
    return raised


def _first_distinct(rows: Floats, metric: Metric, count: int) -> Floats:
    return merge_copies(metric.place(rows), Workers(1)).distinct_rows[:count].copy()


def _farthest_of(rows: Floats, start: int, distances: Floats, metric: Metric, count: int) -> Floats:
    """Rows that sort as `top` ranks: the negated distance, then the values, then the position."""
    place = max(len(distances) - count, 0)
    chosen = np.flatnonzero(distances >= np.partition(distances, place)[place])
    keys = np.column_stack([-distances[chosen], metric.place(rows[chosen]), start + chosen])
    return merge_copies(keys, Workers(1)).distinct_rows[:count].copy()


@dataclass(frozen=True)
class _NextDistinctRow(NearestNeighbours):
    """With one neighbour: the distance to the nearest row that is not at distance 0."""

    @property
    def stage_needs(self) -> StageNeeds:
        return StageNeeds(neighbour_rows=False, ties=False)

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]:
        return {"score": k_distance}


class _PagedSpacing:
    def __init__(self, data: Partitioned) -> None:
        self._data, self._metric, self.row_count = data, data.context.metric, len(data)

    def thinned(self, step: int) -> Spacing:
        pages = thin_by_value(self._data.pages, self._metric, step)
        return _PagedSpacing(replace(self._data, pages=pages))

    def largest(self, neighbour: int, place: int) -> float:
        distances = self._data.highest_distances(place, neighbour, mean=False)[0]
        return PagedRanking(distances).at(self.row_count - place)[0]

    def at(self, neighbour: int, positions: Integers) -> Floats:
        rows = draw_by_value(self._data.pages, self._metric, positions)
        parts, work = self._data.split_for(NearestNeighbours(), neighbour)
        nearest = probes.nearest_distances(parts, work.job, rows, neighbour)
        return np.fmax.reduce(nearest, axis=1, initial=0.0)

    def smallest(self) -> float:
        distances = score_by_neighbours(*self._data.split_for(_NextDistinctRow(), 1))[0]
        least = PagedRanking(distances).next_to(0.0)[1]
        return least if least < np.inf else 0.0
