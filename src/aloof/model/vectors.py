"""Deciding that a table's rows are vectors, such as embeddings, and so compared as wholes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aloof.errors import AloofError
from aloof.messages import Listing, Message, Option
from aloof.model.distance import ColumnTraits
from aloof.model.options import Options, RowOptions
from aloof.model.prepare import Selection
from aloof.runtime.options import option_names
from aloof.stats.directions import FEWEST_VECTOR_COLUMNS
from aloof.table import Column, Table
from aloof.table.forks import require_working_polars

_SURELY_A_VECTOR = 8  # A shorter list, such as a place or a colour, may be one column among many.


def resolve_vectors(
    table: Table, options: Options, row_options: RowOptions
) -> tuple[Selection, ColumnTraits, list[Message]] | None:
    """What `resolve_columns` gives, if the rows are vectors."""
    by, asked = row_options.by or (), row_options.vectors
    method = options.method
    lost = option_names(type(method)) - option_names(type(method.for_vectors()))
    unusable = sorted(lost & options.given) + ["coordinates"] * bool(method.places)
    if asked is False or (unusable and not asked):
        return None
    others = [column for column in table.columns if column.name not in by]
    if not (columns := _vector_columns(table, others, options, asked)):
        return None
    if unusable or row_options.weights:
        raise AloofError(
            "vectors-are-whole",
            "A vector is compared as a whole, so {name} does not apply. Leave it out, or give "
            "{option}.",
            name=Option([*unusable, "weights"][0]),
            option=Option("vectors", False),
        )
    first, taken = columns[0], {column.name for column in columns}
    names = (first.name,) * first.length if first.length else tuple(c.name for c in columns)
    options = options.for_vectors()
    row_options = replace(row_options, vectors=(first.name,) if first.length else True)
    note = Message(
        "vectors",
        "Each row is taken as a vector of {length:,} numbers{source}.{rest}",
        length=len(names),
        source=f", from {first.name!r}" if first.length else "",
        rest=_left_out([c.name for c in others if c.used and c.name not in taken]),
    )
    return Selection(options, row_options, names), ColumnTraits(names), [note]


def _left_out(names: list[str]) -> Message | str:
    if not names:
        return ""
    return Message(
        "beside-vectors",
        " The other columns are not compared: {names}. To compare them instead, give {option}.",
        names=Listing(names),
        option=Option("vectors", False),
    )


def _vector_columns(
    table: Table, columns: list[Column], options: Options, asked: Sequence[str] | bool | None
) -> list[Column]:
    """One column of lists, or the columns of numbers that make up a vector; or none."""
    lists = [column for column in columns if column.role == "vector" and column.length]
    numbers = [column for column in columns if column.is_number]
    if isinstance(asked, Sequence):
        known = {column.name for column in columns}
        names = [part for name in asked for part in ([name] if name in known else name.split(","))]
        return _checked([table.column(name) for name in names])
    if asked:
        return _checked(lists or numbers)
    compared = sum(column.used for column in columns)
    if lists := [own for own in lists if own.length > min(compared, _SURELY_A_VECTOR - 1)]:
        return _checked(lists)
    is_wide = len(numbers) >= FEWEST_VECTOR_COLUMNS
    return numbers if is_wide and options.suggest_vectors("unit_rows" in table.reading) else []


def _checked(columns: list[Column]) -> list[Column]:
    is_one_list = len(columns) == 1 and columns[0].role == "vector" and columns[0].length
    if is_one_list or (len(columns) > 1 and all(column.is_number for column in columns)):
        return columns
    names = Listing([repr(column.name) for column in columns])
    if len(columns) > 1 and all(column.role == "vector" for column in columns):
        raise AloofError(
            "several-vectors",
            "Several columns hold vectors: {names}. Name one, as in {option}.",
            names=names,
            option=Option("vectors", columns[0].name),
        )
    raise AloofError(
        "not-vectors",
        "`vectors` takes one column whose cells are lists of numbers, all of one length, or else "
        "several columns of numbers. That does not hold for {names}.",
        names=names if columns else "this table",
    )


def as_vector_column(data: Any, selection: Selection) -> Any:
    """A model of a column of lists also takes an array with a row for each vector."""
    if not (selection.vector_column and isinstance(data, np.ndarray) and data.dtype.kind in "fiu"):
        return data
    require_working_polars()
    import polars as pl

    return pl.DataFrame([pl.Series(selection.vector_column, np.atleast_2d(data))])
