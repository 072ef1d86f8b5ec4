"""A dataset whose rows are in memory, where one `Index` answers every question."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from aloof.engine import Index
from aloof.methods.base import PlainColumns
from aloof.methods.dataset import (
    Context,
    Dataset,
    Grouping,
    GroupScorer,
    Records,
    Scorer,
    Spacing,
    Staged,
    State,
    Summary,
)
from aloof.methods.db import scores_of
from aloof.methods.neighbours.lof import k_distance
from aloof.methods.neighbours.top import PrunedSearch
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers
from aloof.stats.columns import ColumnStatistics
from aloof.stats.ranking import Ranking


class InMemory(Dataset[Floats]):
    """The rows are C-contiguous, and must not change afterwards."""

    is_in_memory = True

    def __init__(
        self,
        rows: Floats,
        context: Context,
        members: Integers | None = None,
        statistics: ColumnStatistics | None = None,
    ) -> None:
        """`members` are the rows' positions in their table."""
        self.rows, self.context, self._members = rows, context, members
        self._statistics = statistics

    @classmethod
    def of(cls, index: Index) -> "InMemory":
        """The rows of an index, of whose columns nothing more is known."""
        count, width = index.rows.shape
        data = cls(index.rows, Context(PlainColumns(width), count, index.metric, index.settings))
        vars(data)["_index"] = index
        return data

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @cached_property
    def _index(self) -> Index:
        return Index(self.rows, self.context.metric, self.context.search)

    @property
    def details(self) -> dict[str, Any]:  # type: ignore[override]
        return self._index.details

    @property
    def has_gaps(self) -> bool:  # type: ignore[override]
        index = self._index  # An estimator's may be of a sparse matrix, which has none.
        return isinstance(index, Index) and index.has_gaps(index.own_queries)

    def table_rows(self, positions: Integers) -> Integers:
        return positions if self._members is None else self._members[positions]

    def all_table_rows(self) -> Integers:
        return super().all_table_rows() if self._members is None else self._members

    def statistics(self, values: Floats | None = None) -> ColumnStatistics:
        if values is not None:
            return ColumnStatistics(values[:, None])
        self._statistics = self._statistics or ColumnStatistics(without_infinity(self.rows))
        return self._statistics

    def ranking(self, values: Floats) -> Ranking:
        return Ranking(values)

    def take(self, positions: Integers) -> Floats:
        return self.rows.take(positions, axis=0)

    def over_chunks(
        self, function: Callable[..., Summary], values: Floats | None, *arguments: Any
    ) -> Iterator[Summary]:
        yield function(self.rows, 0, values, *arguments)

    def over_hashes(
        self,
        emit: Callable[..., Records],
        values: Floats | None,
        merge: Callable[..., Summary],
        count: int,
    ) -> list[Summary]:
        return [merge(*emit(self.rows, 0, values))]

    @property
    def chunk_rows(self) -> int:
        return len(self.rows)

    def score_rows(self, make_scorer: Callable[[Context], Scorer]) -> Floats:
        return make_scorer(self.context)(self.rows)

    def score_groups(
        self, grouping: Grouping, make_scorer: Callable[[Context], GroupScorer[Summary]]
    ) -> tuple[Floats, list[Summary]]:
        if grouping.count == 1:
            scores, summary = make_scorer(self.context)(self.rows, np.arange(len(self)))
            return scores, [summary]
        scorer, scores = make_scorer(self.context), np.empty(len(self))

        def score(places: Integers) -> Summary:
            scores[places], summary = scorer(self.take(places), places)
            return summary

        groups = [places for _, places in grouping.split(self.rows)]
        return scores, Workers(1).map(score, groups, "Scoring groups")

    def transform(self, values: Floats, function: Callable[..., Floats], *arguments: Any) -> Floats:
        return function(values, *arguments)

    def raise_scores(self, scores: Floats | None, positions: Integers, to: Floats) -> Floats:
        raised = np.zeros(len(self)) if scores is None else scores.copy()
        raised[positions] = np.fmax(raised[positions], to)
        return raised

    def index(self) -> Index:
        return self._index

    def count_distinct(self, enough: int) -> int:
        return len(self._index.distinct_rows)

    def run_stages(self, staged: Staged, n_neighbors: int) -> tuple[Floats, State]:
        values = staged.run_stages(self._index, n_neighbors, None, None)
        return values.pop("score").take(self._index.inverse), values

    def count_within(self, radius: float, most: int, buffer: float | None) -> Floats:
        return scores_of(self._index.count_rows(radius, most + 1, buffer), most)

    def farthest(self, count: int, n_neighbors: int, mean: bool) -> tuple[Integers, Floats]:
        search = PrunedSearch(self._index, n_neighbors, mean)
        found = search.farthest(count)
        self.details["rows_measured"] = search.measured_count
        return found

    def spacing(self) -> Spacing:
        return _IndexSpacing(self._index)


def without_infinity(rows: Floats) -> Floats:
    """Statistics take a cell that could not be read for a missing one."""
    is_infinite = np.isinf(rows)
    return np.where(is_infinite, np.nan, rows) if is_infinite.any() else rows


class _IndexSpacing:
    def __init__(self, index: Index) -> None:
        self._index, self.row_count = index, len(index.rows)

    def thinned(self, step: int) -> Spacing:
        index = self._index
        rows = index.rows[np.argsort(index.inverse)[::step]]
        return _IndexSpacing(Index(rows, index.metric, index.settings))

    def largest(self, neighbour: int, place: int) -> float:
        return float(PrunedSearch(self._index, neighbour).farthest(place)[1][-1])

    def at(self, neighbour: int, positions: Integers) -> Floats:
        distinct_rows = np.searchsorted(np.cumsum(self._index.copies), positions, "right")
        return PrunedSearch(self._index, neighbour).measure(distinct_rows)

    def smallest(self) -> float:
        distances = self._index.nearest(1).map(lambda batch: k_distance(batch, {}, {}))
        return float(distances[distances > 0].min()) if distances.any() else 0.0
