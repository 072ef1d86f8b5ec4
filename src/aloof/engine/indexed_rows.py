"""What an index knows about its table: the distinct rows, and the spaces built on them so far."""

from functools import cached_property
from typing import Any

import numpy as np

from aloof.engine.devices import require_distance
from aloof.engine.distance import ColumnKind, Metric
from aloof.engine.distance.exact import Exact
from aloof.engine.distance.projection import Projection
from aloof.engine.distinct import Distinct, merge_copies
from aloof.engine.profile import SHARED_VALUES, any_gaps, extent_of, is_blurred
from aloof.engine.search.all_pairs import in_columns
from aloof.engine.search.candidates import Candidates
from aloof.engine.search.decider import Decider
from aloof.engine.search.neighbourhoods import Neighbourhoods, Queries
from aloof.engine.search.shortlists import DistinctRows
from aloof.engine.settings import SearchSettings
from aloof.engine.space import Route, Space
from aloof.errors import AloofError
from aloof.runtime.arrays import Floats, Integers, as_rows
from aloof.runtime.threads import Workers, slices
from aloof.stats.sampling import sample_of

EXACT_CODES = 2**24  # the whole numbers that float32 can tell apart
_PLACED_VALUES = 2**17  # at a time, so that the steps of `Metric.place` stay in the cache


class IndexedRows:
    """Nothing is worked out until a query needs it."""

    def __init__(self, rows: Floats, metric: Metric, settings: SearchSettings) -> None:
        self.rows, self.metric, self.settings = rows, metric, settings
        self.row_count = len(rows)  # more, in an index whose rows each stand for several
        self.workers = Workers(settings.threads)
        self.exact = Exact.of(metric)
        if settings.device == "cuda":
            require_distance(self.exact)
        self.details: dict[str, Any] = {}
        self._forget()

    def _forget(self) -> None:
        """Drop all that searches have built."""
        vars(self).pop("columns", None)
        self._spaces: dict[tuple[bool, type[Any]], Space] = {}
        self._unrotated: dict[tuple[bool, type[Any]], Projection] = {}
        self.prepared: tuple[list[Any], list[Any]] = (
            [],
            [],
        )  # without and with gaps; see queries/small.py
        self.remembered: tuple[Any, Any] | None = None  # see `Index.remember`
        self.device_tables: dict[Any, Any] = {}  # see gpu/search.py
        self.tree_query_seconds: float | None = None  # see gpu/plan.py

    def __getstate__(self) -> dict[str, Any]:
        # Blocks are laid out for this processor, and device tables are in this GPU's memory.
        bare = object.__new__(type(self))
        vars(bare).update(vars(self))
        bare._forget()
        return vars(bare)

    def place(self, rows: Floats) -> Floats:
        """Rows in the one layout that the kernels are compiled for."""
        if rows.size <= SHARED_VALUES or not self.metric.changes_rows:
            return as_rows(self.metric.place(rows))
        placed = np.empty((len(rows), len(self.exact.weights)))
        parts = slices(len(rows), max(_PLACED_VALUES // rows.shape[1], 1))
        try:
            self.workers.map(
                lambda part: np.copyto(placed[part], self.metric.place(rows[part])), parts
            )
        except AloofError:
            self.metric.place(rows)  # which raises it again, with the row's number in the table
            raise
        return placed

    @cached_property
    def _distinct(self) -> Distinct:
        return merge_copies(self.place(self.rows), self.workers)

    @property
    def distinct_rows(self) -> Floats:
        """The distinct rows, as `Metric.place` returns them, in lexicographic order."""
        return self._distinct.distinct_rows

    @property
    def copies(self) -> Integers:
        """The number of rows at each distinct row."""
        return self._distinct.copies

    @property
    def inverse(self) -> Integers:
        """The distinct row of each row."""
        return self._distinct.inverse

    @cached_property
    def table(self) -> DistinctRows:
        return DistinctRows(
            self.exact, self.distinct_rows, self.copies, len(self.distinct_rows) < self.row_count
        )

    @cached_property
    def columns(self) -> Floats:
        return in_columns(self.distinct_rows)

    @cached_property
    def own_queries(self) -> Queries:
        return Queries(self.distinct_rows, np.arange(len(self.distinct_rows), dtype=np.int32))

    @cached_property
    def _extent(self) -> Floats:
        return extent_of(self.distinct_rows, self.workers)

    @cached_property
    def _has_gaps(self) -> bool:
        return any_gaps(self.distinct_rows, self.workers)

    def has_gaps(self, queries: Queries) -> bool:
        """Whether the table or the queries do."""
        rows = queries.rows
        return self._has_gaps or (rows is not self.distinct_rows and any_gaps(rows, self.workers))

    @cached_property
    def _is_blurred(self) -> bool:
        return is_blurred(self.exact, self.distinct_rows)

    def space(self, queries: Queries, precise: bool = False) -> Space:
        """The space that can serve these queries, in float64 if it must be `precise`."""
        key = gaps, precision = self._projected_row_kind(queries, precise or self._is_blurred)
        if key not in self._spaces:
            projection = Projection(self.exact, self.distinct_rows, self._extent, gaps, precision)
            self._spaces[key] = Space(projection, self.distinct_rows, self.workers)
        return self._spaces[key]

    @property
    def has_tree(self) -> bool:
        return bool(self._spaces)

    def unrotated(self, queries: Queries, precise: bool = False) -> Projection:
        """The same for a search that has no tree: only the projection, which is cheap."""
        key = gaps, precision = self._projected_row_kind(queries, precise)
        if key not in self._unrotated:
            sample = sample_of(self.distinct_rows, 256)  # too few rows to be rotated
            projection = Projection(self.exact, sample, self._extent, gaps, precision)
            self._unrotated.setdefault(key, projection)
        return self._unrotated[key]

    def _projected_row_kind(self, queries: Queries, precise: bool) -> tuple[bool, type[Any]]:
        """Whether the projected rows must allow for gaps, and their precision."""
        if not self.exact.is_plain:
            precise |= bool(
                (self._extent[self.metric.columns_of(ColumnKind.NOMINAL)] >= EXACT_CODES).any()
            )
        return self.has_gaps(queries), np.float64 if precise else np.float32

    def decide(
        self,
        queries: Queries,
        numbers: Integers,
        candidates: Integers,
        counts: Integers,
        wanted: int,
        radius: float,
    ) -> Neighbourhoods:
        """The neighbourhoods of the queries `numbers`, each with `candidates[i, :counts[i]]`.

        A query is left out if its number or its count is negative.
        """
        decider = Decider(self.table, Candidates(candidates, counts), candidates.shape[1])
        room = int(np.maximum(counts + 1, 0).sum())
        return next(decider.neighbourhoods(queries, numbers, wanted, radius, room))

    def record(self, route: Route) -> None:
        self.record_search(route.algorithm, route.reason)

    def record_search(self, algorithm: str, reason: str) -> None:
        """Note the first search, which is the one that served most of the table."""
        if "algorithm" not in self.details:
            self.details.update(
                algorithm=algorithm, reason=reason, distinct_rows=len(self.distinct_rows)
            )
        self.record_cpu()

    def record_cpu(self, reason: str = "the search that was chosen runs only on the CPU") -> None:
        """Say why the GPU is idle, if it was asked for and no search has used it."""
        if self.settings.device == "cuda" and "device" not in self.details:
            self.details.update(device="cpu", device_reason=reason)
