"""Which columns a check understands, by their roles."""

import numpy as np

from aloof.methods.findings import ColumnInfo
from aloof.runtime.arrays import Floats


def is_measurement(column: ColumnInfo) -> bool:
    return column.role == "numeric" and column.kind in ("number", "duration")


def is_date(column: ColumnInfo) -> bool:
    """Whether it holds days since 1970, and not times of day or a count that means a date."""
    return column.kind == "date" and column.role in ("date", "numeric")


def is_category(column: ColumnInfo) -> bool:
    return column.role in ("categorical", "binary", "ordinal")


def is_label(column: ColumnInfo) -> bool:
    """Whether its values name things: a category, or a code with too many levels to be one."""
    return is_category(column) or column.role in ("id", "text")


def in_order_of_values(sample: Floats, places: list[int]) -> list[int]:
    """The columns in an order that their values decide, so that the table's breaks no tie."""
    bits = np.nan_to_num(sample[:64, places], nan=-0.5).view(np.uint64)
    weights = np.arange(1, 2 * len(bits), 2, dtype=np.uint64)
    return [places[i] for i in np.argsort(weights @ (bits ^ (bits >> 31)), kind="stable")]
