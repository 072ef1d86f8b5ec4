"""The input with the added columns, in memory."""

from typing import Any

import polars as pl

from aloof.table.read.frames import library_of
from aloof.table.write.batch import OutputBatch


def frame_of(batch: OutputBatch) -> Any:
    """A pandas or Arrow table as such, with its own types and index, and all else as Polars."""
    original = batch.cells.original
    library = library_of(original) if batch.cells.in_kind else ""
    if library == "pyarrow":
        from aloof.table.write.columnar import arrow_table

        return arrow_table(batch)
    if library == "pandas":
        frame = original.rename(columns=batch.renamed)
        for column in batch.added:
            lower_levels = ("",) * (frame.columns.nlevels - 1)
            frame[(column.name, *lower_levels) if lower_levels else column.name] = column.to_numpy()
        return frame
    own = map(pl.Series.alias, original, batch.keys()) if library else batch.typed_columns()
    return pl.DataFrame([*own, *batch.added])
