"""What a method may ask of a table's rows, whether they are in memory, on disk or on a cluster.

A method's `fit` is written once over `Dataset`. `methods.in_memory` answers from an `Index`, and
`partitioned.dataset` from pages, with the same results to the last bit.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from aloof.engine import Index, Neighbourhoods, Queries, SearchSettings
from aloof.engine.distance import Metric
from aloof.methods.findings import ColumnInfo
from aloof.methods.row_hashes import further_copies, hash_rows, salts_of
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.threads import Workers
from aloof.stats.columns import ColumnStatistics
from aloof.stats.ranking import Ranking

# NumPy arrays and JSON values, which is what a saved model can hold.
State: TypeAlias = dict[str, Any]
# Scores any rows, each as if it were the only one.
Scorer: TypeAlias = Callable[[Floats], Floats]
StageValues: TypeAlias = Mapping[str, Floats]
# One pass over neighbourhoods: a number for each query of a batch. It can read what the earlier
# passes gave for the queries (`own`, at `batch.queries`) and for the table (`fitted`, at
# `batch.neighbours`). Queries that are not the index's distinct rows are in `own["rows"]`.
Stage: TypeAlias = Callable[[Neighbourhoods, StageValues, StageValues], Floats]

# One number for each row of a dataset: an array in memory, and otherwise pages.
PerRow = TypeVar("PerRow")
Summary = TypeVar("Summary")
# Arrays of one length, of which the first holds hashes.
Records: TypeAlias = tuple[NDArray[Any], ...]
# Scores the rows of a group together, given their positions, and tells what else it found.
GroupScorer: TypeAlias = Callable[[Floats, Integers], tuple[Floats, Summary]]


@dataclass(frozen=True)
class Context:
    """What travels beside the matrix."""

    columns: Sequence[ColumnInfo]
    row_count: int  # of the fitted table, since a longer one may need a higher cut
    metric: Metric  # over the same columns; a weight of 0 means that a column is not compared
    search: SearchSettings
    by: tuple[int, ...] = ()  # the places of the columns that the user groups rows by
    min_group_size: int = 5  # A smaller group says nothing of what is usual for it.
    is_later: bool = False  # whether the rows are scored by a model of an earlier table

    @property
    def workers(self) -> Workers:
        return Workers(self.search.threads)


class Grouping(NamedTuple):
    """A split of the rows into groups, each of which fits in memory."""

    group_of: Callable[[Floats], Integers]  # for each row, a number from 0
    count: int  # type: ignore[assignment]
    row_bytes: int  # that scoring a group takes for each of its rows

    def split(self, rows: Floats) -> Iterator[tuple[int, Integers]]:
        """Each group that has rows, and their ascending places."""
        groups = self.group_of(rows).astype(np.min_scalar_type(self.count))
        parts = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
        return ((group, places) for group, places in enumerate(parts) if len(places))


class StageNeeds(NamedTuple):
    """What stages look at, so that no more than that is sent between partitions."""

    neighbour_rows: bool = True  # the neighbours' values, and not only their distances
    ties: bool = True  # the rows that tie with the k-th neighbour
    only_kth_distance: bool = False


class Staged(Protocol):
    """A computation in passes over each row's nearest neighbours."""

    @property
    def stage_needs(self) -> StageNeeds: ...

    def stages(self, index: Index, n_neighbors: int) -> dict[str, Stage]: ...

    def run_stages(
        self, index: Index, n_neighbors: int, queries: Queries | None, fitted: StageValues | None
    ) -> dict[str, Floats]: ...


class Dataset(ABC, Generic[PerRow]):
    """Rows of float64, in which NaN is a missing value. Positions count them from 0.

    A function that is passed in may run on another machine, so it must be importable.
    """

    context: Context
    details: dict[str, Any]  # how its questions were answered, for the user
    is_in_memory: bool
    has_gaps: bool

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def table_rows(self, positions: Integers) -> Integers:
        """The positions that these rows have in the table, which may have further rows."""

    def all_table_rows(self) -> Integers:
        return self.table_rows(np.arange(len(self)))

    # Passes over the rows.

    @abstractmethod
    def statistics(self, values: PerRow | None = None) -> ColumnStatistics:
        """Of the columns, or of `values` as one column."""

    @abstractmethod
    def ranking(self, values: PerRow) -> Ranking: ...

    @abstractmethod
    def take(self, positions: Integers) -> Floats:
        """The rows at these ascending positions."""

    @abstractmethod
    def over_chunks(
        self, function: Callable[..., Summary], values: PerRow | None, *arguments: Any
    ) -> Iterator[Summary]:
        """`function(rows, first_position, their_values, *arguments)` for runs of rows, in order."""

    @abstractmethod
    def over_hashes(
        self,
        emit: Callable[..., Records],
        values: PerRow | None,
        merge: Callable[..., Summary],
        count: int,
    ) -> list[Summary]:
        """`emit` is called as by `over_chunks`, and gives about `count` records in all.

        Then `merge(*records)` is called for sets of them, in their order. Records with equal hashes
        are in the same set.
        """

    @property
    @abstractmethod
    def chunk_rows(self) -> int:
        """The rows in the longest run. A summary should take no more memory than they do."""

    @abstractmethod
    def score_rows(self, make_scorer: Callable[[Context], Scorer]) -> PerRow:
        """Each row's score on its own. The scorer is made once for each process."""

    @abstractmethod
    def score_groups(
        self, grouping: Grouping, make_scorer: Callable[[Context], GroupScorer[Summary]]
    ) -> tuple[PerRow, list[Summary]]:
        """Each row's score among the rows of its group, and a summary of each group with rows."""

    def take_group(self, grouping: Grouping, group: int) -> tuple[Floats, Integers]:
        """Its rows, and their positions."""
        rows, positions = zip(*self.over_chunks(_of_group, None, grouping, group), strict=True)
        return np.concatenate(rows), np.concatenate(positions)

    @property
    def budget(self) -> float:
        """The bytes that one task may take if it runs alone."""
        return math.inf

    @abstractmethod
    def transform(self, values: PerRow, function: Callable[..., Floats], *arguments: Any) -> PerRow:
        """`function(values, *arguments)`, which must treat each value on its own."""

    @abstractmethod
    def raise_scores(self, scores: PerRow | None, positions: Integers, to: Floats) -> PerRow:
        """The scores (0 if None) with those at these ascending positions at least `to`."""

    def further_copies(self, columns: Sequence[int]) -> tuple[Integers, Integers]:
        """The rows that equal an earlier one in these columns, ascending, and each one's first."""
        emit = partial(_hashed, np.array(columns))
        found = self.over_hashes(emit, None, further_copies, len(self))
        copies, firsts = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(copies, kind="stable")
        return copies[order], firsts[order]

    # Questions about neighbours. Distances are those of `context.metric`.

    @abstractmethod
    def index(self) -> Index:
        """All the rows in memory. A method that asks for it must declare `rows_to_learn`."""

    @abstractmethod
    def count_distinct(self, enough: int) -> int:
        """The number of distinct rows, or any number from `enough` up if there are so many."""

    @abstractmethod
    def run_stages(self, staged: Staged, n_neighbors: int) -> tuple[PerRow, State]:
        """The last stage's values, and in memory the earlier ones', which new rows need."""

    @abstractmethod
    def count_within(self, radius: float, most: int, buffer: float | None) -> PerRow:
        """`db`'s scores: from 1 for a row that is alone within the radius, down to 0 for one
        that has more than `most` rows there."""

    @abstractmethod
    def farthest(self, count: int, n_neighbors: int, mean: bool) -> tuple[Integers, Floats]:
        """The `count` rows farthest from their k-th neighbour, or by the `mean` of the k, and
        those distances. The farthest is first, and ties go by values, then by position."""

    @abstractmethod
    def spacing(self) -> "Spacing": ...


def _hashed(columns: Integers, rows: Floats, start: int, _: None) -> Records:
    return hash_rows(rows, salts_of(columns, rows.shape[1])), np.arange(start, start + len(rows))


def _of_group(
    rows: Floats, start: int, _: None, grouping: Grouping, group: int
) -> tuple[Floats, Integers]:
    places = np.flatnonzero(grouping.group_of(rows) == group)
    return rows[places], start + places


class Spacing(Protocol):
    """What it takes to derive a radius from a dataset.

    A row's *distance* is that to its `neighbour`-th nearest row. Rows are in order of their values.
    """

    @property
    def row_count(self) -> int: ...

    def thinned(self, step: int) -> "Spacing":
        """Every `step`-th row, as a table of its own."""

    def largest(self, neighbour: int, place: int) -> float:
        """The `place`-th largest distance."""

    def at(self, neighbour: int, positions: Integers) -> Floats:
        """The distances of these rows."""

    def smallest(self) -> float:
        """The least distance above 0 between any two rows, or 0 if there is none."""
