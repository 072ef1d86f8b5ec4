"""What the tests of typing share."""

import numpy as np
import polars as pl

from aloof.table import TableOptions, read_table

NAN = np.nan
MEASURED = np.random.default_rng(0).normal(50, 5, 500).round(2).tolist()


def typed(schema=None, options=None, **columns):
    return read_table(pl.DataFrame(columns), TableOptions(**options or {}), schema)


def assert_values(column, expected):
    np.testing.assert_array_equal(column.values, expected)


def spelled(table):
    return [note.spell(as_flags=True) for note in table.notes]
