"""The fair sample that a model keeps where it does not keep every row, so that it can be updated
and calibrated. Its normal rows will not do: they lack the tail, and favour rare categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aloof.methods.dataset import Context, Dataset
from aloof.methods.sampling import Sample, draw_sample
from aloof.runtime.arrays import Floats

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 8192, 1024, 2**18


def kept_size(width: int) -> int:
    return max(min(_MOST_ROWS, _MOST_CELLS // width), _FEWEST_ROWS)


def draw_kept_sample(data: Dataset[Any]) -> Sample:
    """In the table's order, with the rows' positions there."""
    rows, positions = draw_sample(data, kept_size(len(data.context.columns)))
    order = np.argsort(positions)
    return Sample(without_names(rows[order], data.context), data.table_rows(positions[order]))


def without_names(rows: Floats, context: Context) -> Floats:
    """The same array, emptied of the texts and IDs that single a row out."""
    columns: Sequence[Any] = context.columns
    for place, column in enumerate(columns):
        if column.role in ("id", "text") and not column.repeats and place not in context.by:
            rows[:, place] = np.nan
    return rows
