"""Arrays and nested lists, whose columns are all measurements. Nothing here imports Polars."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from aloof.errors import AloofError
from aloof.stats.directions import are_unit_rows
from aloof.table.column import Column, Parsed
from aloof.table.infer.overrides import gather_choices, given_label, match_schema
from aloof.table.infer.sample import RoleSample
from aloof.table.infer.sentinels import may_be_sentinel, sentinel_notes
from aloof.table.options import TableOptions
from aloof.table.schema import ColumnSchema, Schema
from aloof.table.table import Table


def as_array(source: Any) -> np.ndarray:
    """A 2-D array of real numbers. One dimension is one column."""
    try:
        if hasattr(source, "toarray"):
            raise TypeError("it is sparse; call its toarray method, or use aloof.LOF")
        if isinstance(source, np.ma.MaskedArray):
            source = np.ma.filled(source.astype(np.float64), np.nan)
        array = np.asarray(source)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
        if array.dtype.kind not in "fiub":
            raise TypeError(f"it holds {array.dtype}")
    except (TypeError, ValueError, OverflowError) as error:
        raise AloofError(
            "not-a-table",
            "This {kind} is not a table of real numbers ({detail}). Pass a path, "
            "a data frame for columns of text, or rows of numbers that have one length.",
            kind=type(source).__name__,
            detail=str(error),
        ) from error
    if array.ndim not in (1, 2):
        raise AloofError(
            "not-a-table",
            "An array must have rows and columns, not the shape {shape}.",
            shape=array.shape,
        )
    if not array.size:
        raise AloofError(
            "empty-table", "The array has no {what}.", what="columns" if len(array) else "rows"
        )
    return array if array.ndim == 2 else array[:, None]


def array_names(array: np.ndarray) -> list[str]:
    """x0, x1 and so on, as in scikit-learn."""
    return list(_names(array.shape[1]))


@lru_cache(16)
def _names(width: int) -> tuple[str, ...]:
    return tuple(f"x{place}" for place in range(width))


def is_all_numbers(options: TableOptions, schema: Schema | None) -> bool:
    """Whether an array's numbers can be used as they are."""
    saved = schema.columns if schema else ()
    if any(column.na_values or column.levels for column in saved):
        return False
    return not (options.roles or options.ordinal or options.asymmetric or options.na_values)


def table_from_array(
    array: np.ndarray,
    options: TableOptions,
    schema: Schema | None,
    reading: dict[str, Any],
    sampled: np.ndarray | None = None,
) -> Table:
    """Type an array for which `is_all_numbers` holds, without copying it.

    With the `sampled` rows of a larger array, this one need only hold that one's extremes.
    """
    from aloof.stats.columns import ColumnStatistics  # which imports Numba

    low, high, _ = ColumnStatistics(array).extent
    label = given_label(_names(len(low)), options)
    specs: Sequence[ColumnSchema]
    if schema is None:
        schema = replace(
            _guess((low < high).tobytes(), options.columns, options.ignore), label=label
        )
        specs = schema.columns
    else:
        specs = match_schema(_names(len(low)), False, schema)
    suspects = [
        place
        for place, ends in enumerate(zip(low.tolist(), high.tolist(), strict=True))
        if may_be_sentinel(*ends) and specs[place].role == "numeric"
    ]
    notes = []
    if suspects:
        rows = array[RoleSample.of(*array.shape).rows] if sampled is None else sampled
        columns = ((specs[place].name, rows[:, place].astype(np.float64)) for place in suspects)
        notes = sentinel_notes((name, np.sort(v[np.isfinite(v)])) for name, v in columns)
    if are_unit_rows(array if sampled is None else sampled):
        reading = reading | {"unit_rows": True}
    return Table(
        len(array), array_columns(array, specs), notes, reading, schema, array, label=label
    )


def array_columns(array: np.ndarray, specs: Iterable[ColumnSchema]) -> list[Column]:
    return [
        Column(**vars(spec), load=partial(_as_floats, values))
        for spec, values in zip(specs, array.T, strict=True)
    ]


def _as_floats(values: np.ndarray) -> Parsed:
    return Parsed(np.asarray(values, np.float64))


@lru_cache(16)
def _guess(varying: bytes, columns: Sequence[str] | None, ignore: Sequence[str] | None) -> Schema:
    """The roles of columns, each of which varies or not."""
    choices = gather_choices(_names(len(varying)), TableOptions(columns, ignore))
    specs = []
    for (name, choice), varies in zip(choices.items(), varying, strict=True):
        guess = ("numeric", "it holds numbers") if varies else ("constant", "it has one value")
        specs.append(ColumnSchema(name, *((choice.role, choice.reason) if choice.role else guess)))
    return Schema(tuple(specs), named=False)
