"""The tasks that read a batch again, to give its rows their reasons and to write them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.model.batches import Typing
from aloof.model.model import Model
from aloof.model.result import Result
from aloof.partitioned.backends import Inbox
from aloof.partitioned.pages import read_page
from aloof.runtime.arrays import Floats, Integers
from aloof.table import (
    Table,
    about_file,
    write_table,
)
from aloof.table.cells import Cells
from aloof.table.read.source import Batch, count_rows, take_rows

if TYPE_CHECKING:
    from aloof.reasons import Explanation


@dataclass(frozen=True, eq=False)
class View:
    """Makes an ordinary `Result` of some rows of a batch, which then gives their reasons."""

    model: Model
    typing: Typing
    threshold: float
    fitted: bool
    ranked: Integers | None  # the rows that `top` found, in its order

    def with_threads(self, threads: int) -> "View":
        return replace(self, model=self.model.with_threads(threads))

    def tables(self, read: Batch, rows: Integers, start: int) -> tuple[Table, Table]:
        """A batch's cells and roles, which is all that a writer needs, and some rows as a table."""
        with about_file(self.typing.path):
            cells = read()
            is_plain = isinstance(cells, Cells) and all(t.is_numeric() for t in cells.frame.dtypes)
            if self.fitted and is_plain:  # No cell's value depends on the other rows.
                table = self.typing.table_of(take_rows(cells, np.append(rows, 0)))
                some = replace(table.take(np.arange(len(rows))), numbers=start + rows)
            else:
                table = self.typing.table_of(cells)
                cells, some = table.cells, table.take(rows, start)
        return replace(table.outline(), row_count=count_rows(cells), cells=cells), some

    def excerpt(self, some: Table, scores: Floats) -> Result:
        prepared, groups, _ = self.model.arrange(some)
        if self.fitted and groups:
            (group,), sampled = groups, self.model.members[()]
            index, numbers = group.detector.index, some.numbers_of(group.members)
            own = np.searchsorted(sampled[:-1], numbers)
            copy = np.append(index.first_rows, -1)[index.find(prepared.take(group.members))]
            groups = [replace(group, places=np.where(sampled[own] == numbers, own, copy))]
        return Result(self.model, prepared, groups, scores, self.threshold, [], fitted=self.fitted)


def look(
    _: int,
    read: Batch,
    scores: Inbox,
    start: int,
    view: View,
    rows: Integers,
    work: Callable[[Result, Integers], Any],
) -> Any:
    result = view.excerpt(view.tables(read, rows, start)[1], read_page(scores)[rows, 0])
    return work(result, np.arange(len(rows)))


def explain_first(result: Result, rows: Integers) -> "Explanation":
    return result.explain(rows[0])


def output(
    _: int, read: Batch, scores: Inbox, start: int, view: View
) -> tuple[Table, dict[str, Any]]:
    """A batch and its added columns. Only the rows that have a reason are looked at again."""
    found = read_page(scores)[:, 0]
    has_columns = any(detector.fit.columns for detector in view.model.detectors.values())
    rows = np.flatnonzero(~(found <= view.threshold) | has_columns)
    table, odd = view.tables(read, rows, start)
    reasons = pl.repeat(None, len(found), dtype=pl.String, eager=True)
    added: dict[str, Any] = {
        "outlier_score": found,
        "is_outlier": found > view.threshold,
        "outlier_reason": reasons,
    }
    if len(rows):
        some = view.excerpt(odd, found[rows]).added_columns()
        reasons.scatter(rows, some["outlier_reason"])
        added |= some if has_columns else {}
    if view.ranked is not None:
        ranks = np.flatnonzero((view.ranked >= start) & (view.ranked < start + len(found)))
        added["outlier_rank"] = -np.isnan(found).astype(np.int32)  # -1 if it has no score
        added["outlier_rank"][view.ranked[ranks] - start] = ranks + 1
    return table, added


def write_part(
    partition: int, read: Batch, scores: Inbox, start: int, view: View, folder: Path
) -> str:
    if not folder.is_dir():
        raise AloofError(
            f"A worker cannot see the folder {folder.parent}. Write to one that all workers share."
        )
    name = f"part-{partition:06}.parquet"
    write_table(*output(partition, read, scores, start, view), folder / name)
    return name
