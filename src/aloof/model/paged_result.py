"""The result for a table that is not in memory. Its scores lie beside the table's batches."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.methods.neighbours.top import Farthest
from aloof.model.batches import Batches, Typing
from aloof.model.explaining import require_row
from aloof.model.model import Model
from aloof.model.outcome import Listed, Outcome
from aloof.model.paged_model import PagedTraining
from aloof.model.paged_views import View, explain_first, look, output, write_part
from aloof.model.result import Result, highest_rows
from aloof.model.storage import NO_REPORT
from aloof.partitioned.backends import Each
from aloof.partitioned.statistics import PagedRanking
from aloof.runtime.arrays import Flags, Floats, Integers
from aloof.runtime.atomic import atomic_folder
from aloof.runtime.memory import show_size
from aloof.stats.thresholds import Cut
from aloof.table import (
    Table,
    check_destination,
    read_table,
    to_frame,
    write_batches,
)
from aloof.table.write.destinations import names_a_folder

if TYPE_CHECKING:
    from aloof.reasons import Explanation


@dataclass(frozen=True, eq=False, repr=False)
class PagedResult(Outcome):
    """What `detect` and `Model.score` return on disk or on a cluster. It is used as a `Result` is.

    `scores`, `is_outlier` and `to_frame` bring a value for every row into memory. Nothing else
    does. The input must stay as it is while the result is in use, because it is read again.
    """

    model: Model
    batches: Batches
    typing: Typing
    outline: Table
    paged: PagedRanking
    left_out: dict[str, int]  # for each reason, the rows that were not scored
    findings: dict[str, Any]
    threshold: float
    remarks: list[str]
    cut: Cut = field(default_factory=Cut)
    training: PagedTraining | None = None
    in_memory: Callable[[], Result] | None = None  # the same run, if `Batches.may_fit`

    @property
    def fitted(self) -> bool:  # type: ignore[override]
        return self.training is not None

    @property
    def table(self) -> Table:
        """The columns and the notes, without any rows."""
        return self.outline

    @property
    def row_count(self) -> int:
        return len(self.paged.pages)

    @property
    def ranking(self) -> PagedRanking:
        return self.paged

    @property
    def unscored_counts(self) -> dict[str, int]:
        return self.left_out

    @cached_property
    def details(self) -> dict[str, Any]:
        backend = self.batches.backend
        memory = show_size(backend.task_bytes * (backend.slots if backend.is_local else 1))
        storage = {"backend": backend.name, "memory": memory}
        return self._distance_details() | self.findings | storage

    @cached_property
    def scores(self) -> Floats:
        return self._gather(np.copy, np.float64)

    @cached_property
    def is_outlier(self) -> Flags:
        return self._gather(np.greater, bool, self.threshold)

    def _gather(self, function: Callable[..., Any], kind: type, *given: Any) -> Any:
        gathered: Any = np.empty(self.row_count, kind)
        start = 0
        for part in self.paged.over_chunks(function, *given):
            gathered[start : start + len(part)], start = part, start + len(part)
        return gathered

    def ranked(self, count: int) -> Integers:
        pages, rows, scores = self.paged.pages, np.empty(0, np.int64), np.empty(0)
        floor = self.threshold if count <= self.outlier_count else None
        parts = self.paged.over_chunks(_highest, count, floor)
        for start, (places, values) in zip(pages.starts[pages.partitions], parts, strict=True):
            best, scores = _highest(np.append(scores, values), count)
            rows = np.append(rows, start + places)[best]
        return rows

    def scores_of(self, rows: Integers) -> Floats:
        distinct, inverse = np.unique(rows, return_inverse=True)
        return self.paged.pages.take(distinct)[inverse, 0]

    def top_rows(self) -> Integers:
        assert self.training
        return self.training.numbering.in_table(self.training.fit.ranked)

    def listed(self, rows: Integers) -> list[Listed]:
        found = {row.row: row for part in self._look_at(rows, Result.listed) for row in part}
        return [found[row] for row in rows.tolist()]

    def explain(self, row: int) -> "Explanation":
        """The cells that set a row apart from the normal rows most like it. Rows count from 0."""
        return self._look_at(np.array([require_row(row, self.row_count)]), explain_first)[0]

    def _look_at(self, rows: Integers, work: Callable[[Result, Integers], Any]) -> list[Any]:
        wanted = {page: places for page, _, places in self.paged.pages.by_page(np.unique(rows))}
        given = *self._inputs, Each(wanted), work
        return self.batches.backend.run("Finding reasons", look, wanted, *given)

    @cached_property
    def _inputs(self) -> tuple[Any, ...]:
        """What every task begins with: its batch, the scores, its first row, and the view."""
        backend, pages = self.batches.backend, self.paged.pages
        is_top = self.fitted and isinstance(self.model.recipe.method, Farthest)
        ranked = self.top_rows() if is_top else None
        view = View(self.model, self.typing, self.threshold, self.fitted, ranked)
        shared = backend.share(View.with_threads, view, backend.task_threads)
        return Each(self.batches.readers), pages.shuffle, Each(pages.starts), shared

    def _with_cut(self, model: Model, threshold: float, cut: Cut) -> "PagedResult":
        own = model.scale.threshold
        if self.training and min(threshold, own) != min(self.threshold, own):
            # Other rows count as normal now.
            model = self.training.complete(model, self.training.read_again())
        return replace(self, model=model, threshold=threshold, cut=cut)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write every row with its score, flag and reason. The extension picks the format.

        On a cluster, flagged or flagged.parquet becomes a folder, which the workers fill.
        """
        # Parts that are typed one by one could disagree, so text goes through the client.
        by_workers = not self.batches.backend.is_local and self.batches.source.is_typed
        check_destination(path, *self.inputs, on_cluster=by_workers)
        if by_workers and names_a_folder(path):
            return self._write_folder(Path(path))
        with closing(self._outputs()) as outputs:  # type: ignore[type-var]
            return write_batches(outputs, path)

    def _outputs(self) -> Iterator[tuple[Table, dict[str, Any]]]:
        """Singly, because each comes to the caller."""
        given = self.paged.pages.partitions, *self._inputs
        return self.batches.backend.stream("Writing rows", output, *given, together=1)

    def _write_folder(self, path: Path) -> None:
        with atomic_folder(path) as folder:
            backend, partitions = self.batches.backend, self.paged.pages.partitions
            names = backend.stream("Writing rows", write_part, partitions, *self._inputs, folder)
            with closing(names):  # type: ignore[type-var]
                written = set(names)
            for file in folder.iterdir():
                if file.name not in written:  # A worker died while it was writing this.
                    file.unlink()

    def to_frame(self) -> Any:
        """The whole input in memory, with the scores, flags and reasons added."""
        outputs, original = self._outputs(), self.batches.original
        if self.batches.path is not None or original is None:
            return pl.concat([to_frame(*batch) for batch in outputs], how="vertical_relaxed")
        added = pl.concat([pl.DataFrame(columns) for _, columns in outputs])
        return to_frame(
            read_table(original, self.typing.options, self.typing.schema), added.to_dict()
        )

    def report(self, path: str | os.PathLike[str]) -> None:
        self._whole().report(path)

    def figures(self, x: str | None = None, y: str | None = None) -> dict[str, Any]:
        return self._whole().figures(x, y)

    def _whole(self) -> Result:
        if not self.in_memory:
            raise AloofError(f"The table is not in memory, and {NO_REPORT}.")
        whole = self.in_memory()
        return whole if self.cut == whole.cut else whole.with_threshold(**vars(self.cut))

    def close(self) -> None:
        """Free the scratch data now, and not when the result is dropped. It is then of no use."""
        self.batches.backend.close()


def _highest(scores: Floats, count: int, floor: float | None = None) -> tuple[Integers, Floats]:
    """A `floor` spares ranking the many rows that cannot be among the highest."""
    if floor is None:
        rows = highest_rows(scores, count)
    else:
        above = np.flatnonzero(scores > floor)
        rows = above[highest_rows(scores[above], count)]
    return rows, scores[rows]
