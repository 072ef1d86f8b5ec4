"""What the pipeline asks of an input. `whole_table` answers in memory, and `batched_table` on disk
or on a cluster. Each step gives the next: a `RawTable`, a `PreparedTable`, a `ScoredTable`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from aloof.engine import Index
from aloof.messages import Message
from aloof.methods import Method
from aloof.methods.dataset import Context, Dataset, PerRow
from aloof.model.explaining import Explainer, View
from aloof.model.fitted import FittedModel
from aloof.model.group_fit import GroupFit, GroupFitter, fit_group
from aloof.model.groups import CommonScale, map_groups
from aloof.model.normal_rows import NormalRows, draw_normal_rows
from aloof.model.output import Annotations
from aloof.model.prepare import GroupKey, Selection
from aloof.runtime.arrays import Floats, Integers
from aloof.stats.columns import ColumnStatistics
from aloof.stats.ranking import Ranking
from aloof.table import Table

Answer = TypeVar("Answer")
# Gives a dataset its context, from its columns' statistics and its number of rows.
Describe: TypeAlias = Callable[[ColumnStatistics, int], Context]


class Held(NamedTuple):
    """The rows that a group's detector keeps: all in an index, or some normal ones for reasons."""

    rows: Index | NormalRows
    members: Integers  # their positions in the table


class ScoredTable(ABC):
    """The input's rows beside their scores, which are NaN where there is none."""

    table: Table  # In batches, it has the columns and the notes but no rows.
    row_count: int
    ranking: Ranking  # Its chunks are in the table's order.
    unscored_counts: dict[str, int]  # of the rows that were never given to the method
    details: dict[str, Any]  # where it is kept
    is_on_cluster = False

    @abstractmethod
    def scores(self) -> Floats: ...

    @abstractmethod
    def scores_of(self, rows: Integers) -> Floats: ...

    @abstractmethod
    def visit(
        self, view: View, rows: Integers, work: Callable[[Explainer, Integers], Sequence[Answer]]
    ) -> list[Answer]:
        """One answer for each of these rows. `work` gets some of them at a time."""

    @abstractmethod
    def write(
        self, view: View, annotations: Annotations, path: str | os.PathLike[str], **settings: Any
    ) -> None: ...

    @abstractmethod
    def write_rows(
        self,
        view: View,
        annotations: Annotations,
        rows: Integers,
        path: str | os.PathLike[str],
        **settings: Any,
    ) -> None:
        """Only these rows, in this order, with their numbers."""

    @abstractmethod
    def to_frame(self, view: View, annotations: Annotations) -> Any: ...

    def explainer(self, view: View) -> Explainer | None:
        """One for the whole table, if that is in memory."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free any scratch data."""


class PreparedTable(ABC, Generic[PerRow]):
    """The usable rows as numbers, in groups."""

    table: Table
    row_count: int
    group_sizes: dict[GroupKey, int]
    unscored_counts: dict[str, int]
    notes: Sequence[Message]

    @abstractmethod
    def dataset(self, key: GroupKey | None, describe: Describe) -> Dataset[PerRow]:
        """One group's rows; or with None, all that are usable, as `Prepared.usable` has them."""

    @abstractmethod
    def with_scores(self, parts: Mapping[GroupKey | None, PerRow]) -> ScoredTable:
        """Given the scores of those datasets."""

    @abstractmethod
    def sample(self) -> Floats:
        """Some rows from all over the table, for `drift`."""

    # Unless groups lie in tasks, these three go through each group's `dataset` in turn.

    def fit_groups(self, fitter: GroupFitter) -> dict[GroupKey, GroupFit]:
        def fit(key: GroupKey) -> GroupFit:
            data = self.dataset(key, fitter.describe)
            return fit_group(self.method_for(key, fitter.method_for(key, len(data))), data)

        return map_groups(fit, self.group_sizes)

    def scored(self, groups: Mapping[GroupKey, GroupFit], scale: CommonScale) -> ScoredTable:
        parts: Any = {key: scale.apply(g.fit.scores, g.fit.threshold) for key, g in groups.items()}
        return self.with_scores(parts)

    def held_rows(
        self, groups: Mapping[GroupKey, GroupFit], model: FittedModel
    ) -> dict[GroupKey, Held]:
        def hold(group: GroupFit) -> Held:
            data = group.data
            assert data is not None
            if data.is_in_memory:
                return Held(data.index(), data.all_table_rows())
            cut, judged = model.normal_cut, model.selection.judged
            normal = draw_normal_rows(data, group.fit.scores, cut, judged)
            return Held(normal, data.table_rows(normal.positions))

        return {key: hold(group) for key, group in groups.items()}

    def method_for(self, key: GroupKey, method: Method) -> Method:
        """The method with any rows that its options name counted within the group."""
        return method


class RawTable(ABC):
    """An input whose columns have their roles."""

    table: Table

    @abstractmethod
    def prepare(self, selection: Selection) -> PreparedTable[Any]: ...
