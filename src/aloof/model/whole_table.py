"""The pipeline's view of a table that is in memory."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aloof.methods import Method
from aloof.methods.in_memory import InMemory, without_infinity
from aloof.model.drift import profile_positions
from aloof.model.explaining import Explainer, View
from aloof.model.output import Annotations, added_columns
from aloof.model.places import require_one_row_a_node
from aloof.model.prepare import GroupKey, Prepared, Selection, prepare
from aloof.model.tables import Answer, Describe, PreparedTable, RawTable, ScoredTable
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.columns import ColumnStatistics
from aloof.stats.ranking import Ranking
from aloof.table import Table, to_frame, write_rows, write_table


@dataclass
class WholeTable(RawTable):
    table: Table

    def prepare(self, selection: Selection) -> "PreparedRows":
        prepared = prepare(self.table, selection)
        places = selection.options.method.places
        if places and places.edges and selection.known_groups is None:
            require_one_row_a_node(self.table, places, prepared.rows, prepared.groups.values())
        return PreparedRows(prepared, selection)


class PreparedRows(PreparedTable[Floats]):
    def __init__(self, prepared: Prepared, selection: Selection) -> None:
        self._prepared, self._selection = prepared, selection
        self.table, self.row_count, self.notes = prepared.table, len(prepared.rows), prepared.notes
        self.group_sizes = {key: len(members) for key, members in prepared.groups.items()}
        self.unscored_counts = {reason: len(rows) for reason, rows in prepared.unscored.items()}

    @cached_property
    def _usable(self) -> tuple[Integers, Floats]:
        return self._prepared.usable(self._selection)

    def _members(self, key: GroupKey | None) -> Integers:
        return self._usable[0] if key is None else self._prepared.groups[key]

    def dataset(self, key: GroupKey | None, describe: Describe) -> InMemory:
        members, cells = self._members(key), self.table.cells
        rows = self._usable[1] if key is None else self._prepared.take(members)
        is_callers = isinstance(cells, np.ndarray) and not self.table.is_copied
        if key is not None and is_callers and np.may_share_memory(rows, cells):
            rows = rows.copy()  # A model keeps them, and the caller may go on to change the array.
        statistics = ColumnStatistics(rows if self._prepared.is_finite else without_infinity(rows))
        return InMemory(rows, describe(statistics, len(rows)), members, statistics)

    def sample(self) -> Floats:
        rows = self._prepared.rows
        positions = profile_positions(*rows.shape)
        for aside in self.table.set_aside.values():
            positions = np.setdiff1d(positions, aside)
        return rows[positions]

    def method_for(self, key: GroupKey, method: Method) -> Method:
        return method.for_rows(self._prepared.groups[key], self._all_members)

    @cached_property
    def _all_members(self) -> Integers:
        return np.concatenate(list(self._prepared.groups.values()))

    def with_scores(self, parts: Mapping[GroupKey | None, Floats]) -> "ScoredRows":
        scores = np.empty(self.row_count)
        if sum(map(len, parts.values())) < self.row_count:
            scores.fill(np.nan)
        for key, part in parts.items():
            scores[slice(None) if len(part) == len(scores) else self._members(key)] = part
        return ScoredRows(self._prepared, scores, self.unscored_counts)


class ScoredRows(ScoredTable):
    def __init__(self, prepared: Prepared, scores: Floats, unscored_counts: dict[str, int]) -> None:
        self._prepared, self._scores, self.unscored_counts = prepared, scores, unscored_counts
        self.table, self.row_count, self.ranking = prepared.table, len(scores), Ranking(scores)
        self.details = {}
        self._explainer: Explainer | None = None

    def scores(self) -> Floats:
        return self._scores

    def scores_of(self, rows: Integers) -> Floats:
        return self._scores[rows]

    def explainer(self, view: View) -> Explainer:
        """The last one is kept, since it remembers the verdicts that it has worked out."""
        explainer = self._explainer
        if explainer is None or explainer.view is not view:
            explainer = self._explainer = Explainer(view, self._prepared, self._scores)
        return explainer

    def visit(
        self, view: View, rows: Integers, work: Callable[[Explainer, Integers], Sequence[Answer]]
    ) -> list[Answer]:
        return list(work(self.explainer(view), rows))

    def write(
        self, view: View, annotations: Annotations, path: str | os.PathLike[str], **settings: Any
    ) -> None:
        write_table(self.table, self._added(view, annotations), path, **settings)

    def write_rows(
        self,
        view: View,
        annotations: Annotations,
        rows: Integers,
        path: str | os.PathLike[str],
        **settings: Any,
    ) -> None:
        write_rows([(self.table, self._added(view, annotations))], path, rows, **settings)

    def to_frame(self, view: View, annotations: Annotations) -> Any:
        return to_frame(self.table, self._added(view, annotations))

    def _added(self, view: View, annotations: Annotations) -> dict[str, Any]:
        explainer = self.explainer(view)
        return added_columns(view, self._scores, annotations, lambda rows: (explainer, rows))
