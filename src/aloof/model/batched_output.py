"""Scores in pages beside an input in batches, which is read again for reasons and for output."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aloof.errors import AloofError
from aloof.model.batches import Batches, Typing
from aloof.model.explaining import Explainer, View
from aloof.model.output import Annotations, added_columns
from aloof.model.prepare import prepare
from aloof.model.tables import Answer, ScoredTable
from aloof.partitioned.backends import Each, Inbox
from aloof.partitioned.pages import Pages, read_page
from aloof.partitioned.statistics import PagedRanking
from aloof.runtime.arrays import Floats, Integers
from aloof.runtime.atomic import atomic_folder
from aloof.runtime.memory import show_size
from aloof.table import (
    Table,
    about_file,
    batches_to_frame,
    check_destination,
    read_table,
    to_frame,
    write_batches,
    write_rows,
    write_table,
)
from aloof.table.cells import Cells
from aloof.table.read.source import Batch, count_rows, take_rows
from aloof.table.write.destinations import names_a_folder


class ScoredBatches(ScoredTable):
    def __init__(
        self,
        batches: Batches,
        typing: Typing,
        outline: Table,
        scores: Pages,
        unscored_counts: dict[str, int],
    ) -> None:
        self._batches, self._typing, self._scores = batches, typing, scores
        self.table, self.row_count, self.ranking = outline, len(scores), PagedRanking(scores)
        self.unscored_counts, backend = unscored_counts, batches.backend
        memory = show_size(backend.task_bytes * (backend.slots if backend.is_local else 1))
        self.details = {"backend": backend.name, "memory": memory}
        self.is_on_cluster = not backend.is_local
        self._shared: tuple[View, Any] | None = None

    def scores(self) -> Floats:
        return np.concatenate([*self.ranking.over_chunks(np.copy)])

    def scores_of(self, rows: Integers) -> Floats:
        distinct, inverse = np.unique(rows, return_inverse=True)
        return self._scores.take(distinct)[inverse, 0]

    def visit(
        self, view: View, rows: Integers, work: Callable[[Explainer, Integers], Sequence[Answer]]
    ) -> list[Answer]:
        distinct, inverse = np.unique(rows, return_inverse=True)
        wanted = {page: places for page, _, places in self._scores.by_page(distinct)}
        parts = self._run("Finding reasons", _visit, wanted, view, Each(wanted), work)
        answers = [answer for part in parts for answer in part]
        return [answers[place] for place in inverse.tolist()]

    def write(
        self, view: View, annotations: Annotations, path: str | os.PathLike[str], **settings: Any
    ) -> None:
        """On a cluster, flagged or flagged.parquet becomes a folder, which the workers fill."""
        # Parts that are typed one by one could disagree, so text goes through the client.
        by_workers = self.is_on_cluster and self._batches.source.is_typed
        check_destination(path, on_cluster=by_workers)
        if by_workers and names_a_folder(path):
            return self._write_folder(view, annotations, Path(path))
        with closing(self._outputs(view, annotations)) as outputs:  # type: ignore[type-var]
            return write_batches(outputs, path, **settings)

    def write_rows(
        self,
        view: View,
        annotations: Annotations,
        rows: Integers,
        path: str | os.PathLike[str],
        **settings: Any,
    ) -> None:
        with closing(self._outputs(view, annotations)) as outputs:  # type: ignore[type-var]
            write_rows(outputs, path, rows, **settings)

    def to_frame(self, view: View, annotations: Annotations) -> Any:
        outputs, original = self._outputs(view, annotations), self._batches.original
        if self._batches.path is not None or original is None:
            return batches_to_frame(outputs)
        added = pl.concat([pl.DataFrame(columns) for _, columns in outputs])
        whole = read_table(original, self._typing.options, self._typing.outline.schema)
        return to_frame(whole, added.to_dict())

    def close(self) -> None:
        self._batches.backend.close()

    def _run(
        self,
        title: str,
        task: Callable[..., Any],
        partitions: Any,
        view: View,
        *arguments: Any,
        together: int | None = None,
    ) -> Iterator[Any]:
        """Every task begins with its batch, the typing, its scores, its first row and the view."""
        backend = self._batches.backend
        if self._shared is None or self._shared[0] is not view:
            self._shared = view, backend.share(View.with_threads, view, backend.task_threads)
        return backend.stream(
            title,
            task,
            partitions,
            Each(self._batches.readers),
            self._typing,
            self._scores.shuffle,
            Each(self._scores.starts),
            self._shared[1],
            *arguments,
            together=together,
        )

    def _for_each_batch(self, annotations: Annotations) -> Each:
        ends = zip(self._scores.starts, self._scores.sizes, strict=True)
        return Each([annotations.between(start, start + size) for start, size in ends])

    def _outputs(
        self, view: View, annotations: Annotations
    ) -> Iterator[tuple[Table, dict[str, Any]]]:
        """Singly, because each comes to the caller."""
        own = self._for_each_batch(annotations)
        return self._run("Writing rows", _output, self._scores.partitions, view, own, together=1)

    def _write_folder(self, view: View, annotations: Annotations, path: Path) -> None:
        with atomic_folder(path) as folder:
            own, partitions = self._for_each_batch(annotations), self._scores.partitions
            names = self._run("Writing rows", _write_part, partitions, view, own, folder)
            with closing(names):  # type: ignore[type-var]
                written = set(names)
            for file in folder.iterdir():
                if file.name not in written:  # A worker died while it was writing this.
                    file.unlink()


class _Excerpts:
    """A batch's cells, of which only the rows that are looked at get typed."""

    def __init__(self, read: Batch, typing: Typing, scores: Inbox, start: int, view: View) -> None:
        self.scores, self._typing, self._start, self._view = (
            read_page(scores)[:, 0],
            typing,
            start,
            view,
        )
        with about_file(typing.path):
            self._cells = read()

    def look_at(self, rows: Integers) -> tuple[Explainer, Integers]:
        cells, positions = self._cells, np.arange(len(rows))
        with about_file(self._typing.path):
            if isinstance(cells, Cells):  # No cell's value depends on the other rows.
                table = self._typing.table_of(take_rows(cells, np.append(rows, 0)))
                some = replace(table.take(positions), numbers=self._start + rows)
            else:
                table = self._typing.table_of(cells)
                cells, some = table.cells, table.take(rows, self._start)
        # Its cells and roles are all that a writer needs.
        self.table = replace(table.outline(), row_count=count_rows(cells), cells=cells)
        view = self._view
        prepared = prepare(some, replace(view.model.for_later_tables, is_fitted=view.is_fitted))
        return Explainer(self._view, prepared, self.scores[rows]), positions


def _visit(
    _: int,
    read: Batch,
    typing: Typing,
    scores: Inbox,
    start: int,
    view: View,
    rows: Integers,
    work: Callable[[Explainer, Integers], Sequence[Answer]],
) -> Sequence[Answer]:
    return work(*_Excerpts(read, typing, scores, start, view).look_at(rows))


def _output(
    _: int, read: Batch, typing: Typing, scores: Inbox, start: int, view: View, own: Annotations
) -> tuple[Table, dict[str, Any]]:
    batch = _Excerpts(read, typing, scores, start, view)
    added = added_columns(view, batch.scores, own, batch.look_at)
    return batch.table, added


def _write_part(
    partition: int,
    read: Batch,
    typing: Typing,
    scores: Inbox,
    start: int,
    view: View,
    own: Annotations,
    folder: Path,
) -> str:
    if not folder.is_dir():
        raise AloofError(
            "folder-not-shared",
            "A worker cannot see the folder {folder}. Write to one that all workers share.",
            folder=str(folder.parent),
        )
    name = f"part-{partition:06}.parquet"
    write_table(*_output(partition, read, typing, scores, start, view, own), folder / name)
    return name
